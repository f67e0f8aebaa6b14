"""Which of a model's features are the levels of one category."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from pacbayes._files import Encoding

NONE = -1


class Term(NamedTuple):
    """A numeric column, or one level of a category."""

    name: str
    feature: int  # its position among the model's features; NONE for a reference level
    category: int  # a number that the category's levels share; NONE for a numeric column

    @property
    def is_level(self) -> bool:
        return self.category != NONE


Terms = tuple[Term, ...]  # empty for a model without categories


def terms_of(encoding: "Encoding", names: Sequence[str], references: Sequence[int] = ()) -> Terms:
    """`names` start with the encoding's features. The model sees all but the `references`."""
    groups = encoding.groups
    categories = {
        index: number
        for number, column in enumerate(encoding.features)
        if column.levels
        for index in groups[column.name]
    }
    if not categories:
        return ()
    used = sorted(set(range(len(names))) - set(references))
    features = {index: feature for feature, index in enumerate(used)}
    return tuple(
        Term(name, features.get(index, NONE), categories.get(index, NONE))
        for index, name in enumerate(names)
    )


def restore_terms(saved: Any, n_features: int) -> Terms:
    terms = tuple(Term(*term) for term in saved)
    if terms and (
        any(list(map(type, term)) != [str, int, int] for term in terms)
        or any(not NONE <= term.category < len(terms) for term in terms)
        or [term.feature for term in terms if term.feature != NONE] != list(range(n_features))
    ):
        raise ValueError("the saved terms are not those of the model's columns")
    return terms
