"""Every way of saving one table gives the same rows, or an error that names the cause."""

import bz2
import csv
import datetime
import gzip
import io
import lzma
import os
import random
import threading
import unicodedata
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from pacbayes._data.errors import TableError, TableWarning
from pacbayes._tables.table import read_table
from support.tables import CLEAN, arrays, assert_clean, read, use_small_pieces, write

pytestmark = pytest.mark.filterwarnings("ignore::pacbayes._data.errors.TableWarning")

HEADER, *ROWS = CLEAN.splitlines()
SEMICOLONS = CLEAN.replace(",", ";")


def lines(*parts):
    return "\n".join(parts) + "\n"


def zipped(**members):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return content.getvalue()


SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "ctrl-z": CLEAN + "\x1a",
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "utf-32": CLEAN.encode("utf-32"),
    "windows-1252": CLEAN.encode("cp1252"),
    "split accent": CLEAN.replace("ö", unicodedata.normalize("NFD", "ö"), 1),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "zip": zipped(table=CLEAN),
    "semicolons": SEMICOLONS,
    "decimal commas": SEMICOLONS.replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": "  " + CLEAN.replace("South East", '"South East"').replace(",", " \t "),
    "declared separator": "sep=;\n" + SEMICOLONS,
    "spaces": CLEAN.replace(",", " , "),
    "all quoted": lines(*('"' + line.replace(",", '","') + '"' for line in CLEAN.splitlines())),
    "space before quotes": CLEAN.replace(",South East", ', "South East"'),
    "names in capitals": lines(HEADER.upper().replace(",", " ,"), *ROWS),
    "title": "Sales, by region\n\n" + CLEAN,
    "padded title": "Sales,,,,\nExported,2024-05-01,,,\n,,,,\n" + CLEAN,
    "group names": "When and where,,What,,\n" + CLEAN,
    "comments": lines("# exported", HEADER, ROWS[0], "# checked, twice", *ROWS[1:]),
    "commented header": "# " + CLEAN,
    "ruled": lines(HEADER.replace(",", " | "), "---+---+---+---+---", *ROWS).replace(",", "|"),
    "markdown": lines(*(f"|{line}|" for line in (HEADER, "---," * 4 + "--:", *ROWS))).replace(
        ",", "|"
    ),
    "code fence": "```csv\n" + CLEAN + "```\n",
    "empty rows": lines("", HEADER, "", ROWS[0], ",,,,", "   ", *ROWS[1:], "", ",,,,"),
    "separator ends rows": CLEAN.replace("\n", ",\n"),
    "separator ends data": lines(HEADER, *(row + "," for row in ROWS)),
    "separator ends header": lines(HEADER + ",", *ROWS),
    "header repeated": lines(HEADER, *ROWS[:2], "\ufeff" + HEADER, *ROWS[2:]),
    "totals": CLEAN + ",Total,1335.625,,599500.75\n",
    "pandas index": lines("," + HEADER, *(f"{i},{row}" for i, row in enumerate(ROWS))),
    "R row names": lines(HEADER, *(f'"{i}",{row}' for i, row in enumerate(ROWS))),
    "empty column": lines("note," + HEADER, *("," + row for row in ROWS)),
}


@pytest.mark.parametrize("variant", SAME)
def test_variants_give_the_clean_rows(tmp_path, variant):
    assert_clean(read(tmp_path, SAME[variant], -1))


@pytest.mark.parametrize("variant", ["names in capitals", "padded title", "commented header"])
def test_a_name_leads_to_the_header(tmp_path, variant):
    assert_clean(read(tmp_path, SAME[variant], "price"))


@pytest.mark.parametrize(
    ("variant", "note"),
    [
        ("windows-1252", "read as Windows-1252"),
        ("title", "skipped line 1"),
        ("totals", "line 6, a row of totals"),
        ("header repeated", "repeat the header"),
        ("pandas index", "column 1 has no name"),
        ("empty column", "'note' has no values"),
    ],
)
def test_guesses_are_reported(tmp_path, variant, note):
    table = read(tmp_path, SAME[variant], "price")
    with pytest.warns(TableWarning, match=note):
        table.statistics()
    assert any(note in text for text in table.notes)


REFUSED = {
    "": "is empty",
    "x,y\n": "no rows of data",
    "x,y\n1,2\n3\n4,5\n": "line 3 has 1 field where the table has 2",
    "x,z,y\n1,2,3\n4,5,6\n7,8": "line 4 has 2 fields",
    "x,y\n1,2\n3,4,5\n6,7\n": "line 3 has 3 fields.*decimal comma",
    "x,y\n1,5,2\n3,5,4\n6,5,7\n": "line 2 has 3 fields",
    "x,y,\n1,2,\n3,5,4,\n6,7,\n": "line 3 has 4 fields",
    'x,y\n1,2\n"3,4\n5,6\n': "line 3: a quote opens here",
    "x,y\nm,kg\n1,2\n3,4\n": "line 2, column 'x'.*row of units.*skip_lines",
    "x,y\n1,2\n3,4\nSource: us,\n": "line 4.*footer",
    "x,x,y\n1,2,3\n": "columns 1 and 2 are both called 'x'",
    "x,why\n1,2\n": "no column 'y'.*Its columns are 'x', 'why'",
    "1,2\n3,4\n": "no column 'y'.*by position",
    "1,2,3\nx,z,y\n4,5,6\n": "line 1 .* does not fit the table",
    "x,y\n,1\n2,\n": "no complete row",
    "<!DOCTYPE html><p>Not found</p>": "looks like HTML",
    '{"x": 1, "y": 2}\n': "JSON",
    bytes(range(256)) * 4: "is not text",
    gzip.compress(b"x,y\n1,2\n" * 99)[:-9]: "damaged or cut short",
    b"PAR1\x15 and no more": "damaged or cut short",
    zipped(a="x,y\n", b="x,y\n"): "must hold one file",
    b"\xd0\xcf\x11\xe0 no workbook": "not a workbook",
}


@pytest.mark.parametrize("content", REFUSED, ids=list(REFUSED.values()))
def test_bad_files_name_the_cause(tmp_path, content):
    with pytest.raises(TableError, match=REFUSED[content]):
        read(tmp_path, content).statistics()


def test_options_settle_what_is_not_evident(tmp_path):
    units = lines(HEADER, "day,-,m2,-,EUR", *ROWS, "Source: us")
    assert_clean(read(tmp_path, units, "price", skip_lines=[2, 7]))
    assert_clean(read(tmp_path, CLEAN.replace(",", "^"), "price", separator="^"))
    cyrillic = "город,y\nОмск,1\n".encode("cp1251")
    assert read(tmp_path, cyrillic, text_encoding="cp1251").feature_names == ["город=Омск"]
    with pytest.raises(TableError, match="line 1 is not utf-8"):
        read(tmp_path, cyrillic, text_encoding="utf-8")
    with pytest.raises(TableError, match="names or data") as caught:
        read(tmp_path, "id,2021,2022,2023\n1,2,3,4\n5,6,7,8\n", -1)
    assert "--header" in caught.value.for_command_line()
    table = read(tmp_path, "id,2021,2022,2023\n1,2,3,4\n5,6,7,8\n", -1, header=True)
    assert table.feature_names == ["id", "2021", "2022"]


@pytest.mark.parametrize(
    "option",
    [
        {"separator": "::"},
        {"decimal": ";"},
        {"header": "yes"},
        {"skip_lines": 2},
        {"skip_lines": [0]},
        {"text_encoding": "zip"},
        {"date_order": "day"},
    ],
)
def test_bad_options_are_named(tmp_path, option):
    with pytest.raises(TableError, match=f"`{next(iter(option))}`"):
        read(tmp_path, CLEAN, "price", **option)


@pytest.mark.parametrize(
    "content",
    [
        "1.5,2,3\n4,5.5,6\n",
        " 1.5  2\t3 \n 4  5.5\t6 \n\n",
        "1,5;2;3\n4;5,5;6\n",
        "1,5 2 3\n4 5,5 6\n",
        "# made by a program\n1.5e0 2 3\n4 5.5 6\n",
    ],
)
def test_no_header(tmp_path, content):
    table = read(tmp_path, content, -1)
    X, y = arrays(table)
    assert table.feature_names == ["column_1", "column_2"]
    assert (X.tolist(), y.tolist()) == ([[1.5, 2], [4, 5.5]], [3, 6])


def test_text_alone_shows_whether_it_has_a_header(tmp_path):
    rows = "a,p,yes\nb,p,no\na,q,no\n"
    assert read(tmp_path, rows, -1).n_rows == 3
    assert read(tmp_path, "f,g,h\n" + rows + "f,g,h\n", -1).n_rows == 3


@pytest.mark.parametrize("target", ["y", -1])
def test_a_hash_sign_need_not_start_a_comment(tmp_path, target):
    table = read(tmp_path, "#,x,y\n#a,1,2\n#b,3,4\nc,5,6\n", target)
    assert table.feature_names == ["#=#a", "#=#b", "#=c", "x"]
    assert read(tmp_path, "# x y\n1 2\n3 4\n", target).feature_names == ["x"]


def test_quotes_within_cells_are_text(tmp_path):
    assert read(tmp_path, 'c,y\n5" disk,1\n3" disk,2\n8",\n').feature_names == [
        'c=3" disk',
        'c=5" disk',
    ]


def test_text_that_the_engine_would_take_for_zlib(tmp_path):
    assert read(tmp_path, "c,y\nx^2,1\nx^3,2\n").n_rows == 2


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(TableError, match=r"line 2 is longer than the limit of 16 MB"):
        read(tmp_path, "x,y\n" + "1" * (17 << 20))
    with pytest.raises(TableError, match="100,001 columns; the limit is 100,000"):
        read(tmp_path, "y" + ",x" * 100_000)
    with pytest.raises(TableError, match="9,000 features; the limit is 8,191"):
        read(tmp_path, "y," + ",".join(f"x{i}" for i in range(9000)) + "\n1" + ",1" * 9000)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def typed_frame():
    return pl.read_csv(CLEAN.encode(), try_parse_dates=True)


def test_workbooks(tmp_path):
    frame = typed_frame()
    rows = [["Sales"], [], [None, *frame.columns], *([None, *row] for row in frame.rows())]
    path = workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], Empty=[], Data=rows)
    assert_clean(read_table(path, "price"))
    assert_clean(read_table(io.BytesIO(path.read_bytes()), "price"))
    path = workbook(tmp_path / "b.xlsx", Old=rows[:-1], New=rows)
    with pytest.raises(TableError, match=r"several sheets: 'Old', 'New'.*`sheet`"):
        read_table(path, "price")
    with pytest.raises(TableError, match="no `sheet` 'Newer'"):
        read_table(path, "price", sheet="Newer")
    assert_clean(read_table(path, "price", sheet="new"))
    assert_clean(read_table(path, "price", sheet=2))


def test_workbook_cells_keep_their_digits_and_rows(tmp_path):
    hours = datetime.timedelta(hours=30, minutes=15)
    rows = [["x", "t", "y"], [1.234, hours, 1 / 3], [1e-20, datetime.time(6), 2]]
    X, y = arrays(read_table(workbook(tmp_path / "a.xlsx", A=rows), "y"))
    assert (X.tolist(), y.tolist()) == ([[1.234, 30.25], [1e-20, 6]], [1 / 3, 2])
    path = workbook(tmp_path / "b.xlsx", A=[[], *rows, ["1.5x", hours, 3]])
    with pytest.raises(TableError, match="row 5, column 'x'"):
        read_table(path, "y").statistics()


def test_parquet_and_frames(tmp_path, monkeypatch):
    use_small_pieces(monkeypatch, 10)
    frame = typed_frame()
    path = tmp_path / "odd [name].data"
    frame.write_parquet(path)
    in_pandas = pd.read_csv(io.StringIO(CLEAN), keep_default_na=False, parse_dates=["date"])
    as_text = pl.read_csv(CLEAN.encode(), infer_schema=False)
    for source in (path, io.BytesIO(path.read_bytes()), frame, as_text, in_pandas):
        assert_clean(read_table(source, "price"))
    with pytest.raises(TableError, match="row 4, column 'price': 'inf' is infinite"):
        read_table(
            frame.with_columns(price=pl.Series([1, 2, 3, np.inf], strict=False)), -1
        ).statistics()
    with pytest.raises(TableError, match=r"column 'tags'.*List.*`drop`"):
        read_table(frame.with_columns(tags=[1, 2]), "price")


def test_pandas_types_and_gaps():
    frame = pd.DataFrame(
        {
            "code": pd.Categorical([7, 8, None, 7]),
            "count": pd.array([1, 2, 3, None], dtype="Int64"),
            "when": pd.to_datetime(["1970-01-02 02:00+02:00"] * 4),
            "y": [1.0, 2.0, 3.0, 4.0],
        }
    )
    table = read_table(frame, "y")
    assert table.feature_names == ["code=7", "code=8", "count", "when"]
    assert arrays(table)[0].tolist() == [[1, 0, 1, 1], [0, 1, 2, 1]]
    assert table.missing_counts == {"code": 1, "count": 1}


def test_several_files_are_matched_by_name_each_in_its_own_format(tmp_path):
    write(tmp_path, lines(HEADER, *ROWS[:2]), "part1.csv")
    reversed_rows = (";".join(line.split(",")[::-1]) for line in (HEADER.title(), *ROWS[2:]))
    write(
        tmp_path, gzip.compress(lines(*reversed_rows).replace(".125", ",1250").encode()), "part2.gz"
    )
    write(tmp_path, lines(HEADER), "part3.csv")
    assert_clean(read_table(tmp_path / "part*", "price"))
    write(tmp_path, "date,price\n2024-01-01,3\n", "part4.csv")
    with pytest.raises(TableError, match=r"part4.csv has no columns 'region', 'size', 'new'"):
        read_table(tmp_path / "part*", "price").statistics()
    with pytest.raises(TableError, match="given twice"):
        read_table([tmp_path / "part*", tmp_path / "part1.csv"], "price")
    with pytest.raises(FileNotFoundError, match="no file matches"):
        read_table(tmp_path / "other*", "price")
    with pytest.raises(TableError, match="is a folder"):
        read_table(tmp_path, "price")


def test_pipes(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(SAME["gzip"])))
    assert_clean(read_table("-", "price"))
    os.mkfifo(tmp_path / "pipe")
    writer = threading.Thread(target=write, args=(tmp_path, CLEAN, "pipe"), daemon=True)
    writer.start()
    assert_clean(read_table(tmp_path / "pipe", "price"))


@pytest.mark.parametrize("seed", range(6))
def test_any_cutting_of_awkward_text_agrees_with_the_csv_module(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    use_small_pieces(monkeypatch, chance.randrange(40, 400))
    separator, line_end = chance.choice(",;\t"), chance.choice(["\n", "\r\n", "\r"])
    labels = ["plain", "a,b;c", 'say "hi"', "two\nlines", "ünï", '5" disk', "#1", "x\n\n1,2"]
    labels = chance.sample(labels, 4)
    rows = [[chance.choice(labels), chance.random(), i] for i in range(60)]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows([["c", "x", "y"], *rows])
    content = text.getvalue().replace('"5"" disk"', '5" disk').replace("\n", line_end)
    table = read(tmp_path, content.encode(chance.choice(["utf-8", "utf-16", "cp1252"])))
    X, y = arrays(table)
    assert [sorted(labels)[i] for i in X[:, :-1].argmax(axis=1)] == [row[0] for row in rows]
    assert table.feature_names == [f"c={label}" for label in sorted(labels)] + ["x"]
    assert np.column_stack([X[:, -1], y]).tolist() == [row[1:] for row in rows]
    line = text.getvalue().count("\n") + 1
    with pytest.raises(TableError, match=f"line {line}, column 'x'"):
        read(tmp_path, content + separator.join(["plain", "oops", "1"])).statistics()


def test_damaged_files_give_only_clean_errors(tmp_path):
    chance = random.Random(0)
    outcomes = set()
    for _ in range(30):
        content = bytearray(CLEAN.encode())
        for _ in range(chance.randrange(1, 5)):
            start = chance.randrange(len(content))
            junk = chance.choices(b'",;\n\r\t #.-e0\x00\xff', k=chance.randrange(3))
            content[start : start + chance.randrange(4)] = junk
        try:
            outcomes.add(np.isfinite(arrays(read(tmp_path, bytes(content), -1))[0]).all())
        except TableError:
            outcomes.add("refused")
    assert outcomes == {True, "refused"}


@pytest.mark.parametrize("name", ["boston", "concrete", "energy", "power", "wine", "yacht"])
def test_public_whitespace_files(shared, name):
    path = shared / "data" / "regression" / f"{name}.txt"
    assert np.array_equal(np.column_stack(arrays(read_table(path, -1))), np.loadtxt(path))


@pytest.mark.parametrize(
    ("name", "target", "n_rows"),
    [("breast-cancer", -1, 699), ("kr-vs-kp", -1, 3196), ("mushroom", 1, 8124)],
)
def test_public_files_without_a_header(shared, name, target, n_rows):
    table = read_table(shared / "data" / "classification" / f"{name}.csv", target, missing="?")
    assert table.n_rows + table.rows_dropped == n_rows
