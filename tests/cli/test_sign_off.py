import numpy as np
import pandas as pd
import pytest

import pacbayes as pb
from support.commands import HOSTILE, error_of, run, run_json, run_process, written


def predictions(n=1200):
    rng = np.random.default_rng(0)
    price, chance = rng.uniform(10, 90, n).round(2), rng.random(n).round(3)
    sold = rng.random(n) < chance
    return pd.DataFrame(
        {
            "price": price,
            "estimate": (price + rng.normal(0, 5, n)).round(2),
            "sold": sold.astype(int),
            "guess": chance > 0.5,
            "outcome": np.where(sold, "yes", "no"),
            "yes": chance,
            "no": (1 - chance).round(3),
            "region": np.sort(rng.choice(["east", "north", "west"], n)),
            "agent": rng.integers(0, n // 4, n),
        }
    )


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return written(predictions(), tmp_path_factory.mktemp("sign_off") / "test.csv")


def figures(certificate):
    """All that a certificate and its segments state."""
    parts = [certificate, *(certificate["segments"] or ())]
    return [(part["statement"], pytest.approx(part["bound"], rel=1e-9)) for part in parts]


RANGE = {"target_range": (0, 100)}
QUESTIONS = [
    ("price", "estimate", "--tolerance 4", {"loss": "tolerance", "tolerance": 4}),
    ("price", "estimate", "--tolerance 10%", {"loss": "relative", "tolerance": 0.1}),
    (
        "price",
        "estimate",
        "--loss relative --miss-rate 0.2",
        {"loss": "relative", "miss_rate": 0.2},
    ),
    ("price", "estimate", "--target-range 0 100", {"loss": "squared_error", **RANGE}),
    (
        "price",
        "estimate",
        "--loss absolute_error --target-range 0 100",
        {"loss": "absolute_error", **RANGE},
    ),
    ("sold", "guess", "", {}),
    ("sold", "guess", "--loss precision", {"loss": "precision"}),
    ("sold", "guess", "--loss recall --positive 0", {"loss": "recall", "positive": 0}),
    ("outcome", "yes", "--loss brier --positive yes", {"loss": "brier", "positive": "yes"}),
    ("outcome", "yes,no", "", {"loss": "brier"}),
]


@pytest.mark.parametrize(("target", "columns", "flags", "options"), QUESTIONS)
@pytest.mark.parametrize("more", [{}, {"by": "region", "groups": "agent"}])
def test_the_command_agrees_with_python(file, target, columns, flags, options, more):
    frame, words = predictions(), [f"--{flag}={name}" for flag, name in more.items()]
    found = run_json(
        "certify", file, "-t", target, "--predictions", columns, *flags.split(), *words
    )
    options = options | {flag: frame[name] for flag, name in more.items()}
    expected = pb.certify(frame[target], frame[columns.split(",")], **options)
    assert figures(found) == figures(expected.to_dict())
    assert found["baseline"] == pytest.approx(expected.baseline)


def test_several_sorted_files_are_one_table(tmp_path):
    frame = predictions()
    parts = [written(part, tmp_path / f"{name}.csv") for name, part in frame.groupby("region")]
    flags = ["-t", "sold", "--predictions", "guess", "--by", "region", "--groups", "agent"]
    expected = pb.certify(frame.sold, frame.guess, by=frame.region, groups=frame.agent)
    assert figures(run_json("certify", *parts[::-1], *flags)) == figures(expected.to_dict())


@pytest.mark.parametrize("style", [{"na_rep": "NA"}, {"sep": ";", "decimal": ","}])
def test_classes_as_other_programs_write_them(style, tmp_path):
    frame = predictions().astype({"sold": float})
    expected = pb.certify(frame.sold[1:], frame.guess[1:], "recall")
    frame.loc[0, "sold"] = np.nan
    frame["guess"] = np.where(frame.guess, "TRUE", "FALSE")
    frame.to_csv(tmp_path / "t.csv", index=False, **style)
    flags = ["-t", "sold", "--predictions", "guess", "--loss", "recall"]
    assert figures(run_json("certify", tmp_path / "t.csv", *flags)) == figures(expected.to_dict())


def test_a_pipe_is_read_once(file):
    flags = ["-t", "price", "--predictions", "estimate", "--miss-rate", "0.1"]
    piped = run_process("certify", "-", *flags, input=file.read_text())
    assert piped.stdout.splitlines()[0] == run("certify", file, *flags).out.splitlines()[0]


@pytest.mark.parametrize(
    ("aim", "target"), [("recall", 0.9), ("precision", 0.8), ("recall", 0.999)]
)
def test_a_threshold(file, aim, target, tmp_path):
    frame, saved = predictions(), tmp_path / "threshold"
    flags = ["-t", "sold", "--predictions", "yes", f"--{aim}", target]
    found = run_json("certify", file, *flags, "-o", saved, "--report", tmp_path / "page.html")
    expected = pb.certify_threshold(frame.sold, frame.yes, **{aim: target})
    assert (found["threshold"], found["rows_needed"]) == (expected.threshold, expected.rows_needed)
    assert run_json("show", saved) == found


def test_it_saves_shows_and_reports_with_labels_as_text(tmp_path):
    frame = predictions().assign(region=np.resize(HOSTILE, 1200))
    file, saved, page = written(frame, tmp_path / "t.csv"), tmp_path / "c", tmp_path / "c.html"
    flags = ["-t", "sold", "--predictions", "guess", "--loss", "recall", "--by", "region"]
    printed = run("certify", file, *flags, "-o", saved).out
    assert run("show", saved, "--report", page).out == printed
    assert set(pb.load(saved).segments) == set(HOSTILE)
    html = page.read_text()
    assert html.count("<img") == 2
    assert "<script>" not in html
    for text in (printed, html):
        assert "must not have seen these rows" in text
        assert "at least" in text
    assert "not a fitted estimator" in error_of("predict", saved, file)


def test_a_missing_target_is_dropped_but_a_missing_prediction_is_refused(tmp_path):
    frame, flags = predictions(), ["-t", "price", "--predictions", "estimate", "--tolerance", "4"]
    frame.loc[3, "price"] = np.nan
    found = run_json("certify", written(frame, tmp_path / "a.csv"), *flags)
    assert found["n_samples"] == 1199
    assert "target is not missing" in found["assumptions"][-1]
    frame.loc[8, "estimate"] = np.nan
    message = error_of("certify", written(frame, tmp_path / "b.csv"), *flags)
    assert "line 10, column 'estimate'" in message


@pytest.mark.parametrize(
    ("flags", "message", "code"),
    [
        ("-t sold --by region", "--by needs --predictions", 2),
        ("-t sold --predictions guess --seed 1", "--seed is for fitting", 2),
        ("-t sold --predictions sold", "the same column", 2),
        ("-t sold --predictions yes --recall 0.9 --by region", "--by does not go", 2),
        ("-t sold --predictions yes,no --loss recall", "one column", 2),
        ("-t sold --predictions yes", "look like scores", 1),
        ("-t price --predictions estimate", "look continuous", 1),
        ("-t price --predictions region --tolerance 1", "--predictions must be numbers", 1),
        ("-t price --predictions estimat --tolerance 1", "'estimate'", 1),
        ("-t outcome --predictions yes --recall 0.9", "--positive", 1),
        ("-t sold --predictions yes --precision 0.9 --groups agent", "no proof", 1),
    ],
)
def test_bad_input_is_named(file, flags, message, code):
    assert message in error_of("certify", file, *flags.split(), code=code)


@pytest.mark.parametrize(
    "asked", [["--predictions", "guess"], ["--predictions", "yes", "--recall", 0.8]]
)
def test_ids_and_dates_get_a_note_unless_there_are_groups(asked, file, tmp_path):
    rows = predictions().rename(columns={"agent": "customer_id"}).assign(day="2024-01-31")
    line = ["certify", written(rows, tmp_path / "ids.csv"), "-t", "sold", *asked]
    shown = " ".join(run(*line).out.split())
    assert "'customer_id' repeat like ids" in shown
    assert "dates in 'day'" in shown
    assert "as --groups" in shown
    for plain in (run(*line, "--groups", "customer_id"), run("certify", file, *line[2:])):
        assert "as --groups" not in " ".join(plain.out.split())
