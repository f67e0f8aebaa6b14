"""From bytes to typed columns. Only the modules that parse load polars.

streams, charsets         bytes: decompressed, and in UTF-8
opening                   paths and pipes -> a TableFile
folders                   a folder's files, and the columns that its names hold
layout, records           where the table is in a text, and its cutting into chunks
delimited, frames, ...    a TableFile's pieces -> columns of cells
schema, matching          which columns; `profiling` finds their kinds
spelling                  how one file spells them
cells, numbers, dates     cells -> floats or category codes
parsing, reading          a piece -> typed rows; all the pieces of all the files
spill                     passes over those pieces, and the rows that are kept between them
"""
