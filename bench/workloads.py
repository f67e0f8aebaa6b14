"""Data and rivals that several benchmarks share."""

import numpy as np
from numpy.typing import NDArray

from pacbayes._base.arrays import Columns
from pacbayes._base.blocks import Category

Array = NDArray[np.float64]


def regression(n: int, d: int, seed: int = 0) -> tuple[Array, Array]:
    generator = np.random.default_rng(seed)
    X = generator.standard_normal((n, d))
    return X, X @ generator.standard_normal(d) + generator.standard_normal(n)


def with_categories(*levels: int, n: int = 10**6) -> tuple[Columns, Array]:
    """Eight numeric columns and some categories, as a frame holds them."""
    X, y = regression(n, 8)
    generator = np.random.default_rng(1)
    categories = []
    for count in levels:
        codes = generator.integers(count, size=n, dtype=np.min_scalar_type(-count))
        categories.append(Category(codes, count))
        y += generator.standard_normal(count)[codes]
    return Columns.of([*np.ascontiguousarray(X.T), *categories]), y


def numpy_products(X: Array, y: Array) -> tuple[Array, Array, Array]:
    """The least that NumPy must do for a fit: no centring, no checks and no solve."""
    return X.T @ X, X.T @ y, y @ y
