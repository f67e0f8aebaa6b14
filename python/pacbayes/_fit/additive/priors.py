"""The prior of each kind of term, and the evidence's maximum under them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pacbayes._base.arrays import FloatArray
from pacbayes._data.sources import Source
from pacbayes._design.additive import AdditiveDesign
from pacbayes._design.additive_terms import FIXED, GROUP, PAIR, RULES, SMOOTH, AdditiveTerm, Product
from pacbayes._design.factors import Cubic, Curve, Hats
from pacbayes._fit.blocks import Block, BlockFit, fit_blocks
from pacbayes._fit.families import FamilyFit, fit_family
from pacbayes._tables.statistics import Statistics

GAUSSIAN, COUNTS = "gaussian", ("poisson", "negative_binomial")
_TOLERANCE = 0.5
Solution = BlockFit | FamilyFit


class Family(NamedTuple):
    name: str = GAUSSIAN
    classes: int = 2  # of a binomial or multinomial

    @property
    def is_gaussian(self) -> bool:
        return self.name == GAUSSIAN


def blocks_of(term: AdditiveTerm, start: int) -> Iterator[Block]:
    first = term.parts[0].factors[0]
    if term.kind == SMOOTH:
        penalties = _smooth_penalties([f for f in term.parts[0].factors if isinstance(f, Cubic)])
        size = len(penalties[0])  # each level of `by` has its own variances
        for k in range(term.size // size):
            yield Block(_numbered(term, k), start + k * size, size, penalties=penalties)
    elif term.kind == RULES:
        for k, part in enumerate(term.parts):
            yield Block(_numbered(term, k), start, part.size)
            start += part.size
    elif term.kind == GROUP:
        yield Block(term.name, start, term.size, width=len(term.parts), correlated=term.correlated)
    elif term.kind == PAIR and isinstance(pair := term.parts[0], Product) and not pair.is_category:
        yield Block(term.name, start, term.size, penalties=(_pair_penalty(pair),))
    elif isinstance(first, Curve):
        yield Block(term.name, start, term.size, penalties=(first.penalty,))
    else:
        yield Block(term.name, start, term.size, flat=term.kind == FIXED)


def _numbered(term: AdditiveTerm, k: int) -> str:
    return f"{term.name} #{k + 1}" if k else term.name


def _pair_penalty(pair: Product) -> FloatArray:
    """Levels are independent, and neighbouring hats are alike."""
    penalty = np.ones((pair.size, pair.size))
    for factor, places in zip(pair.factors, np.unravel_index(pair.cells, pair.shape), strict=True):
        own = factor.precision if isinstance(factor, Hats) else np.eye(factor.size)
        penalty *= own[np.ix_(places, places)]
    return penalty


def _smooth_penalties(splines: list[Cubic]) -> tuple[FloatArray, ...]:
    """A curve has a variance for its bends and one for its line; a surface, one a direction."""
    if len(splines) == 1 and not splines[0].cyclic:
        return splines[0].penalties
    # A line or a constant then costs about a thousandth of what the slowest bend does.
    tied = [bends + line / 2 for bends, line in (spline.penalties for spline in splines)]
    if len(tied) == 1:
        return tuple(tied)
    first, second = tied
    pairs = (first, np.eye(len(second)) / len(second)), (np.eye(len(first)) / len(first), second)
    return tuple(np.asarray(np.kron(*pair), float) for pair in pairs)


def statistics_of(design: AdditiveDesign, rows: Source) -> Statistics:
    """Of the design's rows. Only flat priors can need more digits than doubles have."""
    precision = "auto" if design.has_fixed_terms else "double"
    return Statistics(precision=precision, n_threads=design.threads or None).update(rows)


def maximise_evidence(
    design: AdditiveDesign,
    rows: Statistics | Source,
    family: Family,
    start: Any = None,
    tolerance: float | None = None,
    *,
    covariance: bool = True,
) -> Solution:
    """From the statistics of a Gaussian model's rows, or from the rows of any.

    The search ends when a step promises less than `tolerance` nats. By default that is next to
    nothing for a formula, whose variances are results, and is otherwise too little to matter.
    Without `covariance`, a Gaussian fit has none.
    """
    pairs = zip(design.addends, design.spans, strict=True)
    blocks = [block for term, span in pairs for block in blocks_of(term, span.start)]
    has_formula = design.variables.listed is not None
    options: dict[str, Any] = {
        "intercept": design.has_intercept,
        "start": start,
        "threads": design.threads,
        "names": design.names if design.has_fixed_terms else None,
    }
    if tolerance or not has_formula:
        options["tolerance"] = tolerance or _TOLERANCE
    if isinstance(rows, Statistics) or family.is_gaussian:
        sums = rows if isinstance(rows, Statistics) else statistics_of(design, rows)
        return fit_blocks(sums, blocks, covariance=covariance, **options)
    return fit_family(rows, blocks, family.name, classes=family.classes, **options)


def fits_of(solution: Solution) -> tuple[BlockFit, ...]:
    """One fit, or one a class."""
    return (solution,) if isinstance(solution, BlockFit) else solution.fits
