"""Weights over a set of voters, the predictor that they define, and its certificate."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import FloatArray, as_columns
from pacbayes._base.description import Described, Description, Section
from pacbayes._base.draws import draws
from pacbayes._base.errors import LocatedError
from pacbayes._certify.certificate import Certificate
from pacbayes._certify.ensembles.inputs import as_labels
from pacbayes._core import voters as core

if TYPE_CHECKING:
    from pacbayes._certify.ensembles.bagging import BaggedVoters

_BLOCK_VALUES = 1 << 23


class CertifiedVoters(Described):
    """What `certify_finite_class` and `certify_ensemble` return.

    Attributes
    ----------
    certificate : Certificate
        Covers exactly what `predict` does.
    weights : ndarray
        The probability of each model. Read-only.
    risks : ndarray
        Each model's mean loss on the rows counted for it, in the loss's units.
    best : int
        The model of greatest weight, which for ``method="erm"`` is the certified one.

    Examples
    --------
    >>> import numpy as np, pacbayes as pb
    >>> y = np.arange(1000) % 2
    >>> wrong = np.random.default_rng(0).random((1000, 3)) < [0.3, 0.1, 0.2]
    >>> predictions = y[:, None] ^ wrong  # of three models
    >>> vote = pb.certify_finite_class(predictions=predictions, y=y, method="tandem")
    >>> vote.predict([[0, 1, 1], [1, 0, 0]])
    array([1, 0])
    >>> values = vote.to_dict()
    """

    def __init__(
        self,
        certificate: Certificate,
        weights: FloatArray,
        risks: FloatArray,
        generator: np.random.Generator,
        ensemble: "BaggedVoters | None" = None,
    ) -> None:
        self.certificate = certificate
        self.weights = weights
        self.risks = risks
        self.weights.flags.writeable = False
        self._generator = generator
        self._ensemble = ensemble

    @property
    def best(self) -> int:
        return int(np.argmax(self.weights))

    def predict(self, X: Any) -> NDArray[Any]:
        """Predict with the chosen model, a freshly drawn one for each row, or the weighted vote.

        For an ensemble, X holds new rows. For a finite class, it holds the models' predictions on
        new rows, one column a model.
        """
        if self._ensemble is None:
            return self._combine_matrix(X)
        rows, active = self._ensemble.rows(X), np.flatnonzero(self.weights)
        classes = self._ensemble.classes
        step = max(_BLOCK_VALUES // len(active), 1)
        parts = []
        for start in range(0, rows.shape[0], step):
            votes = self._ensemble.predictions(rows[start : start + step], active)
            parts.append(self._combine(votes, self.weights[active], classes))
        return np.concatenate(parts)

    def _combine_matrix(self, X: Any) -> NDArray[Any]:
        is_vote = self.certificate.predictor == "vote"
        if self.certificate.target_range is not None:
            matrix = as_columns(X, "predictions").to_numpy()
        elif is_vote:
            matrix = as_labels(X, "predictions", 2)
        else:
            matrix = np.asarray(X)  # a loss matrix says nothing of what its models predict
        if matrix.shape[1:] != self.weights.shape:
            wanted = f"(rows, {self.weights.size}), one column a model"
            raise ValueError(f"predictions must have shape {wanted}; got {matrix.shape}")
        if not is_vote or self.certificate.target_range is not None:
            return self._combine(matrix, self.weights, None)
        classes = np.unique(matrix)
        return self._combine(np.searchsorted(classes, matrix).astype(float), self.weights, classes)

    def _combine(
        self, votes: NDArray[Any], weights: FloatArray, classes: NDArray[Any] | None
    ) -> NDArray[Any]:
        """`votes` holds positions in `classes`, if there are any, and otherwise predictions."""
        target_range = self.certificate.target_range
        if self.certificate.predictor != "vote":
            drawn = self._generator.choice(len(weights), size=len(votes), p=weights)
            chosen: NDArray[Any] = votes[np.arange(len(votes)), drawn]
            if chosen.dtype.kind == "f" and (missing := np.flatnonzero(np.isnan(chosen))).size:
                row = int(missing[0])
                raise LocatedError("the value is NaN", "predictions", row, [int(drawn[row])])
            if classes is not None:
                return classes[chosen.astype(np.intp)]
            return chosen if target_range is None else chosen.astype(float).clip(*target_range)
        if target_range is not None:
            return core.clipped_average(votes, weights, target_range)
        assert classes is not None
        return classes[core.plurality(votes, weights, len(classes))]

    def _description(self) -> Description:
        order = np.argsort(-self.weights, kind="stable")[:5].tolist()
        rows = [(j, self.weights[j], self.risks[j]) for j in order if self.weights[j] > 0]
        others = int(np.count_nonzero(self.weights)) - len(rows)
        share = max(1 - self.weights[order].sum(), 0)
        notes = [f"The other {others:,} share {share:.1%} of the weight."] if others else []
        heaviest = Section("Heaviest models", ("model", "weight", "risk"), rows, notes)
        return self.certificate._description()._replace(sections=[heaviest], values=self.to_dict)

    def __repr__(self) -> str:
        method, bound = self.certificate.method, self.certificate.bound
        return (
            f"<CertifiedVoters: {self.weights.size} models, method={method!r}, bound={bound:.6g}>"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the certificate, the weights and the risks as JSON values."""
        arrays = {"weights": self.weights.tolist(), "risks": self.risks.tolist()}
        return {"certificate": self.certificate.to_dict(), **arrays}

    def _to_state(self) -> dict[str, Any]:
        if self._ensemble is not None:
            raise ValueError("a scikit-learn ensemble cannot be saved in this format: use pickle")
        arrays = {"weights": self.weights, "risks": self.risks}
        return {"certificate": self.certificate._to_state(), **arrays}

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> "CertifiedVoters":
        weights, risks = (np.array(state[name], dtype=float) for name in ("weights", "risks"))
        valid = weights.ndim == 1 and weights.shape == risks.shape and np.isfinite(risks).all()
        if not (valid and (weights >= 0).all() and abs(weights.sum() - 1) < 1e-9):
            raise ValueError("the weights must be probabilities, each with a finite risk")
        certificate = Certificate._from_state(state["certificate"])
        return cls(certificate, weights, risks, draws())
