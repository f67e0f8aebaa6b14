"""Posteriors, selection and point estimates, without scikit-learn."""
