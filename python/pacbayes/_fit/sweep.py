"""The evidence and its split for every prefix of the rows."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pacbayes._base.arrays import (
    FloatArray,
    as_floats,
    require_choice,
    require_same_names,
    thread_count,
)
from pacbayes._base.description import Described, Description, Section
from pacbayes._base.errors import (
    FEWEST_DIGITS,
    BoundaryWarning,
    PrecisionWarning,
    locate,
    warn,
    warn_of_shares,
)
from pacbayes._core import sweep as core
from pacbayes._data.sources import Batch, Source
from pacbayes._design.inputs import as_source
from pacbayes._fit.posterior import Options
from pacbayes._tables.statistics import PRECISIONS

_DEFAULT_SIZES = np.round(10 ** (np.arange(10, 151) / 10)).astype(np.int64)


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(Described):
    """What `BayesianRegressor` would report on each prefix. The first axis is that of `sizes`.

    With several targets, every array but `sizes` and `n_effective` has them as its second axis.

    Attributes
    ----------
    sizes : array
        The numbers of rows, in the order given.
    log_evidence, empirical_risk, kl, n_effective : arrays
        ``-log_evidence == n_effective * empirical_risk + kl`` wherever the terms are finite.
    coef, intercept, noise_variance : arrays
        Each prefix's fit.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> pb.sweep(X, y, [100, 400]).to_dict()["sizes"]
    [100, 400]
    """

    sizes: NDArray[np.int64]
    n_effective: FloatArray
    log_evidence: FloatArray
    empirical_risk: FloatArray
    kl: FloatArray
    noise_variance: FloatArray
    coef: FloatArray
    intercept: FloatArray

    def _description(self) -> Description:
        terms = np.stack([self.log_evidence, self.empirical_risk, self.kl], axis=-1)
        by_target = np.moveaxis(terms, 1, 0) if terms.ndim == 3 else [terms]
        sections = [
            Section(
                f"Sweep, target {k}" if terms.ndim == 3 else "Sweep",
                ("rows", "log evidence", "empirical risk", "KL"),
                list(zip(self.sizes, *table.T, strict=True)),
            )
            for k, table in enumerate(by_target)
        ]
        return Description("", sections, self.to_dict)

    def __repr__(self) -> str:
        return f"<Sweep: {self.sizes.size} sizes, {self.sizes.min()} to {self.sizes.max()} rows>"

    def to_dict(self) -> dict[str, Any]:
        """Return every array as lists, with None for infinities."""
        return {
            name: np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
            for name, array in self._to_state().items()
        }

    def _to_state(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Self:
        sizes = _checked_sizes(state["sizes"])
        arrays = {field.name: np.array(state[field.name], float) for field in fields(cls)[1:]}
        shape = arrays["kl"].shape
        special = {"n_effective": sizes.shape, "coef": (*shape, *arrays["coef"].shape[-1:])}
        agree = all(array.shape == special.get(name, shape) for name, array in arrays.items())
        if not (agree and len(shape) <= 2 and shape[:1] == sizes.shape):
            raise ValueError("the arrays of the sweep do not have one entry a size")
        return cls(sizes, **arrays)


def _checked_sizes(sizes: ArrayLike) -> NDArray[np.int64]:
    values = np.atleast_1d(as_floats(sizes, "sizes"))
    if values.ndim != 1 or values.size == 0:
        raise ValueError(f"sizes must be a list of row counts; got shape {values.shape}")
    if (bad := values[~((values >= 1) & (values <= 2**53) & (values == np.floor(values)))]).size:
        raise ValueError(f"sizes must be whole numbers of at least 1; got {bad[0]}")
    return values.astype(np.int64)


def _read(
    source: Source, sweeper: core.Sweep, stops: NDArray[np.int64], limit: int, threads: int
) -> Batch:
    """Feed up to `limit` rows to the sweeper, and return an empty batch placed after them."""
    end: Batch | None = None
    for batch in source.batches():
        seen = 0 if end is None else end.offset
        require_same_names(None if end is None else end.X.names, batch.X.names)
        count = min(batch.X.n_rows, limit - seen)
        within = stops[(stops > seen) & (stops <= seen + count)] - seen
        weights = None if batch.weights is None else batch.weights[:count]
        with locate(batch.X.names, seen):
            X = batch.X.rows(slice(count))
            sweeper.update(X.blocks, batch.y[:count], weights, within.tolist(), threads)
        end = Batch(X.rows(slice(0)), batch.y[:0], None, seen + count)
        if end.offset == limit:
            break
    if end is None or end.offset == 0:
        raise ValueError("there are no rows to read")
    return end


def _warn(sizes: NDArray[np.int64], results: Mapping[str, FloatArray]) -> None:
    def listed(affected: NDArray[np.bool_]) -> str:
        found = np.unique(sizes[affected.any(axis=1)])
        return (
            f"size {found[0]:,}" if found.size == 1 else f"{found.size} sizes up to {found[-1]:,}"
        )

    if (noiseless := results["noise_variance"] == 0).any():
        warn(
            f"The evidence is greatest at zero noise at {listed(noiseless)}, "
            "where the terms can be infinite. Give noise_variance, or start from more rows.",
            BoundaryWarning,
        )
    if (coarse := results["digits"] < FEWEST_DIGITS).any():
        warn(
            f"The fits at {listed(coarse)} may have under {FEWEST_DIGITS} correct digits. "
            "Try precision='extended', or leave out nearly dependent columns.",
            PrecisionWarning,
        )


def sweep(
    X: Any,
    y: Any = None,
    sizes: ArrayLike | None = None,
    *,
    prior: str = "scaled",
    prior_variance: float | None = None,
    noise_variance: float | None = None,
    fit_intercept: bool = True,
    g: float | None = None,
    sample_weight: Any = None,
    precision: str = "auto",
    n_threads: int | None = None,
) -> Sweep:
    """Fit the first ``sizes[i]`` rows for every i, in one pass.

    The terms can go into a bound only if the prior was fixed before the data:
    ``prior="isotropic"``, both variances given, and ``fit_intercept=False``.

    Parameters
    ----------
    X, y, sample_weight
        As for `BayesianRegressor.fit`. Rows past the largest size are not read.
    sizes : sequence of int, optional
        In any order. By default there are ten to a decade, from 10 rows to all of them.
    prior, prior_variance, noise_variance, fit_intercept, g, precision, n_threads
        As for `BayesianRegressor`. Variances that are not given are chosen afresh for each prefix.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> pb.sweep(X, y, [100, 200, 400]).kl.round(1)
    array([ 8.7, 11.2, 13.3])
    """
    options = Options(prior, prior_variance, noise_variance, fit_intercept, g)
    require_choice("precision", precision, PRECISIONS)
    sweeper = core.Sweep(options.to_core(), precision)
    threads = thread_count(n_threads)
    wanted = _DEFAULT_SIZES if sizes is None else _checked_sizes(sizes)
    stops, positions = np.unique(wanted, return_inverse=True)
    limit = sys.maxsize if sizes is None else int(stops[-1])
    end = _read(as_source(X, y, sample_weight), sweeper, stops, limit, threads)
    if sizes is None:
        wanted = stops = np.append(stops[stops < end.offset], end.offset)
        positions = np.arange(stops.size)
        if end.offset not in _DEFAULT_SIZES:
            with locate(end.X.names):
                sweeper.update(end.X.blocks, end.y, None, [0], threads)
    elif end.offset < limit:
        raise ValueError(f"sizes must be at most the {end.offset} rows; got {limit}")

    targets = 1 if end.y.ndim == 1 else end.y.shape[1]
    results = {
        name: array.reshape(stops.size, targets, *array.shape[1:])[positions]
        for name, array in sweeper.results().items()
    }
    _warn(wanted, results)
    del results["digits"]
    n_effective = results.pop("n_effective")[:, 0]
    warn_of_shares(n_effective.max() + bool(fit_intercept), int(wanted.max()))
    if end.y.ndim == 1:
        results = {name: array[:, 0] for name, array in results.items()}
    return Sweep(wanted, n_effective, **results)
