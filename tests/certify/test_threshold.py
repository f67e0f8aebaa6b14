import pickle

import numpy as np
import pytest

import pacbayes as pb
from support.sign_off import exact_binomial


def scored(n=4000, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.random(n) < 0.3
    return y, rng.normal(size=n) + 2 * y - 1


def test_recall_takes_the_highest_threshold():
    y, scores = scored()
    found = pb.certify_threshold(np.where(y, "ill", "well"), scores, recall=0.9, positive="ill")
    assert exact_binomial(scores[y] < found.threshold) <= found.certificate.bound + 1e-12 <= 0.1
    assert exact_binomial(scores[y] < found.threshold + 1e-4) > 0.1
    assert f"at least 90% when a score of {found.threshold} or more" in str(found)
    assert found.rows_needed is None


@pytest.mark.parametrize("kind", [np.float32, np.float64])
@pytest.mark.parametrize("decimals", [1, 9])
@pytest.mark.parametrize("aim", ["recall", "precision"])
def test_the_rule_flags_exactly_the_rows_that_were_counted(kind, decimals, aim):
    y, scores = scored()
    scores = scores.round(decimals).astype(kind)
    for target in (0.6, 0.7, 0.8, 0.9):
        found = pb.certify_threshold(y, scores, **{aim: target})
        for flagged in (scores >= found.threshold, scores.astype(float) >= found.threshold):
            errors = ~flagged[y] if aim == "recall" else ~y[flagged]
            assert found.certificate.n_counted == len(errors)
            assert found.certificate.empirical_risk == pytest.approx(errors.mean())
        assert found.certificate.at_least >= target


def test_precision_pays_for_its_grid_and_ignores_order():
    y, scores = scored()
    found, order = pb.certify_threshold(y, scores, precision=0.8), np.argsort(scores)
    assert found == pb.certify_threshold(y[order], scores[order], precision=0.8)
    terms = found.certificate.terms
    assert 50 < 0.05 / terms["delta"] < np.sqrt(4000)
    errors = ~y[scores >= found.threshold]
    assert found.certificate.bound == pytest.approx(exact_binomial(errors, terms["delta"]))
    assert errors.mean() > 0.13


def test_too_few_rows_say_how_many_it_takes():
    y, scores = np.arange(200) % 4 == 0, np.arange(200.0)
    found = pb.certify_threshold(y, scores, recall=0.99)
    assert (found.threshold, found.rows_needed, found.certificate.at_least) == (None, 4 * 299, 0)
    assert "about 1,196 rows" in str(found)


def test_the_rows_needed_for_a_precision_are_about_right():
    y, scores = scored(120)
    needed = pb.certify_threshold(y, scores, precision=0.9).rows_needed
    for times, exists in ((needed // 240, False), (needed // 60, True)):
        found = pb.certify_threshold(np.tile(y, times), np.tile(scores, times), precision=0.9)
        assert (found.threshold is not None) == exists


@pytest.mark.parametrize("n", [1, 5, 2000])
@pytest.mark.parametrize("slope", [0, -1])
def test_useless_scores_give_no_hope(n, slope):
    y, scores = scored(n, seed=2)
    found = pb.certify_threshold(y, slope * scores, precision=0.9)
    assert (found.threshold, found.rows_needed) == (None, None)
    assert "no sign" in str(found)


def test_recall_over_groups():
    y, scores = scored()
    groups = np.arange(4000) // 8
    found = pb.certify_threshold(y, scores, recall=0.9, groups=groups)
    at = [
        pb.certify(y, scores >= found.threshold + up, "recall", groups=groups) for up in (0, 1e-4)
    ]
    assert at[0].bound <= found.certificate.bound <= 0.1 < at[1].bound
    assert found.certificate.n_counted == len(set(groups[y]))


@pytest.mark.parametrize("n", [20, 4000])
def test_it_saves(n, tmp_path):
    found = pb.certify_threshold(*scored(n), recall=0.9)
    pb.save(found, tmp_path / "saved")
    assert pb.load(tmp_path / "saved") == pickle.loads(pickle.dumps(found)) == found


@pytest.mark.parametrize(
    ("message", "scores", "options"),
    [
        ("one of", [0, 1], {}),
        ("one of", [0, 1], {"recall": 0.9, "precision": 0.9}),
        ("between 0 and 1", [0, 1], {"recall": 90}),
        ("scores, row 1", [0, np.nan], {"recall": 0.9}),
        ("scores has 1", [0], {"recall": 0.9}),
        ("no proof", [0, 1], {"precision": 0.9, "groups": [1, 2]}),
    ],
)
def test_bad_input_is_named(message, scores, options):
    with pytest.raises(ValueError, match=message):
        pb.certify_threshold([0, 1], scores, **options)
