"""Plots of results. Each draws on the Matplotlib axes `ax`, or on new ones, and returns them."""

from pacbayes.plot._additive import effects
from pacbayes.plot._certificates import certificate, certificates, segments
from pacbayes.plot._checks import calibration, coverage, predictions, residuals
from pacbayes.plot._evidence import bound_curves, evidence_split, fits, sweep
from pacbayes.plot._selection import inclusion_probabilities, model_comparison

__all__ = [
    "bound_curves",
    "calibration",
    "certificate",
    "certificates",
    "coverage",
    "effects",
    "evidence_split",
    "fits",
    "inclusion_probabilities",
    "model_comparison",
    "predictions",
    "residuals",
    "segments",
    "sweep",
]
