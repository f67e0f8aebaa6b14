import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from sklearn import metrics

import pacbayes as pb
from pacbayes._certify.scoring import Scoring, named_loss
from pacbayes._certify.sign_off import Grouping, SignOff
from pacbayes._core import tallies
from support.sign_off import best_product, exact_binomial


def labels(n=900, names=("cat", "dog", "fox")):
    rng = np.random.default_rng(0)
    y = rng.choice(names, n)
    return y, np.where(rng.random(n) < 0.8, y, rng.choice(names, n))


def amounts(n=900):
    rng = np.random.default_rng(1)
    y = rng.uniform(10, 90, n)
    return y, y + 6 * rng.standard_t(4, n)


@pytest.mark.parametrize(
    "names", [("cat", "dog", "fox"), (0, 1), (False, True), (-1, 1), (0.5, 1.5), (7, 10**12, -3)]
)
@pytest.mark.parametrize("wrap", [np.asarray, list, pd.Series, pd.Categorical, pl.Series])
def test_the_error_rate_is_the_exact_binomial_bound(names, wrap):
    y, predicted = labels(names=names)
    found = pb.certify(wrap(y.tolist()), predicted)
    assert found.bound == pytest.approx(exact_binomial(y != predicted), rel=1e-9)
    assert found.baseline == pytest.approx(1 - max(np.mean(y == name) for name in names))
    assert "has not seen these rows" in str(found)


def test_recall_precision_and_false_positives_count_their_own_rows():
    y, predicted = labels()
    true, flagged = y == "dog", predicted == "dog"
    for loss, errors, words in (
        ("recall", ~flagged[true], "at least"),
        ("precision", ~true[flagged], "at least"),
        ("false_positive_rate", flagged[~true], "at most"),
    ):
        found = pb.certify(y, predicted, loss, positive="dog")
        assert found.bound == pytest.approx(exact_binomial(errors), rel=1e-9)
        assert found.bound == pb.certify(true, flagged, loss).bound
        assert (found.n_counted, found.n_samples) == (len(errors), len(y))
        printed = float(str(found).partition(f"is {words} ")[2].partition("%")[0]) / 100
        if words == "at least":
            assert printed <= found.at_least == 1 - found.bound < printed + 0.001
        else:
            assert found.at_least is None
            assert printed >= found.bound


def test_tolerances():
    y, predicted = amounts()
    errors = np.abs(predicted - y)
    assert pb.certify(y, predicted, "tolerance", tolerance=9).bound == pytest.approx(
        exact_binomial(errors > 9)
    )
    relative = pb.certify(y, predicted, "relative", tolerance=0.2)
    assert relative.bound == pytest.approx(exact_binomial(errors > 0.2 * y))
    assert "more than 20% of the true value" in str(relative)
    misses = np.abs(np.linspace(10, 90, 4001)[:, None] - y) > 0.2 * y
    assert relative.baseline == pytest.approx(misses.mean(axis=1).min(), abs=0.003)
    assert pb.certify([0, 0, -10], [0, 1e-9, -11], "relative", tolerance=0.1).terms["risk"] == 1 / 3


@pytest.mark.parametrize("n", [10, 100, 3000, 70_000])
@pytest.mark.parametrize(("loss", "power"), [("squared_error", 2), ("absolute_error", 1)])
def test_real_losses_get_their_best_bet(n, loss, power):
    y, predicted = amounts(n)
    losses = np.abs(predicted.clip(0, 100) - y) ** power
    found = pb.certify(y, predicted, loss, target_range=(0, 100))
    assert 0.9999 < found.bound / (100**power * best_product(losses / 100**power)) < 1.01
    assert found.empirical_risk == pytest.approx(losses.mean())
    expected = np.log1p(-found.terms["bet"] * losses / 100**power).sum()
    assert found.terms["log_product"] == pytest.approx(expected, rel=1e-9)
    assert "clipped to [0, 100]" in str(found)


@pytest.mark.parametrize("names", [("no", "yes"), ("cat", "dog", "fox")])
def test_the_brier_score_is_scikit_learns(names):
    y, predicted = labels(names=names)
    chances = 0.7 * (predicted[:, None] == np.array(names)) + 0.3 / len(names)
    found = pb.certify(y, chances, "brier")
    half = 1 if len(names) == 2 else 2
    losses = np.square(chances - (y[:, None] == np.array(names))).sum(axis=1) / 2
    assert found.empirical_risk == pytest.approx(half * losses.mean())
    assert found.bound == pytest.approx(half * best_product(losses), rel=0.01)
    shuffled = pd.DataFrame(chances, columns=names).iloc[:, ::-1]
    assert pb.certify(y, shuffled, "brier").bound == pytest.approx(found.bound)
    one = pb.certify(y, chances[:, 1], "brier", positive=names[1])
    assert one.empirical_risk == pytest.approx(
        metrics.brier_score_loss(y == names[1], chances[:, 1])
    )


@pytest.mark.parametrize("loss", ["tolerance", "relative"])
def test_the_search_finds_the_least_tolerance(loss):
    y, predicted = amounts()
    found = pb.certify(y, predicted, loss, miss_rate=0.1)
    errors = np.abs(predicted - y) / (y if loss == "relative" else 1)
    assert exact_binomial(errors > found.tolerance) <= found.bound + 1e-12 <= 0.1
    assert exact_binomial(errors > 0.999 * found.tolerance) > 0.1
    assert "takes 29 rows" in str(pb.certify(y[:28], predicted[:28], loss, miss_rate=0.1))
    assert pb.certify(y[:29], predicted[:29], loss, miss_rate=0.1).bound <= 0.1
    assert pb.certify(y, y, loss, miss_rate=0.1).tolerance == 0


def test_a_search_over_groups_claims_only_its_rate():
    y, predicted = amounts()
    groups = np.arange(900) // 3
    found = pb.certify(y, predicted, "tolerance", miss_rate=0.1, groups=groups)
    at = [
        pb.certify(
            y, predicted, "tolerance", tolerance=share * found.tolerance, groups=groups
        ).bound
        for share in (1, 0.999)
    ]
    assert at[0] <= found.bound <= 0.1 < at[1]
    assert found.bound == pytest.approx(0.1, rel=1e-9)


def test_segments_share_delta_and_an_empty_one_says_why():
    y, predicted = labels()
    by = pd.Series(pd.Categorical(np.tile(["n", "s", "s"], 300), ["w", "s", "n"]), name="region")
    found = pb.certify(y, predicted, by=by)
    assert found.bound == pb.certify(y, predicted).bound
    assert list(found.segments) == ["n", "s", "w"]
    for level in "ns":
        errors = (y != predicted)[by == level]
        assert found.segments[level].bound == pytest.approx(exact_binomial(errors, 0.025))
        assert f"where 'region' is '{level}'" in str(found.segments[level])
    assert (found.segments["w"].bound, found.segments["w"].reason) == (1, "there are none")
    no_dogs = pb.certify(y, predicted, "recall", positive="dog", by=y).segments["cat"]
    assert (no_dogs.at_least, no_dogs.reason) == (0, "no row is of the class 'dog'")


def test_each_segment_gets_its_own_tolerance():
    y, predicted = amounts()
    found = pb.certify(y, predicted, "relative", miss_rate=0.2, by=y > 50)
    for level, part in found.segments.items():
        rows = (y > 50) == level
        alone = pb.certify(y[rows], predicted[rows], "relative", miss_rate=0.2, delta=0.025)
        assert (part.tolerance, part.bound) == (alone.tolerance, alone.bound)
    assert found.segments[True].tolerance < found.segments[False].tolerance


@pytest.mark.parametrize("nested", [True, False])
def test_groups_are_scored_by_their_mean_loss(nested):
    y, predicted = labels()
    rows = pd.DataFrame({"who": np.random.default_rng(2).integers(0, 200, 900) * 10**6})
    rows = rows.assign(
        missed=predicted != "dog", by=(rows.who // 10**6 if nested else rows.index) % 2
    )
    found = pb.certify(y, predicted, "recall", positive="dog", groups=rows.who, by=rows.by)
    dogs = rows[y == "dog"]
    assert found.bound == pytest.approx(best_product(dogs.groupby("who").missed.mean()), rel=0.01)
    assert f"from {dogs.who.nunique()} groups" in str(found)
    assert "the rows of a new 'who', averaged over the groups" in str(found)
    means = dogs[dogs.by == 1].groupby("who").missed.mean()
    assert found.segments[1].bound == pytest.approx(best_product(means, 0.025), rel=0.01)
    assert ("within one segment" if nested else "but these 2") in found.segments[1].assumptions[-1]


def test_one_group_is_trivial():
    found = pb.certify([1] * 50, [1] * 50, groups=["a"] * 50)
    assert found.bound == 1
    assert "all of one group" in str(found)


QUESTIONS = [
    {"loss": "squared_error", "target_range": (0, 100)},
    {"loss": "relative", "miss_rate": 0.2},
    {"loss": "tolerance", "miss_rate": 0.001},
    {"loss": "tolerance", "tolerance": 5},
]


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("grouped", [False, True])
def test_order_does_not_matter_and_all_of_it_is_saved(question, grouped, tmp_path):
    y, predicted = amounts()
    by = np.datetime64("2024-01-01") + np.arange(900) % 3

    def certify(order):
        groups = order // 2 if grouped else None
        return pb.certify(y[order], predicted[order], by=by[order], groups=groups, **question)

    found, other = certify(np.arange(900)), certify(np.argsort(np.abs(predicted - y)))
    assert str(found) == str(other)
    assert found.bound == pytest.approx(other.bound, rel=1e-12)
    assert "2024-01-02" in found.segments
    pb.save(found, tmp_path / "saved")
    assert pb.load(tmp_path / "saved") == pickle.loads(pickle.dumps(found)) == found
    assert pb.Certificate.from_dict(json.loads(found.to_json())) == found


def test_batches_do_not_matter():
    y, predicted = amounts(300_000)
    loss, by = named_loss("squared_error", (0, 100), None), np.sort(np.arange(300_000) % 5)[::-1]
    tally = SignOff(Scoring(loss), 0.05, by=Grouping(None))
    for rows in np.split(np.arange(300_000), [3, 100_000, 131_073, 200_001]):
        tally.update(y[rows], predicted[rows], by=by[rows].astype(str))
    whole = pb.certify(y, predicted, "squared_error", target_range=(0, 100), by=by.astype(str))
    assert str(tally.result()) == str(whole)
    assert tally.result().baseline == whole.baseline == pytest.approx(y.var(), rel=0.02)


def test_segments_that_overspend_are_refused():
    saved = pb.certify(*labels(), by=np.arange(900) % 2).to_dict()
    saved["segments"].append(saved["segments"][0] | {"segment": 2})
    with pytest.raises(ValueError, match="segments spend"):
        pb.Certificate.from_dict(saved)


def test_a_misspelt_class_is_noted():
    assert "never the true class: 'Yes'" in str(pb.certify(["yes", "no"], ["Yes", "no"]))


LATE_NAN = np.r_[np.zeros(40_000), np.nan]
SQUARED = {"loss": "squared_error", "target_range": (0, 1)}
REFUSALS = [
    ("y_true has 2 rows, but y_pred has 3", [0, 1], [0, 1, 1], {}),
    ("but groups has 1", [0, 1], [0, 1], {"groups": [1]}),
    ("but by has 3", [0, 1], [0, 1], {"by": [1, 2, 3]}),
    ("no rows", [], [], {}),
    ("no rows", [], [], SQUARED),
    ("y_pred, row 40000", np.zeros(40_001), LATE_NAN, SQUARED),
    ("y_pred, row 40000", np.zeros(40_001), LATE_NAN, {}),
    ("y_pred, row 1", [0, 1], [0, np.inf], {"loss": "tolerance", "miss_rate": 0.1}),
    ("row 1", [0, np.nan], [0, 1], {"loss": "tolerance", "tolerance": 1}),
    ("y_pred, row 1", ["a", "b"], ["a", np.nan], {}),
    ("y_true, row 0", pd.array([None, "b"]), ["a", "b"], {}),
    ("y_pred, row 1", [0, 1], pd.Series([0, None], dtype="Int64"), SQUARED),
    ("groups, row 1", [0, 1], [0, 1], {"groups": ["a", None]}),
    ("by, row 0", [0, 1], [0, 1], {"by": pd.Categorical([None, "a"])}),
    ("row 1: the target 2", [0, 2], [0, 1], SQUARED),
    ("needs target_range", [0], [0], {"loss": "absolute_error"}),
    ("look like scores", [0, 1], [0.2, 0.9], {}),
    ("look continuous", *amounts(), {}),
    ("share no label", ["0", "1"], [0, 0], {}),
    ("share no label", ["a", "b"], ["A", "B"], {}),
    ("name the class", ["a", "b"], ["a", "b"], {"loss": "recall"}),
    ("not among the labels", ["a", "b"], ["a", "b"], {"loss": "recall", "positive": "A"}),
    ("has no `positive`", [0, 1], [0, 1], {"positive": 1}),
    ("1.2 is not a probability", [0, 1], [0, 1.2], {"loss": "brier"}),
    ("sum to 0.6", [0, 1], [[0.5, 0.5], [0.3, 0.3]], {"loss": "brier"}),
    ("with `classes`", [0, 1], np.eye(3)[:2], {"loss": "brier"}),
    ("2 has no column", [0, 2], np.eye(2), {"loss": "brier", "classes": [0, 1]}),
    ("belong to", [0, 1], [0, 1], {"tolerance": 1}),
    ("one value a row", np.eye(2), np.eye(2), {}),
    ("loss must be one of", [0], [0], {"loss": "bounded"}),
    ("delta", [0], [0], {"delta": 1}),
    ("more than 10,000", np.zeros(10_001), np.zeros(10_001), {"by": np.arange(10_001)}),
]


@pytest.mark.parametrize(("message", "y", "predicted", "options"), REFUSALS)
def test_bad_input_is_named(message, y, predicted, options):
    with pytest.raises(ValueError, match=message):
        pb.certify(y, predicted, **options)


def test_the_grid_against_a_list_of_its_values():
    grid = tallies.DecimalGrid(2)
    values = np.array([grid.value(step) for step in range(-54_002, 54_003)])
    assert (np.diff(values[1:-1]) > 0).all()
    assert {-np.inf, -0.35, 0, 0.07, 1200, 1e300, np.inf} <= set(values)
    spread = stats.cauchy.rvs(size=1000, random_state=0) ** 9
    numbers = np.r_[values, np.nextafter(values, 0), np.nextafter(values, np.inf), spread]
    assert (grid.steps_above(numbers) == np.searchsorted(values, numbers) - 54_002).all()
