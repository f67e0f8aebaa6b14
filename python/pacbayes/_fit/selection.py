"""Choosing among linear models, and averaging them, from the statistics alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pacbayes._base.arrays import thread_count
from pacbayes._base.errors import FEWEST_DIGITS, BoundaryWarning, PrecisionWarning, locate, warn
from pacbayes._core import selection as core
from pacbayes._data.sources import Source
from pacbayes._design.table_design import TableDesign, needs_references
from pacbayes._fit.effects import Centring
from pacbayes._fit.selection_options import SelectionOptions
from pacbayes._fit.selection_result import Selection, average_state
from pacbayes._tables.statistics import Statistics

__all__ = ["Selection", "select"]

# Chains that disagree by more than this have not mixed.
_LARGEST_ERROR = 0.03


def select(
    statistics: Any,
    models: Any = "auto",
    *,
    y: Any = None,
    incomplete: str = "refuse",
    prior: str = "g",
    g: Any = None,
    prior_variance: Any = None,
    noise_variance: Any = None,
    model_prior: Any = "uniform",
    groups: Any = None,
    fit_intercept: bool = True,
    target: int = 0,
    n_best: int | None = None,
    n_scans: int | None = None,
    random_state: Any = 0,
    feature_names: Sequence[str] | None = None,
    n_threads: int | None = None,
) -> Selection:
    """Compare linear models by their evidence, and average them.

    Parameters
    ----------
    statistics : Statistics, table or data frame
        A table's or a frame's column enters and leaves whole, unless `models`, `groups` or
        `model_prior` speak of its single features.
    y, incomplete
        For rows, as for `Statistics`.
    models : {"auto", "subsets", "search", "nested", "full"} or list of lists
        "subsets" is every subset of at most 30 columns, exactly. "search" samples the subsets of
        any number of columns. "auto" is "subsets" up to 20 columns and "search" after. "nested" is
        the first 0, 1, 2, ... columns, and "full" the one model with all of them. A list holds each
        model's columns, by position or name. A model may have no columns.
    prior : {"g", "scaled", "isotropic", "ard"}
        The prior on a model's coefficients, as for `BayesianRegressor`.
    g, prior_variance, noise_variance : float or sequence of floats, optional
        Sequences form a grid of equally likely points, which is averaged over with the models. By
        default g is the number of rows and the g prior integrates the noise variance out. Under the
        other priors a variance that is left out maximises each model's evidence.
    model_prior : {"uniform", "beta-binomial"}, float or sequence of floats
        "uniform" makes models equally likely, and "beta-binomial" their sizes. A float is the
        probability that each column is in. A sequence holds that probability for each column of
        "subsets" or "search", and otherwise a weight for each model.
    groups : sequence, optional
        A label for each column. Columns with equal labels enter together, and count as one.
    fit_intercept : bool
        Whether every model has an intercept.
    target : int
        Which of the statistics' targets to explain.
    n_best : int, optional
        How many models the result lists: by default 20 subsets, or all other models. Probabilities
        and averages cover every model regardless.
    n_scans : int, optional
        How many times the search redraws every column, over its 8 chains and after burn-in.
    random_state : int, NumPy generator or None
        Seeds the search.
    feature_names : sequence of str, optional
        By default those of the statistics.
    n_threads : int, optional
        It changes no bit of the result.

    Examples
    --------
    >>> import pacbayes as pb
    >>> from sklearn.datasets import load_diabetes
    >>> X, y = load_diabetes(return_X_y=True, scaled=False)
    >>> choice = pb.select(X, y=y)  # all 1,024 subsets
    >>> choice.best
    (1, 2, 3, 6, 8)
    >>> pb.select(pb.Statistics().update(X, y), [[2], [2, 8]]).best
    (2, 8)
    """
    options = SelectionOptions(
        models=models,
        prior=prior,
        g=g,
        prior_variance=prior_variance,
        noise_variance=noise_variance,
        model_prior=model_prior,
        groups=groups,
        fit_intercept=fit_intercept,
        n_best=n_best,
        n_scans=n_scans,
        random_state=random_state,
    )
    if y is not None or isinstance(statistics, Source):
        if isinstance(statistics, Statistics):
            raise TypeError("statistics hold their target already, so y must be left out")
        statistics = Statistics(n_threads=n_threads, incomplete=incomplete).update(statistics, y)
    if not isinstance(statistics, Statistics):
        raise TypeError(
            f"statistics must be a Statistics; got {type(statistics).__name__}. "
            "Pass Statistics().update(X, y), or give y= too"
        )
    if feature_names is not None:
        statistics = statistics._for_model(False, fit_intercept)._remap(
            range(statistics.n_features), list(feature_names)
        )
    return run(statistics, options, target, n_threads)


def by_terms(
    statistics: Statistics, options: SelectionOptions
) -> tuple[TableDesign | None, SelectionOptions]:
    """The models' design, and the options under which each of its terms is selected whole."""
    given, models = statistics._design, options.models
    if given is None or given.fills is not None:
        return given, options
    terms = {term.name for term in given.terms}
    is_listed = not isinstance(models, str)
    names_terms = isinstance(models, list | tuple) and all(
        isinstance(model, list | tuple) and all(isinstance(c, str) and c in terms for c in model)
        for model in models
    )
    has_own_odds = not is_listed and np.shape(options.model_prior) == (len(given.names),)
    if options.groups is not None or has_own_odds or (is_listed and not names_terms):
        return statistics._model_design(False, options.fit_intercept), options
    references = needs_references(options.prior, options.prior_variance)
    design = statistics._model_design(references, options.fit_intercept)
    assert design is not None
    if is_listed:
        features = {term.name: term.features for term in design.terms}
        lists = [[name for column in model for name in features[column]] for model in models]
        return design, options._replace(models=lists)
    has_groups = any(len(term.features) > 1 for term in design.terms)
    return design, options._replace(groups=design.groups if has_groups else None)


def run(
    statistics: Statistics, options: SelectionOptions, target: int, n_threads: int | None
) -> Selection:
    design, options = by_terms(statistics, options)
    statistics = statistics._under(design) if design else statistics.copy()
    names = statistics.feature_names
    core_options = options.to_core(statistics.n_features, names, target)
    with locate(names):
        state = core.select(statistics._sums, thread_count(n_threads), **core_options)
    statistics._warn_of_shares()
    notes = _review(state, names)
    state |= average_state(state.pop("average")) | {
        "names": names,
        "notes": notes,
        **Centring.to_state(Centring.of_statistics(statistics), design),
        "prior": options.prior,
        "n_samples": statistics.n_samples,
        "noise_is_known": len(core_options["noise_variances"]) == 1,
    }
    return Selection(state, n_threads)


def _review(state: dict[str, Any], names: Sequence[str] | None) -> list[str]:
    """Takes the core's diagnostics out of the state, as sentences. The grave ones also warn."""
    notes: list[str] = []

    def note(text: str, category: type[Warning] | None = None) -> None:
        notes.append(text)
        if category is not None:
            warn(text, category)

    if state["models"]["noise_variance"][0] == 0:
        note(
            "The evidence has no maximum at a positive noise variance, because the target is "
            "constant or fitted exactly. The result is the limit without noise; give "
            "noise_variance for one with noise.",
            BoundaryWarning,
        )
    if (digits := state.pop("digits")) < FEWEST_DIGITS:
        note(
            f"The best model may have only {digits:.0f} correct digits: its columns are nearly "
            "dependent, or fit the target nearly exactly. Gather the statistics with "
            "precision='extended', or leave such columns out.",
            PrecisionWarning,
        )
    if (dependent := state.pop("dependent")).size > 0:
        shown = ", ".join(repr(names[j]) if names else str(j) for j in dependent[:8])
        note(
            "In some models these columns are constant or follow from others, and there they "
            f"count for nothing: {shown}{', ...' if dependent.size > 8 else ''}. They share a "
            "coefficient with the columns that they follow from."
        )
    if state.pop("crowded"):
        note(
            "The probable models have nearly as many columns as there are rows, and win by their "
            "number. Prefer smaller ones with model_prior='beta-binomial'.",
            UserWarning,
        )
    if (error := state["inclusion_errors"].max(initial=0)) > _LARGEST_ERROR:
        note(
            "The search's chains disagree: an inclusion probability has a standard error of "
            f"{error:.2f}. Raise n_scans.",
            UserWarning,
        )
    if not state.pop("normalised"):
        note(
            "The search seldom met a model twice, so the models' probabilities are probably "
            "overstated and the log evidence understated. Inclusion probabilities and averages do "
            "not depend on them."
        )
    return notes
