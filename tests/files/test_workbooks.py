"""Workbooks with merged cells, stray cells and damage."""

import io
import zipfile

import openpyxl
import pytest

from pacbayes._data.errors import TableError
from pacbayes._tables.table import read_table
from support.tables import arrays

pytestmark = pytest.mark.filterwarnings("ignore::pacbayes._data.errors.TableWarning")
ROWS = [["x", "y"], [1, 2], [2, 4.5], [3, 6]]


def workbook(rows, merged=(), stray=None, other=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    if stray:
        book.active[stray] = "oops"
    if other:
        sheet = book.create_sheet("Other")
        for row in other:
            sheet.append(row)
    book.save(content := io.BytesIO())
    return io.BytesIO(content.getvalue())


def test_a_merged_cell_holds_for_its_range_but_a_title_stays_a_title():
    rows = [
        [],
        [None, "Sales"],
        [None, "region", "a", "b", "y"],
        [None, "North", 1, 2, 10],
        [None, None, 3, None, 11],
        [None, "South", 4, None, 12],
        [None, None, None, None, 13],
    ]
    table = read_table(workbook(rows, ["B2:E2", "B4:B5", "C5:D5", "B6:B7", "C6:D7"]), "y")
    assert table.feature_names == ["region=North", "region=South", "a", "b"]
    assert arrays(table)[0].tolist() == [[1, 0, 1, 2], [1, 0, 3, 3], [0, 1, 4, 4], [0, 1, 4, 4]]


def test_merging_for_layout_repeats_no_row_and_no_column():
    rows = [["x", None, "y"], [], [1, None, 2], [], [3, None, 4], []]
    merged = ["A1:B2", "C1:C2", "A3:B4", "C3:C4", "A5:B6", "C5:C6", "F1:G9"]
    X, y = arrays(read_table(workbook(rows, merged), "y"))
    assert (X.tolist(), y.tolist()) == ([[1], [3]], [2, 4])


@pytest.mark.parametrize("stray", ["Z1048576", "XFD1048576", "XFD500"])
def test_a_far_stray_cell_is_named(stray):
    for other in (None, [["notes"]]):
        with pytest.raises(TableError, match=f"sheet 'Sheet' has a stray cell at {stray},"):
            read_table(workbook(ROWS, stray=stray, other=other), "y")
    assert read_table(workbook([["notes"]], stray=stray, other=ROWS), "y").n_rows == 3


@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_a_flipped_bit_is_harmless_or_named(tmp_path, compression):
    path = tmp_path / "a.xlsx"
    with zipfile.ZipFile(workbook(ROWS)) as old, zipfile.ZipFile(path, "w", compression) as new:
        for name in old.namelist():
            if "theme" not in name:
                new.writestr(name, old.read(name))
    content = path.read_bytes()
    digit = content.find(b"4.5")
    messages = []
    for place in [max(digit, 4), *range(4, len(content), 13)]:
        flipped = bytearray(content)
        flipped[place] ^= 1 << (0 if place == digit else place % 8)
        path.write_bytes(flipped)
        try:
            assert arrays(read_table(path, "y"))[1].tolist() == [2, 4.5, 6]
        except TableError as error:
            messages.append(str(error))
    assert messages
    assert all("a.xlsx" in message for message in messages)
