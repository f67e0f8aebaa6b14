"""Certificates for finite sets of models, and for bagged ensembles."""

from pacbayes._certify.ensembles.certify import certify_ensemble, certify_finite_class
from pacbayes._certify.ensembles.result import CertifiedVoters

__all__ = ["CertifiedVoters", "certify_ensemble", "certify_finite_class"]
