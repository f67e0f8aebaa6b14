"""A saved model reads new rows as it read its own."""

import copy
import pickle
from decimal import Decimal

import openpyxl
import pandas as pd
import polars as pl
import pytest

import pacbayes as pb
from pacbayes._data.errors import TableError, TableWarning
from pacbayes._design.encoding import Encoding
from pacbayes._tables.table import read_table
from support.commands import error_of, run, run_json
from support.tables import arrays, read, use_small_pieces, write

pytestmark = pytest.mark.filterwarnings("ignore::pacbayes._data.errors.TableWarning")

COMMAS = "x;y\n85.210;85,21\n12.340;12,34\n40.500;40,50\n99.990;99,98\n"
POINTS = 'x,y\n"85,210",85.21\n"12,340",12.34\n"40,500",40.5\n"99,990",99.98\n'
SENTINEL = "x,y\n1,2\n2,4\n-999,5\n3,6.1\n4,8\n"


def fit(folder, content, *flags, name="a"):
    model = folder / f"{name}.model"
    run("fit", write(folder, content, f"{name}.csv"), "-t", "y", "-o", model, *flags)
    return model


def new(folder, content):
    return write(folder, content, "new.csv")


def features(model, data, **options):
    return pb.load(model).encoding.transform(data, **options).ravel().tolist()


@pytest.mark.parametrize(
    ("fitted", "flags", "content", "expected"),
    [
        (COMMAS, [], "x\n50.000\n", [50_000]),
        (COMMAS, [], "x\n1,234\n", [1.234]),
        (COMMAS, [], "id\tx\na\t50.000\n", [50_000]),
        (POINTS, [], 'x\n"50,000"\n', [50_000]),
        ("x;y\n1;2\n2;5\n4;7\n", ["--decimal", ","], "x\n1.500\n", [1500]),
        ("x;y\n1.5;2\n2;5\n4;7\n", [], "x;id\n1.500;a\n", [1.5]),
        ("x;y\n1,5 €;2\n2 €;5\n4 €;7\n", [], "x\n1.500 €\n", [1500]),
        ("x;z;y\n1,5;1.5;2\n2;3;5\n4;2;7\n3;1;1\n", [], "x;z\n1.500;2.5\n", [1500, 2.5]),
        ("x^y\n1^2\n2^5\n4^7\n", ["--separator", "^"], "id^x\na^3\n", [3]),
        ("1,2,y\n1,2,3\n2,1,5\n4,4,7\n", [], "2,1\n5,6\n", [6, 5]),
        ("x,y\n01.13.1970,2\n01.19.1970,5\n02.01.1970,6\n", [], "x\n01.02.1970\n", [1]),
        (
            "x,y\n20/01/05,2\n20/01/09,5\n20/02/01,6\n",
            ["--date-order", "ymd"],
            "x\n13/01/01\n",
            [15706],
        ),
        (
            "x,y\nОмск,1\nУфа,2\nУфа,3\n".encode("cp1251"),
            ["--text-encoding", "cp1251"],
            "x\nУфа\n".encode("cp1251"),
            [0, 1],
        ),
    ],
)
def test_a_saved_decision_settles_a_new_file(tmp_path, fitted, flags, content, expected):
    assert features(fit(tmp_path, fitted, *flags), new(tmp_path, content)) == expected


def test_every_route_reads_thousands_alike(tmp_path):
    path, rows = fit(tmp_path, COMMAS), new(tmp_path, "x\n50.000\n")
    model, fifty = pb.load(path), pytest.approx([50], abs=0.01)
    assert run("predict", path, rows).column("prediction") == fifty
    text = {"x": ["50.000"]}
    frames = [pd.DataFrame(text), pl.DataFrame(text), pd.DataFrame(text, dtype="category")]
    for data in (rows, *frames, pd.DataFrame({"x": [50_000.0]})):
        assert model.predict(data) == fifty
    assert pickle.loads(pickle.dumps(model)).predict(rows) == fifty
    more = new(tmp_path, "x;y\n50.000;50\n")
    assert arrays(read_table(more, like=model.encoding))[0].tolist() == [[50_000]]
    run("update", path, more)
    assert pb.load(path).coef_ == pytest.approx([0.001], rel=1e-3)


def test_numbers_that_were_never_text_keep_their_points(tmp_path):
    model, book = fit(tmp_path, COMMAS), openpyxl.Workbook()
    for row in (["x"], [1.234]):
        book.active.append(row)
    book.save(tmp_path / "new.xlsx")
    objects = pd.DataFrame({"x": [1.234]}, dtype=object)
    for data in (
        tmp_path / "new.xlsx",
        objects,
        objects.map(str).map(Decimal),
        objects.astype(float).astype("category"),
    ):
        assert features(model, data) == [1.234]
    assert features(model, pd.DataFrame({"x": ["1.234"]})) == [1234]


@pytest.mark.parametrize(
    ("fitted", "content", "expected", "words"),
    [
        (COMMAS, "x\n50.000\n1.5\n", [50, 1.5], "decimal points, where the earlier"),
        (COMMAS, "x,y\n50.000,2.5\n", [50], "decimal points, where the earlier"),
        (COMMAS, "x,id\n50.000,a\n", [50_000], "taken to be ','"),
        (POINTS, "x\n" + "1\n" * 2500 + "1,5\n", [1] * 2500 + [1.5], "decimal commas, where"),
        ("x,y\n01/13/1970,1\n01/15/1970,2\n01/19/1970,2\n", "x\n13/01/1970\n", [12], "as dmy"),
        ("x,y\n01/13/1970,1\n01/15/1970,2\n01/19/1970,2\n", "x\n02.01.1970\n", [1], "as dmy"),
        ("x,y\n12:30,1\n15:10,2\n19:00,2\n", "x\n1:30:00\n", [1.5], "may hold durations"),
    ],
    ids=range(7),
)
def test_contrary_evidence_is_reported(tmp_path, fitted, content, expected, words):
    model, rows = fit(tmp_path, fitted), new(tmp_path, content)
    with pytest.warns(TableWarning, match=words):
        assert features(model, rows) == expected
    assert words in run("predict", model, rows).err


def test_a_changed_order_in_one_column_leaves_that_of_another_open(tmp_path):
    encoding = read(tmp_path, "a,b,y\n01/13/1970,01/14/1970,1\n").encoding
    with pytest.raises(TableError, match=r"column 'b'.*`date_order`"):
        encoding.transform(new(tmp_path, "a,b\n13/01/1970,02/01/1970\n"))


def test_a_mark_that_shows_late_is_saved(tmp_path, monkeypatch):
    use_small_pieces(monkeypatch)
    encoding = read(tmp_path, "x;y\n" + "1;2\n" * 500 + "2,5;3\n").encoding
    assert encoding.transform(new(tmp_path, "x\n1.500\n")).tolist() == [[1500]]


def test_the_mark_of_the_weights_is_saved(tmp_path):
    model = fit(tmp_path, "x\tw\ty\n1\t1,5\t2\n2\t2\t5\n4\t1\t7\n", "--weights", "w")
    table = read_table(new(tmp_path, "x\tw\ty\n1\t2.000\t2\n"), like=pb.load(model).encoding)
    assert table.statistics().n_samples == 2000


def test_parts_that_disagree_leave_the_mark_open_for_good(tmp_path):
    parts = [fit(tmp_path, text, name=str(i)) for i, text in enumerate([COMMAS, POINTS, COMMAS])]
    run("merge", *parts, "-o", tmp_path / "all")
    run("update", parts[0], tmp_path / "1.csv")
    for model in (tmp_path / "all", parts[0]):
        assert "--decimal" in error_of("predict", model, new(tmp_path, "x\n50.000\n"))
        assert features(model, new(tmp_path, "x\n50.000\n"), decimal=",") == [50_000]


def test_missing_spellings_are_saved_and_add_up(tmp_path):
    model = fit(tmp_path, SENTINEL, "--missing=-999")
    rows = new(tmp_path, "x\n-999\n3\n-999.0\n-1\n")
    notes = [record["note"] for record in run("predict", model, rows, "--missing=-1").records]
    assert notes == ["missing value", "", "missing value", "missing value"]
    with pytest.raises(TableError, match="the value is missing"):
        pb.load(model).predict(pd.DataFrame({"x": [-999.0]}))
    other = fit(tmp_path, SENTINEL.replace("-999", "5"), name="b")
    assert "different --missing" in run("merge", other, model, "-o", other).err
    assert run_json("predict", other, rows)["rows_incomplete"] == 2
    run("update", model, new(tmp_path, "x,y\n-999,1\n5,10\n"))
    assert pb.load(model).coef_ == pytest.approx([2], abs=0.05)


@pytest.mark.parametrize(
    ("cells", "missing", "typed"),
    [
        (["a", "b"], "-999", [-999.0]),
        (["1,5", "2"], "-9,9", [-9.9]),
        (["2024-01-01", "2024-01-02"], "1900-01-01", pd.to_datetime(["1900-01-01"])),
    ],
)
def test_missing_spellings_hold_in_typed_columns(tmp_path, cells, missing, typed):
    encoding = read(tmp_path, "x;y\n{};1\n{};2\n".format(*cells), missing=missing).encoding
    (rows,) = encoding.apply(pd.DataFrame({"x": typed}))
    assert rows.incomplete.tolist() == [True]


def test_a_missing_spelling_is_no_evidence_of_a_mark(tmp_path):
    encoding = read(tmp_path, COMMAS, missing="-99.9").encoding
    (rows,) = encoding.apply(new(tmp_path, "x\n50.000\n-99.9\n"))
    assert (rows.X[0, 0], rows.incomplete.tolist()) == (50_000, [False, True])


def test_rows_of_text_without_names_lose_no_first_row(tmp_path):
    encoding = read(tmp_path, "a,1\nb,2\n", -1, header=False).encoding
    assert encoding.transform(new(tmp_path, "b\na\n")).tolist() == [[0, 1], [1, 0]]


def test_an_encoding_without_decisions_reads_as_it_always_did(tmp_path):
    def column(name, kind, levels=()):
        return {"name": name, "kind": kind, "levels": [*levels], "unit": "", "date_order": ""}

    columns = [column("x", "number"), column("c", "category", ["250"]), column("t", "time")]
    state = {"features": columns, "targets": [], "weights": None, "unnamed_width": None}
    rows = new(tmp_path, "x,c,t\n50.000,250.0,48:30\n-9999,250,1:30:00\n")
    assert Encoding.from_state(state).transform(rows).tolist() == [[50, 1, 48.5], [-9999, 1, 1.5]]


@pytest.mark.parametrize(
    "damage",
    [
        lambda state: state["features"][0].update(decimal=";"),
        lambda state: state["habits"].update(missing=[1]),
        lambda state: state["habits"].update(text_encoding="zip"),
        lambda state: state.update(weights_decimal=[]),
    ],
)
def test_damaged_decisions_are_refused(tmp_path, damage):
    state = copy.deepcopy(read(tmp_path, COMMAS).encoding.to_state())
    damage(state)
    with pytest.raises(ValueError, match=r"damaged|not a known"):
        Encoding.from_state(state)


def test_like_takes_its_own_target_and_no_other(tmp_path):
    path = new(tmp_path, "x,z,price\n1,5,2\n2,3,4\n3,4,7\n")
    encoding = read_table(path, "price").encoding
    for target in ("price", ["price"], -1):
        table = read_table(path, target, like=encoding)
        assert [each.tolist() for each in arrays(table)[:2]] == [
            [[1, 5], [2, 3], [3, 4]],
            [2, 4, 7],
        ]
    for target in ("x", 1, ["price", "x"]):
        with pytest.raises(ValueError, match="target is 'price'"):
            read_table(path, target, like=encoding)
