"""The table reader behind every command.

streams, charsets         bytes: decompressed, and in UTF-8
opening                   paths and pipes -> a TableFile
folders                   a folder's files, and the columns that its names hold
layout, records           where the table is in a text, and its cutting into chunks
delimited, frames, ...    a TableFile's pieces -> columns of cells
matching, profiling       which columns, of what kind
spelling                  how one file spells them
cells, numbers, dates     cells -> floats or category codes
blocks, passes, table     parsed pieces -> batches and statistics
encoding, applying        what a model keeps, and its use on new files
"""

from pacbayes._files.encoding import Encoding, join_statistics
from pacbayes._files.errors import TableError, TableWarning
from pacbayes._files.table import Table, read_table

__all__ = [
    "Encoding",
    "Table",
    "TableError",
    "TableWarning",
    "join_statistics",
    "read_table",
]
