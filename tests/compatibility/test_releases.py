"""Programs, pickles and files of earlier releases keep working."""

import pickle

import pytest
from sklearn.base import clone

import pacbayes as pb
from compatibility.interface import breaks, interface
from compatibility.observing import answers, continued, fitted, observed, opened, read_record
from compatibility.samples import FOLDER, RELEASES, ROWS, UNFITTED

RESULTS = {
    f"{record.parent.name}:{name}": (FOLDER / name, expected)
    for record in sorted(RELEASES.glob("*/results.json"))
    for name, expected in read_record(record).items()
}
each_sample = pytest.mark.parametrize(("path", "expected"), RESULTS.values(), ids=RESULTS)
pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.InconsistentVersionWarning", "ignore:column 'tax' is in"
)


def assert_holds(found, expected, place="sample"):
    """All that was expected is there. Mappings may have gained keys."""
    if place.endswith(".draws"):
        # A loaded Gibbs predictor draws afresh. This allows over seven standard errors.
        assert found == pytest.approx(expected, abs=0.15 * expected["spread"]), place
    elif isinstance(expected, dict):
        assert expected.keys() <= found.keys(), place
        for key, item in expected.items():
            assert_holds(found[key], item, f"{place}.{key}")
    elif isinstance(expected, list):
        assert len(found) == len(expected), place
        for position, item in enumerate(expected):
            assert_holds(found[position], item, f"{place}[{position}]")
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=1e-6, abs=1e-9, nan_ok=True), place
    else:
        assert found == expected, place


def test_the_interface_has_only_grown():
    today = interface()
    records = sorted(RELEASES.glob("*/interface.json"))
    assert records
    for record in records:
        assert breaks(read_record(record), today) == []


def test_a_break_is_noticed():
    released = {"f()": ["a is required", "b=1"], "g()": []}
    assert breaks(released, {"f()": ["a=0", "b=1", "c=2"], "g()": []}) == []
    assert breaks(released, {"f()": ["b=2", "c is required"]}) == [
        "f(): lost b=1",
        "f(): now c is required",
        "g() is gone",
    ]


def test_the_format_options_keep_their_names(tmp_path):
    """They hide behind ** in the signatures."""
    path = tmp_path / "rows.txt"
    path.write_text("a title\nday|y\n01/02/2020|1,5\n03/02/2020|2,5\n05/02/2020|gap\n", "cp1252")
    options = {"separator": "|", "decimal": ",", "header": True, "skip_lines": [1]}
    options |= {"text_encoding": "cp1252", "date_order": "dmy", "missing": ["gap"]}
    table = pb.read_table(path, "y", **options)
    assert (table.n_rows, table.rows_dropped) == (2, 1)
    assert table.encoding.transform(path, **options).ravel().tolist() == [18293, 18295, 18297]
    ROWS.to_excel(tmp_path / "rows.xlsx", sheet_name="houses", index=False)
    assert pb.read_table(tmp_path / "rows.xlsx", "price", sheet="houses").n_rows == len(ROWS)


@each_sample
def test_a_sample_gives_the_same_results_and_prints(path, expected):
    sample = opened(path)
    assert_holds(observed(sample, path.stem), expected["observed"])
    assert str(sample)
    assert repr(sample)
    if hasattr(sample, "_repr_html_"):
        assert "<" in sample._repr_html_()


@each_sample
def test_a_sample_can_be_kept_again_and_takes_more_rows(path, expected, tmp_path):
    copies = [pickle.loads(pickle.dumps(opened(path)))]
    if path.suffix == ".model":
        pb.save(opened(path), tmp_path / "model")
        copies.append(pb.load(tmp_path / "model"))
    for copy in copies:
        assert_holds(observed(copy, path.stem), expected["observed"])
    if expected["continued"] is not None:
        for sample in (opened(path), *copies):
            assert_holds(continued(sample, path.stem), expected["continued"])


@pytest.mark.parametrize("path", sorted(RELEASES.glob("*/unfitted-*")), ids=lambda path: path.stem)
def test_an_unfitted_estimator_fits_as_a_new_one(path):
    expected = answers(fitted(UNFITTED[path.stem]()))
    for estimator in (opened(path), clone(opened(path))):
        assert_holds(answers(fitted(estimator)), expected)


def test_a_pickle_of_what_can_be_saved_can_be_saved(tmp_path):
    names = {path.stem for path, _ in RESULTS.values() if path.suffix == ".model"}
    for path in (path for path in RELEASES.glob("*/*.pickle") if path.stem in names):
        pb.save(opened(path), tmp_path / "model")
        assert_holds(answers(pb.load(tmp_path / "model")), answers(opened(path)), path.stem)
