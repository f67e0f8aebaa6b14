"""What cells become: numbers, dates, categories and missing values."""

import datetime
import io
import random

import polars as pl
import pytest

import pacbayes as pb
from pacbayes._data.errors import TableError
from pacbayes._tables.table import read_table
from support.tables import arrays, read, use_small_pieces, write

pytestmark = pytest.mark.filterwarnings("ignore::pacbayes._data.errors.TableWarning")


def column_file(cells, separator=",", name="x"):
    return f"{name}{separator}y\n" + "".join(f'"{cell}"{separator}1\n' for cell in cells)


def values(tmp_path, cells, separator=",", name="x", **options):
    table = read(tmp_path, column_file(cells, separator, name), **options)
    assert table.feature_names == [name]
    return arrays(table)[0][:, 0].tolist()


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1e3", "+.5", "2.", " 7 "], [1000, 0.5, 2, 7]),
        (["1,234.5", "1,234", "1,23,456", "1'234"], [1234.5, 1234, 123456, 1234]),
        (["1.234,5", "1.234", "-0,5", "1,5E3"], [1234.5, 1234, -0.5, 1500]),
        (["1\u00a0234,5", "12 345"], [1234.5, 12345]),
        (["(4.5)", "4.5-", "−4.5", "４２"], [-4.5, -4.5, -4.5, 42]),
        (["$1,200.50", "-$3", "$(4)", "($5)", "0"], [1200.5, -3, -4, -5, 0]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["12 kg", "3.5kg"], [12, 3.5]),
        (["12%", "3.5 %"], [12, 3.5]),
        (["TRUE", "false", "True"], [1, 0, 1]),
        (["9:30", "12:15 AM", "1:00 pm", "41:00:36"], [9.5, 0.25, 13, 41.01]),
        (["1.5D+03", "2.0D-01"], [1500, 0.2]),
        (["1.234", "5.678"], [1.234, 5.678]),
    ],
)
def test_spellings_of_numbers(tmp_path, cells, expected):
    assert values(tmp_path, cells) == expected


@pytest.mark.parametrize(
    ("cells", "separator", "message"),
    [
        (["1", "2", "12.5x"], ",", "line 4, column 'x': '12.5x' is not a number"),
        (["1", "2", "3", *["unknown"] * 9], ",", "'unknown' is not a number.*`missing`"),
        (["1", "inf"], ",", "line 3.*infinite"),
        (["inf", "-inf"], ",", "line 2.*infinite"),
        (["1", "1e999"], ",", "line 3.*infinite"),
        (["1", "2", "10²"], ",", "not a number"),
        (["1", "2", "--3"], ",", "not a number"),
        (["1,234", "5"], ",", "'1,234' could have a decimal mark.*`decimal`"),
        (["1.234", "5"], ";", "'1.234' could have a decimal mark"),
        (["987", "12.500"], "\t", "'12.500' could have a decimal mark"),
        (["1.5", "2.5", "3,5"], ";", "line 4.*decimal points"),
        (["1,5", "2,5", "3.5"], ";", "line 4.*decimal commas"),
        (["5 kg", "6 kg", "500 g"], ",", "'500 g'.*in 'kg'"),
        (["5%", "6%", "0.07"], ",", "'0.07'.*in '%'"),
        (["5", "6", "7 kg"], ",", "have no unit"),
        (["true", "false", "maybe"], ",", "not true or false"),
        (["01/02/2024", "03/04/2024"], ",", "line 2.*`date_order`"),
        (["13/02/2024", "14/02/2024", "02/15/2024"], ",", "line 4.*order dmy"),
        (["2024-02-28", "2023-02-29"], ",", "'2023-02-29' is not a date"),
        (["2024-02-28", "2024-02-27 25:00:00"], ",", "is not a date"),
    ],
)
def test_doubtful_cells_are_errors(tmp_path, cells, separator, message):
    with pytest.raises(TableError, match=message):
        values(tmp_path, cells, separator)


def test_the_decimal_mark_comes_from_the_option_or_from_other_columns(tmp_path):
    assert values(tmp_path, ["1.234"], ";", decimal=",") == [1234]
    assert values(tmp_path, ["1.234"], ";", decimal=".") == [1.234]
    assert arrays(read(tmp_path, "x;y\n1.234;0,5\n"))[0].tolist() == [[1234]]
    assert arrays(read(tmp_path, "x;y\n1.234;0.5\n"))[0].tolist() == [[1.234]]


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y%m%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d/%m/%y",
        "%d.%m.%Y",
        "%d %b %Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%S.%fZ",
        "%Y-%m-%dT%H:%M:%S%z",
        "%m/%d/%Y %I:%M:%S %p",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
def test_dates_agree_with_strptime(tmp_path, form):
    chance = random.Random(0)
    zone = datetime.timezone(-datetime.timedelta(hours=3, minutes=30))
    stamps = [datetime.datetime.fromtimestamp(chance.uniform(0, 2e9), zone) for _ in range(60)]
    cells = [stamp.strftime(form) for stamp in stamps]
    parsed = [datetime.datetime.strptime(cell, form) for cell in cells]
    expected = [s.replace(tzinfo=s.tzinfo or datetime.UTC).timestamp() / 86400 for s in parsed]
    assert values(tmp_path, cells) == pytest.approx(expected, rel=1e-15)


def test_other_forms_of_dates(tmp_path):
    assert values(tmp_path, ["01/02/1970"], date_order="dmy") == [31]
    assert values(tmp_path, ["01/02/1970"], date_order="mdy") == [1]
    assert values(tmp_path, ["70-02-01"], date_order="ymd") == [31]
    assert values(tmp_path, ["01.02.1970", "1970-02", "Feb 1970"]) == [31, 31, 31]
    assert values(tmp_path, ["45306", "45306.5"], name="order date") == [19737, 19737.5]
    assert values(tmp_path, ["45306"], name="updates") == [45306]


@pytest.mark.parametrize(
    "levels",
    [
        ["EU", "NA", "None"],
        ["1.2.10", "1.3.11"],
        ["1 Low", "2 Medium", "3 High"],
        ["1st", "2nd"],
        ["18-25", "26-35"],
        ["3", "A", "B"],
        ["$x_{", "<script>", "=1+1", "[bold]"],
    ],
)
def test_text_becomes_sorted_levels(tmp_path, levels):
    table = read(tmp_path, column_file(levels[::-1]))
    assert table.feature_names == [f"x={level}" for level in levels]
    assert table.rows_dropped == 0


def test_labels_that_programs_respell_are_one_level(tmp_path):
    table = read(
        tmp_path, column_file(["3.0", "03", " TRUE", "true", "a\u00a0 b’s"]), categorical="x"
    )
    assert table.feature_names == ["x=03", "x=3", "x=a b's", "x=true"]


def test_suspicious_columns_get_a_note(tmp_path):
    table = read(
        tmp_path, "id,zip,side,y\n1,01067,Total,1\n2,20095,left,2\n3,20095,Left,3\n4,20095,?,4\n"
    )
    table.statistics()
    notes = "\n".join(table.notes)
    for words in (
        "looks like an id",
        "leading zeros",
        "'Left', 'left' as separate",
        "'Total'",
        "'?'",
    ):
        assert words in notes


def test_unknown_forms_of_numbers_and_dates_get_a_note(tmp_path):
    for cells in (["1k", "2M"], ["15 janv. 2024", "16 janv. 2024"], ["1/2", "3/4"]):
        assert "was read as categories" in read(tmp_path, column_file(cells)).notes[0]


def test_numbers_that_may_be_a_spreadsheets_days_get_a_note(tmp_path):
    assert "spreadsheet's dates" in read(tmp_path, column_file(["45306", "45411"])).notes[0]
    for cells in (["45000", "38500"], ["45306", "61411"], ["45306", "45411.5"]):
        assert read(tmp_path, column_file(cells)).notes == []


def test_a_total_without_a_label_gets_a_note(tmp_path):
    for last, noted in (("6,15", True), ("6,14", False)):
        table = read(tmp_path, f"x,y\n1,4\n2,5\n3,6\n{last}\n")
        table.statistics()
        assert any("sum of the others" in note for note in table.notes) == noted


def test_missing_cells_are_dropped_and_counted(tmp_path):
    content = "c,x,unused,y\nNA,1,,2\nEU,NA,,3\n,2,,\nUS,,,4\nEU,#DIV/0!,,5\nEU,-999.0,,6\n?,3,,7\n"
    table = read(tmp_path, content, drop="unused", missing=["-999", "?"])
    with pytest.warns(UserWarning, match="dropped 6 of 7 rows; missing: 'c' in 2, 'x' in 4"):
        assert (table.n_rows, table.rows_dropped) == (1, 6)
    assert table.missing_counts == {"c": 2, "x": 4, "y": 1}
    assert table.feature_names == ["c=NA", "x"]


def test_numbered_answers_are_levels(tmp_path):
    table = read(tmp_path, column_file(["1. Yes", "2. No", "1. Yes"]))
    assert table.feature_names == ["x=1. Yes", "x=2. No"]


def test_ids_and_free_text_are_not_expanded(tmp_path, monkeypatch):
    content = column_file(f"user{i}" for i in range(50))
    with pytest.raises(TableError, match=r"column 'x' looks like an id.*`drop`"):
        read(tmp_path, content)
    assert len(read(tmp_path, content, categorical="x").feature_names) == 50
    use_small_pieces(monkeypatch, 4096)
    users = ["a"] * 2000 + [f"user{i}" for i in range(3000)]
    with pytest.raises(TableError, match=r"'x' has 3,001 different values in 5,000 rows.*`drop`"):
        read(tmp_path, column_file(users)).statistics()
    assert read(tmp_path, column_file(users[:3200])).statistics().n_features == 1201


class TestSurprisesDeepInAFile:
    @pytest.fixture(autouse=True)
    def small_pieces(self, monkeypatch):
        use_small_pieces(monkeypatch)

    def test_a_decimal_after_integers(self, tmp_path):
        assert values(tmp_path, ["1"] * 500 + ["2.5"])[-1] == 2.5
        assert values(tmp_path, ["1"] * 500 + ["2,5"], ";")[-1] == 2.5
        with pytest.raises(TableError, match=r"line 502.*`decimal`"):
            values(tmp_path, ["1"] * 500 + ["2.500"], ";")

    def test_a_typo(self, tmp_path):
        with pytest.raises(TableError, match=r"table.csv, line 502, column 'x': '12.5x'"):
            values(tmp_path, ["1.5"] * 500 + ["12.5x"] + ["oops"] * 500)

    def test_a_short_row(self, tmp_path):
        with pytest.raises(TableError, match="line 502 has 2 fields"):
            read(tmp_path, "y,x,z\n" + "1,2,\n" * 500 + "1,2\n" + "1,2,3\n" * 99).statistics()

    def test_a_repeated_header_among_text(self, tmp_path):
        table = read(tmp_path, ("c,y\n" + "a,yes\nb,no\n" * 100) * 2)
        assert (table.feature_names, table.n_rows) == (["c=a", "c=b"], 400)

    def test_a_new_level_in_another_encoding(self, tmp_path):
        table = read(tmp_path, column_file(["z"] * 500 + ["é"]).encode("cp1252"))
        assert table.feature_names == ["x=z", "x=é"]

    def test_the_first_value_of_a_column(self, tmp_path):
        content = column_file([""] * 200 + ["a"]).encode()
        for source in (write(tmp_path, content), io.BytesIO(content)):
            table = read_table(source, "y")
            assert (table.statistics().n_samples, table.rows_dropped) == (1, 200)
            assert table.feature_names == ["x=a"]

    def test_the_date_that_settles_the_order(self, tmp_path):
        assert values(tmp_path, ["01/02/1970"] * 100 + ["01/13/1970"]) == [1] * 100 + [12]


def test_choosing_columns(tmp_path):
    content = "T,t,Net  Weight,w,y\n1,2,3,4,5\n"
    assert read(tmp_path, content, columns=["net weight", "t"]).feature_names == ["Net Weight", "t"]
    assert read(tmp_path, content, drop=["T", 3], weights="-2").feature_names == ["t"]
    assert arrays(read(tmp_path, content, ["y", "w"]))[1].tolist() == [[5, 4]]
    assert read(tmp_path, content).column_name("NET WEIGHT") == "Net Weight"
    assert read(tmp_path, "x,x,y\n1,2,3\n", drop=2).n_rows == 1
    with pytest.raises(TableError, match="Did you mean 'Net Weight'"):
        read(tmp_path, content, drop="Net Weigth")
    with pytest.raises(TableError, match="'y' is used twice"):
        read(tmp_path, content, columns=["t", "y"])
    with pytest.raises(TableError, match="line 3, column 'w': the weight -1 is negative"):
        read(tmp_path, content + "1,2,3,-1,5\n", weights="w").statistics()


def test_class_targets(tmp_path):
    table = read(tmp_path, "x,y\n1,yes\n2,no\n3,yes\n")
    assert table.has_class_target
    assert (table.encoding.classes, arrays(table)[1].tolist()) == (["no", "yes"], [1, 0, 1])
    with pytest.raises(TableError, match="holds text"):
        table.statistics()
    assert read(tmp_path, "x,y\n1,4\n2,2.0\n", categorical="y").encoding.classes == ["2", "4"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "bands",
    [["<25", "25-29", "30-35", ">35"], ["<1l", "1-1.5l", ">2l"], ["18-24", "25 - 64", "65+"]],
)
def test_bands_of_numbers_are_plainly_categories(tmp_path, bands):
    table = read(tmp_path, column_file(bands * 3))
    assert (len(table.feature_names), table.notes) == (len(bands), [])
    pb.Statistics().update(pl.DataFrame({"age": bands}), range(len(bands)))
