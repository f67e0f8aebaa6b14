"""The methods that give a model's coefficients, contrasts and sandwich intervals."""

from functools import partial
from typing import Any

from numpy.typing import NDArray

from pacbayes._base.arrays import probability, require_same_names, thread_count
from pacbayes._certify.grouping import with_groups
from pacbayes._data.errors import listed
from pacbayes._data.frames import labels_of
from pacbayes._data.sources import Batch, MappedSource, Source
from pacbayes._design.inputs import as_source
from pacbayes._design.labels import code_labels, label_source
from pacbayes._fit.contrasts import Coefficients, LinearCoefficients, numbered_names
from pacbayes._fit.estimates import Estimates
from pacbayes._fit.sandwich import OTHER_ROWS, Sandwich, checked_kind, sandwich_of


class HasContrasts:
    """A mixin for a model that has a posterior over named coefficients."""

    def _coefficients(self) -> Coefficients:
        raise NotImplementedError

    def coefficients(self, *, level: float = 0.95, centred: bool = False) -> Estimates:
        """The coefficients, or an additive model's fixed effects, with their intervals.

        Parameters
        ----------
        level : float
            The probability inside each interval.
        centred : bool
            For a linear or logistic model of a table: give every level of a category, measured
            from the category's mean over the rows, as `summary` does.

        Examples
        --------
        >>> import pacbayes as pb
        >>> model = pb.BayesianRegressor().fit([[0], [1], [2], [3]], [0.1, 0.9, 2.2, 2.9])
        >>> model.coefficients().to_frame()["name"].to_list()
        ['x0', '(intercept)']
        """
        return self._coefficients().coefficients(level, centred)

    def contrast(self, contrasts: Any, *, level: float = 0.95) -> Estimates:
        """Linear combinations of the coefficients, with intervals from the model's posterior.

        Parameters
        ----------
        contrasts : dict, str or vector; or several, in a list, a matrix or a dict by label
            One is ``{"cut=Ideal": 1, "cut=Fair": -1}``, ``"cut=Ideal - cut=Fair"``, or a number
            for each line of `coefficients`. A baseline level counts as 0. An additive model also
            knows its levels, its groups' effects and the points of its curves, as ``"carat=1.5"``.
        level : float
            The probability inside each interval.

        Examples
        --------
        >>> import polars as pl, pacbayes as pb
        >>> X = pl.DataFrame({"cut": ["Fair", "Ideal"] * 3})
        >>> model = pb.BayesianRegressor(prior_variance=float("inf")).fit(X, [1, 4, 2, 5, 3, 6])
        >>> found = model.contrast({"cut=Ideal": 1, "cut=Fair": -1})
        >>> [round(x.item(), 2) for x in (found.estimate, found.lower, found.upper)]
        [3.0, 0.73, 5.27]
        """
        return self._coefficients().contrast(contrasts, level)


class HasSandwich(HasContrasts):
    """For a linear function, with `_bread` and, if it is a classifier, `classes_`."""

    def sandwich(
        self: Any,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        kind: str | None = None,
        level: float = 0.95,
    ) -> Sandwich:
        """Intervals that allow for uneven or clustered noise, from the fitted rows, read again.

        They are asymptotic, and are no certificate.

        Parameters
        ----------
        X, y, sample_weight
            As they were given to `fit`. Other rows are an error.
        groups : a label for each row, or the name of a column of the frame X
            Rows that share one may depend on each other. A table's are named in `read_table`.
        kind : {"HC0", "HC1", "HC2", "HC3"}, optional
            The correction for small samples: by default HC3 or, with groups, HC1.
        level : float
            The probability inside each interval.

        Examples
        --------
        >>> import numpy as np, pacbayes as pb
        >>> rng, shop = np.random.default_rng(0), np.arange(400) // 10
        >>> X = rng.normal(size=(40, 1))[shop]
        >>> y = X[:, 0] + rng.normal(size=40)[shop] + rng.normal(size=400)
        >>> robust = pb.BayesianRegressor().fit(X, y).sandwich(X, y, groups=shop)
        >>> robust.kind, robust.n_clusters
        ('HC1', 40)
        """
        coefficients, bread = self._coefficients(), self._bread()
        classes, design = getattr(self, "classes_", None), coefficients.design
        reading: dict[str, Any] = {}
        if design:
            incomplete = "keep" if design.encoding.keeps_blanks else "drop"
            reading = {"incomplete": incomplete, "like": design.encoding._of_features}
        source = (as_source if classes is None else label_source)(X, y, sample_weight, **reading)
        if isinstance(groups, str) and (labels := labels_of(X)) is not None:
            if groups not in labels:
                raise ValueError(f"`groups` is {groups!r}, but X has the columns {listed(labels)}")
            groups = X[groups]
        is_clustered = groups is not None or source.group_column is not None
        kind, level = checked_kind(kind, is_clustered), probability("level", level)
        rows = fitted_rows(source, coefficients, classes, groups)
        return sandwich_of(coefficients, bread, rows, kind, level, thread_count(self.n_threads))


def fitted_rows(
    source: Source,
    coefficients: LinearCoefficients,
    classes: NDArray[Any] | None,
    groups: Any = None,
) -> Source:
    """With the model's own columns, the labels of `classes` as 0 and 1, and any `groups`."""
    if classes is not None:
        source = code_labels(source, classes=classes, weighted=True).source
    return with_groups(MappedSource(source, partial(_with_model_columns, coefficients)), groups)


def _with_model_columns(coefficients: LinearCoefficients, batch: Batch) -> Batch:
    design, names, X = coefficients.design, coefficients.names, batch.X
    if design and batch.design and batch.design.encoding.names != design.encoding.names:
        odd = sorted(set(batch.design.encoding.names) ^ set(design.encoding.names))
        difference = f"only one has {listed(odd)}" if odd else "their columns are in another order"
        raise ValueError(OTHER_ROWS.format(difference))
    if design:
        X = design.of(X) if batch.design else design.read(X)
    if X.n_columns != len(names):
        raise ValueError(f"X has {X.n_columns} features, but the model has {len(names)}")
    if list(names) != numbered_names(len(names)):
        require_same_names(names, X.names)
    return batch._replace(X=X)
