"""Groups of columns that are mostly zeros, held as the core reads them: never expanded.

Nothing here looks at a code or an index. The core checks each one as it reads it.
"""

import math
import sys
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pacbayes import _core

Which: TypeAlias = slice | NDArray[Any]


class _Compact:
    n_columns: int

    def __len__(self) -> int:
        raise NotImplementedError

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.n_columns

    def toarray(self) -> NDArray[np.float64]:
        return _core.expanded((self,))  # type: ignore[arg-type]


@dataclass(frozen=True, eq=False)
class Category(_Compact):
    """A column of zeros and ones for each level. A negative code sets none of them."""

    codes: NDArray[Any]
    n_columns: int

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, which: Which) -> Self:
        return type(self)(self.codes[which], self.n_columns)


@dataclass(frozen=True, eq=False)
class Band(_Compact):
    """Row i has `values[i]` in the columns from `codes[i]` on, or zeros if that is negative."""

    codes: NDArray[Any]
    n_columns: int
    values: NDArray[Any]

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, which: Which) -> Self:
        return type(self)(self.codes[which], self.n_columns, self.values[which])


@dataclass(frozen=True, eq=False)
class SparseRows(_Compact):
    """Compressed sparse rows. Indices may come in any order, and repeated ones add."""

    starts: NDArray[Any]
    indices: NDArray[Any]
    values: NDArray[Any]
    n_columns: int

    @classmethod
    def of(cls, matrix: Any, name: str = "X") -> Self:
        """From a SciPy matrix or array of any format. CSR of floats is not copied."""
        if matrix.ndim != 2:
            raise ValueError(f"{name} must have two dimensions; got shape {matrix.shape}")
        if matrix.dtype.kind == "c":
            raise ValueError(f"Complex data not supported: {name} has type {matrix.dtype}")
        if matrix.format != "csr":
            matrix = _checked(matrix, name).tocsr()
        if len(matrix.indptr) != matrix.shape[0] + 1:
            raise ValueError(f"the sparse matrix {name} is damaged: indptr has the wrong length")
        values = matrix.data
        if values.dtype not in (np.float32, np.float64):
            values = values.astype(np.float64)
        return cls(matrix.indptr, matrix.indices, values, matrix.shape[1])

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, which: Which) -> Self:
        begins, ends = self.starts[:-1][which], self.starts[1:][which]
        if ((begins < 0) | (ends < begins) | (ends > len(self.indices))).any():
            raise ValueError("the sparse matrix is damaged: its indptr is out of order or range")
        starts = np.concatenate([[0], np.cumsum(ends - begins)])
        entries: Which
        if isinstance(which, slice) and which.step in (None, 1) and len(begins):
            entries = slice(begins[0], ends[-1])
        else:
            entries = np.repeat(begins - starts[:-1], ends - begins) + np.arange(starts[-1])
        return type(self)(starts, self.indices[entries], self.values[entries], self.n_columns)


Compact: TypeAlias = Category | Band | SparseRows
Block: TypeAlias = NDArray[Any] | Compact


def width_of(block: Block) -> int:
    return math.prod(block.shape[1:])


def arrays_of(block: Block) -> list[NDArray[Any]]:
    parts = vars(block).values() if isinstance(block, Compact) else [block]
    return [part for part in parts if isinstance(part, np.ndarray)]


def some_columns(block: Block, kept: NDArray[np.int64]) -> list[Block]:
    """The columns of a block that an increasing list names. Part of a category stays one."""
    if len(kept) in (0, width_of(block)):
        return [block] if len(kept) else []
    if isinstance(block, Category):
        places = np.full(block.n_columns, -1, np.int32)
        places[kept] = np.arange(len(kept))
        codes = block.codes
        return [Category(np.where(codes < 0, codes, places[np.maximum(codes, 0)]), len(kept))]
    values = block.toarray() if isinstance(block, Compact) else block
    return [values[:, column] for column in kept]


def filled_columns(block: Block) -> NDArray[np.bool_]:
    """Whether each column has a value other than zero."""
    if isinstance(block, Category):
        return np.bincount(block.codes[block.codes >= 0], minlength=block.n_columns) > 0
    return np.atleast_1d((block.toarray() if isinstance(block, Compact) else block).any(axis=0))


def stacked(top: Block, bottom: Block) -> Block:
    """The rows of two blocks of one kind and width."""
    if isinstance(top, SparseRows) and isinstance(bottom, SparseRows):
        top, bottom = top[:], bottom[:]  # Their starts now count from 0, and reach their ends.
        starts = np.concatenate([top.starts, top.starts[-1] + bottom.starts[1:]])
        indices = np.concatenate([top.indices, bottom.indices])
        values = np.concatenate([top.values, bottom.values])
        return SparseRows(starts, indices, values, top.n_columns)
    first, *others = map(np.concatenate, zip(arrays_of(top), arrays_of(bottom), strict=True))
    if isinstance(top, Band):
        return Band(first, top.n_columns, *others)
    return Category(first, top.n_columns) if isinstance(top, Category) else first


def is_sparse(data: Any) -> bool:
    """Whether it is one of SciPy's sparse matrices or arrays, without loading SciPy."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(data))


def _checked(matrix: Any, name: str) -> Any:
    """A twin whose indices are in range, since SciPy converts without looking at them."""
    try:
        twin = type(matrix)(matrix)
        if hasattr(twin, "check_format"):
            twin.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"the sparse matrix {name} is damaged: {error}") from None
    return twin
