"""An additive model as a certificate keeps it: a function that answers for any level or blank."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, FloatArray
from pacbayes._base.errors import locate
from pacbayes._design.additive import AdditiveDesign
from pacbayes._design.additive_terms import AdditiveTerm, Values
from pacbayes._design.variables import Variables
from pacbayes._fit.additive.model import AdditiveFit
from pacbayes._fit.additive.priors import Family
from pacbayes._fit.blocks import mean_function


class OpenDesign(AdditiveDesign):
    """A plain term, too, is 0 for a level or a blank that it lacks. Every row must be scored."""

    def require_known(self, values: Values, terms: Sequence[AdditiveTerm]) -> None:
        pass


class Snapshot(NamedTuple):
    """A function of cells. It predicts in the target's units, or else one of `codes`."""

    design: AdditiveDesign
    family: Family
    weights: FloatArray  # a row for each score: the coefficients, and then the intercept
    codes: NDArray[np.int64] | None = None
    # With its posterior, which is large. Only the last snapshot keeps it, to be shown.
    fit: AdditiveFit | None = None

    def __call__(self, X: Columns) -> FloatArray:
        if self.codes is not None:
            return np.array(self.codes[self._of_codes(X).argmax(axis=1)], np.float64)
        with np.errstate(over="ignore"):
            values = AdditiveFit(self.design, self.family, None)._linked(self._scores(X)[:, 0])
        return np.asarray(np.nan_to_num(values))

    def probabilities(self, X: Columns, n_classes: int) -> FloatArray:
        """A class that the model never saw has the probability 0."""
        from scipy.special import softmax

        table = np.zeros((X.n_rows, n_classes))
        table[:, self.codes] = softmax(self._of_codes(X), axis=1)
        return table

    def _of_codes(self, X: Columns) -> FloatArray:
        """A score for each of `codes`. Of two, the first has 0."""
        assert self.codes is not None
        return np.pad(self._scores(X), ((0, 0), (len(self.codes) - len(self.weights), 0)))

    def _scores(self, X: Columns) -> FloatArray:
        design, scores = self.design, np.empty((X.n_rows, len(self.weights)))
        for start in range(0, X.n_rows, design.rows_at_once):
            piece = X.rows(rows := slice(start, start + design.rows_at_once))
            with locate(offset=start):
                values = design.variables.of(piece)
                blocks, offset = (
                    design.rows(values, piece.n_rows).blocks,
                    design.variables.offset(values),
                )
                for k, weights in enumerate(self.weights):
                    scores[rows, k] = mean_function(weights).predict(blocks, design.threads)
            if offset is not None:
                scores[rows] += offset[:, np.newaxis]
        return scores

    def to_state(self) -> dict[str, Any]:
        return {
            "kind": "additive",
            "has_formula": self.design.variables.formula is not None,
            "design": self.design.to_state(),
            "family": list(self.family),
            "weights": self.weights,
            "codes": self.codes,
            "fit": self.fit and self.fit.to_state(),
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any], variables: Variables) -> Self:
        variables = variables if state["has_formula"] else Variables(variables.columns)
        design = OpenDesign.from_state(variables, state["design"])
        codes = None if state["codes"] is None else np.asarray(state["codes"], np.int64).ravel()
        n_scores = 1 if codes is None or len(codes) == 2 else len(codes)
        weights = np.asarray(state["weights"], np.float64)
        if weights.shape != (n_scores, design.n_columns + 1) or not np.isfinite(weights).all():
            raise ValueError("the saved coefficients are not those of the saved terms")
        fit = state["fit"] and AdditiveFit.from_state(variables, state["fit"])
        return cls(design, Family(*state["family"]), weights, codes, fit)
