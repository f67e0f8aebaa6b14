"""Cells and lines that could be read in two ways: durations, codes, suffixes and comments."""

import shlex

import pytest

from pacbayes._data.errors import TableError, TableWarning
from pacbayes._tables.table import read_table
from support.commands import error_of, run
from support.tables import arrays, read, use_small_pieces, write

pytestmark = pytest.mark.filterwarnings("ignore::pacbayes._data.errors.TableWarning")


def column(folder, *cells, **options):
    return read(folder, "x,y\n" + "".join(f'"{cell}",1\n' for cell in cells), **options)


def values(table):
    return arrays(table)[0][:, 0].tolist()


def notes(table):
    table.statistics()
    return "\n".join(table.notes)


@pytest.mark.parametrize(
    "cells",
    [["48:30", "1:02:00"], ["01:02:00", "12:30"], ["48:30"] * 500 + ["1:02:00"]],
    ids=["short first", "long first", "deep"],
)
def test_durations_of_two_forms_are_refused(tmp_path, monkeypatch, cells):
    use_small_pieces(monkeypatch)
    with pytest.raises(TableError, match=f"line {len(cells) + 1}.*hours and minutes or minutes"):
        column(tmp_path, *cells).statistics()


def test_new_durations_must_have_the_form_of_the_old(tmp_path):
    long = column(tmp_path, "1:02:00", "0:55:00").encoding
    short = column(tmp_path, "48:30").encoding
    with pytest.raises(TableError, match="ambiguous"):
        long.transform(tmp_path / "table.csv")
    with pytest.raises(TableError, match="hours or minutes"):
        long.join(short)


def test_times_of_day_may_omit_seconds(tmp_path):
    table = column(tmp_path, "09:30", "14:00:36")
    assert values(table) == [9.5, 14.01]
    assert "read as hours and minutes" in notes(table)


@pytest.mark.parametrize("options", [{"categorical": "x"}, {}])
def test_codes_keep_their_final_zeros(tmp_path, options):
    others = ["VA", "VB", "VC", "VD"]
    encoding = column(tmp_path, "250", "250.0", "250.00", *others, **options).encoding
    assert encoding.features[0].levels == ("250", "250.0", "250.00", *others)
    assert encoding.transform(write(tmp_path, "x\n250.00\n")).argmax() == 2


def test_codes_that_meet_late_stay_apart_or_get_a_note(tmp_path, monkeypatch):
    use_small_pieces(monkeypatch)
    table = column(tmp_path, *["250.0"] * 100, "250", categorical="x")
    assert table.feature_names == ["x=250", "x=250.0"]
    kept = table.encoding
    table = column(tmp_path, *["250"] * 100, "250.0", "250", categorical="x")
    assert "'250', '250.0' as one level" in notes(table)
    with pytest.raises(TableError, match="Fit the files together"):
        kept.join(table.encoding)


def test_a_file_of_floats_and_a_file_of_integers_share_their_levels(tmp_path):
    paths = [write(tmp_path, f"x,y\n{cell},1\n", cell) for cell in ("3.0", "3")]
    assert read_table(paths, "y", categorical="x").feature_names == ["x=3"]


@pytest.mark.parametrize("cells", [["01", "02", "11"], ["10115"] * 2500 + ["01067"]], ids=range(2))
def test_leading_zeros_get_a_note(tmp_path, cells):
    assert "leading zeros" in notes(column(tmp_path, *cells))


def test_suffixes_multiply_money(tmp_path):
    table = column(tmp_path, "$500K", "$1.2M", "-$3bn", "$750", "($2k)")
    assert values(table) == [500e3, 1.2e6, -3e9, 750, -2e3]
    assert values(column(tmp_path, "1,5M €", "20k€")) == [1.5e6, 20e3]
    assert values(column(tmp_path, "5MB", "7MB")) == [5, 7]


def test_other_suffixes_are_named(tmp_path):
    assert "the suffix of '1.2M'" in notes(column(tmp_path, "500K", "1.2M"))
    with pytest.raises(TableError, match="suffix such as K or M"):
        column(tmp_path, *(f"{i}K" for i in range(30)))


@pytest.mark.parametrize("rows", ["1,2,ok\n2,4\n3,5\n4,8,late\n", "1,2\n2,4\n3,5\n4,8,late\n"])
def test_short_rows_may_lack_unused_cells(tmp_path, rows):
    table = read(tmp_path, "x,y,remark\n" + rows, drop="remark")
    assert values(table) == [1, 2, 3, 4]
    assert table.encoding.transform(tmp_path / "table.csv").ravel().tolist() == [1, 2, 3, 4]
    assert "end early" in notes(table)
    with pytest.raises(TableError, match="has 2 fields where the table has 3"):
        read(tmp_path, "x,y,remark\n" + rows).statistics()


@pytest.mark.parametrize("comment", ["#2,4", "# 2,4", "#2,4,an outlier"])
def test_a_commented_row_is_skipped_with_a_note(tmp_path, comment):
    table = read(tmp_path, f"x,y\n1,2\n{comment}\n3,6\n#N/A,7\n4,8\n")
    assert (values(table), table.rows_dropped) == ([1, 3, 4], 1)
    assert "skipped line 3, a comment with the shape of a row" in notes(table)
    with pytest.warns(TableWarning, match="line 3, a comment"):
        table.encoding.transform(write(tmp_path, f"x,y\n1,2\n{comment}\n3,6\n"))


def test_other_rows_with_a_hash_sign_get_a_note(tmp_path):
    assert "skipped line 1, a comment" in notes(read(tmp_path, "# 1,2\n3,4\n5,6\n7,9\n", -1))
    assert "were read as rows" in notes(read(tmp_path, "c,y\na,1\n#a,2\nb,3\n"))
    assert not notes(read(tmp_path, "x,y\n1,2\n# checked\n3,4\n"))


def test_all_ids_are_named_with_the_option_to_paste(tmp_path):
    rows = "".join(f"A{i}x,u{i}@a.org,T-{i}b,{i},{i % 7},{i % 5}\n" for i in range(30))
    path = write(tmp_path, 'order,e mail,"a,b",n,x,y\n' + rows)
    message = error_of("fit", path, "-t", "y", "--drop", "n")
    assert all(name in message for name in ("'order'", "'e mail'", "'a,b'"))
    pasted = shlex.split(message[message.index("--drop") :])
    assert pasted == ["--drop", "order,e mail,3,n"]
    run("fit", path, "-t", "y", *pasted)
