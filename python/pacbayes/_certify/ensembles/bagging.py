"""The voters of a fitted scikit-learn ensemble, and the rows that each has not seen."""

import copy
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context, get_config
from sklearn import ensemble as ensembles
from sklearn.base import clone, is_classifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import check_is_fitted, has_fit_parameter, validate_data

from pacbayes._base.errors import LocatedError
from pacbayes._certify.ensembles.inputs import as_labels, as_numeric_target, require_like_labels

_FORESTS = (
    ensembles.RandomForestClassifier,
    ensembles.RandomForestRegressor,
    ensembles.ExtraTreesClassifier,
    ensembles.ExtraTreesRegressor,
)
_BAGGERS = (ensembles.BaggingClassifier, ensembles.BaggingRegressor)
_TREES = (DecisionTreeClassifier, DecisionTreeRegressor)
_OTHERWISE = "Otherwise, pass its predictions on rows that it never saw to certify_finite_class."


def _refuse_leaks(ensemble: Any) -> None:
    """Raise unless each voter depends on its own bag alone, and the bags on no row."""
    if not isinstance(ensemble, _FORESTS + _BAGGERS):
        raise TypeError(
            "ensemble must be a scikit-learn random forest, extra trees or bagging model; got "
            f"{type(ensemble).__name__}. Boosting, a search, or a pipeline around an ensemble "
            f"learns from every row, so none is out of bag. {_OTHERWISE}"
        )
    # A subclass can sample otherwise: imbalanced-learn's draw their bags by label.
    if type(ensemble) not in _FORESTS + _BAGGERS:
        raise TypeError(f"{type(ensemble).__name__} may draw its bags in its own way. {_OTHERWISE}")
    check_is_fitted(ensemble)
    parameters = ensemble.get_params()
    if weighted := [
        k for k, v in parameters.items() if k.endswith("class_weight") and v is not None
    ]:
        raise ValueError(
            f"the ensemble was fitted with {weighted[0]}, through which the voters or their bags "
            f"can depend on out-of-bag labels. Fit it without. {_OTHERWISE}"
        )
    if getattr(ensemble, "_sample_weight", None) is not None:
        raise ValueError(
            "the ensemble was fitted with sample_weight, so its bags depend on the rows. "
            f"Fit it without. {_OTHERWISE}"
        )
    if getattr(ensemble, "n_outputs_", 1) != 1:
        raise ValueError(f"the ensemble must have one target; it has {ensemble.n_outputs_}")
    voter = ensemble.estimators_[0]
    if not isinstance(voter, _TREES) and _takes_weights(voter):
        name = type(voter).__name__
        raise ValueError(
            f"bagging shows each {name} every row, the out-of-bag ones at weight zero, and only "
            "trees are known to ignore those. Bag make_pipeline(estimator) instead, with "
            f"metadata routing off: it is given its bag alone. {_OTHERWISE}"
        )


def _takes_weights(voter: Any) -> bool:
    """Whether bagging gives the voter its bag as weights on all rows."""
    config = get_config()
    # From scikit-learn 1.10 steps request weights unasked, which means nothing without routing.
    unasked = {"enable_metadata_auto_requests"} & set(config)
    with config_context(
        **{} if config["enable_metadata_routing"] else dict.fromkeys(unasked, False)
    ):
        routed = get_routing_for_object(voter).consumes("fit", ["sample_weight"])
    return bool(routed or has_fit_parameter(voter, "sample_weight"))


def _tree_matches(tree: Any, X: Any, y: NDArray[Any], bag: NDArray[Any]) -> bool:
    """Whether the bag's rows fill the tree's leaves as its training rows did."""
    nodes = tree.tree_
    leaves, is_leaf = tree.apply(X[bag]), nodes.children_left < 0
    sizes = np.bincount(leaves, minlength=nodes.node_count)[is_leaf]
    if not np.array_equal(sizes, nodes.weighted_n_node_samples[is_leaf]):
        return False
    if tree.monotonic_cst is not None or tree.criterion == "absolute_error":
        return True  # the leaves do not hold plain means
    means = nodes.value[is_leaf, 0]
    if is_classifier(tree):
        means = means @ np.arange(means.shape[1])
    sums = np.bincount(leaves, y[bag], minlength=nodes.node_count)[is_leaf]
    return np.allclose(sums / sizes, means.ravel(), rtol=0, atol=1e-6 * np.abs(y).max())


def _refit_matches(voter: Any, X: Any, y: NDArray[Any], bag: NDArray[Any]) -> bool:
    """Whether a copy fitted on the bag predicts alike. Bagging has fixed the voter's seeds."""
    again = clone(voter).fit(X[bag], y[bag]).predict(X)
    return bool(np.isclose(again, voter.predict(X), rtol=1e-4, atol=1e-4 * y.std()).mean() >= 0.999)


class BaggedVoters:
    """An ensemble's voters as they are now: refitting the ensemble does not change them."""

    def __init__(self, ensemble: Any) -> None:
        _refuse_leaks(ensemble)
        self._ensemble = copy.copy(ensemble)
        self._voters = tuple(ensemble.estimators_)
        self._features = tuple(getattr(ensemble, "estimators_features_", ()))
        self.classes: NDArray[Any] | None = ensemble.classes_ if is_classifier(ensemble) else None

    def __len__(self) -> int:
        return len(self._voters)

    def rows(self, X: Any) -> Any:
        """X as the voters take it, once its columns are checked against the ensemble's."""
        dtype = np.float32 if isinstance(self._voters[0], _TREES) else None
        options = {"accept_sparse": "csr", "ensure_all_finite": False, "dtype": dtype}
        return validate_data(self._ensemble, X, reset=False, **options)

    def targets(self, y: Any) -> NDArray[Any]:
        """y as the voters were given it: numbers, or positions in `classes`."""
        if self.classes is None:
            return as_numeric_target(y)
        labels, classes = as_labels(y, "y", 1), as_labels(self.classes, "classes_", 1)
        require_like_labels(labels, classes, "the ensemble's classes")
        codes = np.searchsorted(classes, labels).clip(max=len(classes) - 1)
        if (unknown := np.flatnonzero(classes[codes] != labels)).size:
            row = int(unknown[0])
            raise LocatedError(f"the ensemble has no class {labels[row].item()!r}", "y", row, [])
        return codes

    def predictions(self, rows: Any, which: NDArray[Any]) -> NDArray[Any]:
        """One column for each of the listed voters, in the terms of `targets`."""
        dtype = np.float64 if self.classes is None else np.float32
        columns = np.empty((len(which), rows.shape[0]), dtype)
        for column, j in zip(columns, which, strict=True):
            column[:] = np.ravel(self._voters[j].predict(self._view(rows, j)))
        return columns.T

    def out_of_bag(self, rows: Any, y: NDArray[Any]) -> NDArray[np.bool_]:
        """Which rows each voter has not seen, having checked that these are the training rows."""
        advice = "X and y must be the rows that the ensemble was fitted on, in the same order"
        expected = self._ensemble._n_samples
        if not rows.shape[0] == len(y) == expected:
            raise ValueError(f"{advice}: it had {expected}; X has {rows.shape[0]} and y {len(y)}")
        bags = self._ensemble.estimators_samples_
        if len(bags) != len(self):
            raise ValueError("the ensemble has lost its earlier bags: fit it without warm_start")
        unseen = np.ones((len(self), len(y)), dtype=bool)
        for j, (voter, bag) in enumerate(zip(self._voters, bags, strict=True)):
            unseen[j, bag] = False
            is_tree = isinstance(voter, _TREES)
            # Refitting is slow, so other voters are checked at both ends of the list only.
            if is_tree or j in (0, len(self) - 1):
                matches = _tree_matches if is_tree else _refit_matches
                if not matches(voter, self._view(rows, j), y, bag):
                    raise ValueError(f"{advice}, unweighted: voter {j} does not match its bag")
        if not unseen.any() and not self._ensemble.bootstrap:
            raise ValueError(f"no row is out of bag: fit with bootstrap=True. {_OTHERWISE}")
        return unseen.T

    def _view(self, rows: Any, voter: int) -> Any:
        return rows[:, self._features[voter]] if self._features else rows
