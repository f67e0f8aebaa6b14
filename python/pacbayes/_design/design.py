"""What every design is: learnt from some rows, and then applied to each row by itself."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from pacbayes._base.archive import State
from pacbayes._base.arrays import LARGEST_INDEX, Columns
from pacbayes._base.errors import locate
from pacbayes._data.sources import Batch, MappedSource, Source


class Term(NamedTuple):
    """Adjacent columns that belong together: they share a prior, and are selected as one."""

    name: str
    features: tuple[str, ...]  # a name for each column
    is_category: bool = False  # the columns are the indicators of levels
    reference: str | None = None  # the name of a first level that has no column


Terms = tuple[Term, ...]


def spans(terms: Terms) -> Iterator[tuple[Term, range]]:
    """Each term with the positions of its columns."""
    stop = 0
    for term in terms:
        start, stop = stop, stop + len(term.features)
        yield term, range(start, stop)


def level_ranges(terms: Terms) -> list[tuple[int, int]]:
    """The first column and the number of columns of each category."""
    return [(span.start, len(span)) for term, span in spans(terms) if term.is_category]


class Design(ABC):
    """From a row's columns to its features. It pickles, and never changes once it is learnt."""

    @property
    @abstractmethod
    def terms(self) -> Terms:
        """The features, in order. There are no terms if the design cannot name them."""

    @abstractmethod
    def of(self, X: Columns) -> Columns:
        """The features of each row, which depend on no other row."""

    @abstractmethod
    def to_state(self) -> State:
        """Plain data. It raises ValueError if the design holds a user's code."""

    @property
    def rows_at_once(self) -> int:
        """How many rows `of` may be given, so that what it makes of them takes little memory."""
        return LARGEST_INDEX

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(name for term in self.terms for name in term.features)

    def over(self, source: Source) -> Source:
        """The same rows at the same offsets, with features in place of columns."""
        return MappedSource(source, self._of_batch, self.rows_at_once)

    def in_pieces(self, X: Columns) -> Iterator[tuple[int, Columns]]:
        """The first row and the features of each piece of X."""
        step = self.rows_at_once
        if step == LARGEST_INDEX:
            yield 0, self.of(X)
            return
        for start in range(0, X.n_rows, step):
            with locate(offset=start):
                features = self.of(X.rows(slice(start, start + step)))
            yield start, features

    def _of_batch(self, batch: Batch) -> Batch:
        return batch._replace(X=self.of(batch.X), design=None)
