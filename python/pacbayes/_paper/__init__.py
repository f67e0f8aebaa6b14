"""The experiments of Germain, Bach, Lacoste and Lacoste-Julien (2016), for `pacbayes paper`."""

from pacbayes._paper.output import PaperResults, reproduce

__all__ = ["PaperResults", "reproduce"]
