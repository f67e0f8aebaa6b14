"""Fits a user's transformer or estimator on uncounted rows, and probes what it then does."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns, numbered
from pacbayes._base.blocks import SparseRows
from pacbayes._core.statistics import MAX_COLUMNS

PROBE_ROWS = 64


def native(X: Columns) -> Any:
    """An array is a copy, since a user's code may work in place and the rows are read again."""
    if X.frame is not None:
        return X.frame
    first, *others = X.side_by_side
    if isinstance(first, SparseRows) and not others:
        from scipy.sparse import csr_matrix

        parts = first.values, first.indices, first.starts
        return csr_matrix(parts, (X.n_rows, X.n_columns), copy=True)
    if X.is_compact and X.n_columns > MAX_COLUMNS:
        raise ValueError(
            f"the levels make {X.n_columns:,} columns, and a transformer or an estimator of your "
            f"own is given at most {MAX_COLUMNS:,} from a table. Pass a data frame instead"
        )
    return np.array(X.to_numpy(), dtype=np.float64)


def seeded_copy(given: Any, seed: int) -> Any:
    """An unfitted copy in which every unset random_state follows from `seed`."""
    from sklearn.base import clone

    copy = clone(given, safe=False)
    if hasattr(copy, "get_params"):
        state = int(np.random.default_rng([seed, 0xFEA7]).integers(2**32))
        unset = [
            name
            for name, value in copy.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        copy.set_params(**dict.fromkeys(unset, state))
    return copy


def fit_on(copy: Any, X: Columns, y: NDArray[Any], option: str) -> None:
    if len(y) == 0:
        raise ValueError(f"there are too few samples to set any aside for fitting `{option}`")
    try:
        copy.fit(native(X), y.copy())
    except Exception as error:
        error.add_note(f"`{option}` is fitted on the {len(y)} rows that are set aside for it.")
        raise


def is_row_by_row(function: Callable[[Columns], NDArray[Any]], X: Columns) -> bool:
    """Whether a few rows get the same values alone and shuffled as together.

    Lags, ranks, a batch's own scale and the like fail: they let a row see the others.
    """
    together = function(X).reshape(X.n_rows, -1)
    # A kernel map divides by the roots of eigenvalues, which go down to the rounding error.
    sizes = np.abs(together - together.mean(axis=0)).max(axis=0)
    rounding = 16 * np.sqrt(np.finfo(together.dtype).eps) * np.abs(together).max()
    slack = 1e-3 * sizes + rounding

    def agree(batches: Any) -> bool:
        try:
            with warnings.catch_warnings(action="ignore"):
                found = np.vstack([function(X.rows(r)).reshape(len(r), -1) for r in batches])
            differences = np.abs(found - together[np.concatenate(batches)])
        except ValueError:
            return False
        # Rounding may depend on a row's place, and may tip a few rows over a threshold.
        share_moved = float((differences > slack).any(axis=1).mean())
        return found.shape[1] == len(slack) and share_moved <= 0.25

    shuffled = np.random.default_rng(0).integers(X.n_rows, size=X.n_rows)
    # Clipping at a batch's quantiles moves only its extremes, and filling only its blanks.
    extremes = np.concatenate([together.argmin(axis=0)[[0, -1]], together.argmax(axis=0)[[0, -1]]])
    blanks = np.flatnonzero(np.isnan(X._replace(blocks=numbered(X)).to_numpy()).any(axis=1))[:2]
    alone = (rows[:, None] for rows in (shuffled[:4], extremes, blanks) if len(rows))
    return all(map(agree, ([shuffled], *alone)))


def mixes_rows(option: str, fitted: Any) -> ValueError:
    return ValueError(
        f"`{option}` must treat each row by itself, but {type(fitted).__name__} gave the same rows "
        "other values in another batch. Learn means and scales in its fit method; lags, ranks, "
        "row numbers and random noise cannot be certified"
    )


def unsaveable(fitted: Any) -> ValueError:
    return ValueError(
        f"this model holds an estimator of your own ({type(fitted).__name__}), which the "
        "pacbayes format cannot store without running code on load: save it with pickle"
    )


def refuse_saving(fitted: Any) -> None:
    if fitted is not None:
        raise unsaveable(fitted)
