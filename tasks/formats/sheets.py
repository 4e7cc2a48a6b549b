"""Workbooks. Each sheet is converted to CSV, so that titles, footers and blank rows are handled as in text."""

from contextlib import nullcontext
from functools import partial
from typing import IO

import pyarrow as pa
import pyarrow.csv as arrow_csv

from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.formats.delimited import read_text_table
from proxygap.tasks.formats.dialect import HeaderScorer
from proxygap.tasks.formats.table import Opener, Table

MAX_NOTE_ROWS = 20  # a sheet with no header and more rows than this may be data


def read_sheet_table(name: str, opener: Opener, score_header: HeaderScorer, sheet_name: str | None) -> Table:
    """Read the sheet `sheet_name`, or else the only data sheet. Raise InputError if there are several."""
    import fastexcel

    tables, shapes = {}, {}
    try:
        with opener() as stream:
            workbook = fastexcel.read_excel(stream.read())
        if sheet_name is not None and sheet_name not in workbook.sheet_names:
            raise InputError(
                f"{name} has no sheet {sheet_name!r}. It has {format_values(workbook.sheet_names)}."
            )
        for sheet in [sheet_name] if sheet_name else workbook.sheet_names:
            cells = workbook.load_sheet(sheet, header_row=None, dtypes="string").to_arrow()
            if cells.num_rows:
                text = pa.BufferOutputStream()
                arrow_csv.write_csv(cells, text, arrow_csv.WriteOptions(include_header=False))
                tables[sheet] = read_text_table(name, partial(_open_buffer, text.getvalue()), score_header)
                shapes[sheet] = cells.shape
    except fastexcel.FastExcelError:
        raise InputError(f"{name} is a damaged or password-protected workbook. Save it again.") from None
    if not tables:
        raise InputError(f"{name} is empty.")
    header_scores = {sheet: score_header(table.header) for sheet, table in tables.items()}
    best_sheet = max(header_scores, key=header_scores.__getitem__)
    # A long export may continue in another sheet, with no header.
    data_sheets = [
        sheet
        for sheet, (row_count, width) in shapes.items()
        if header_scores[sheet] >= 2 or (width == shapes[best_sheet][1] and row_count > MAX_NOTE_ROWS)
    ]
    if len(data_sheets) > 1:
        raise InputError(
            f"{name} has data on the sheets {format_values(data_sheets)}. Choose one with --sheet, or join them."
        )
    return tables[best_sheet]


def _open_buffer(buffer: pa.Buffer) -> nullcontext[IO[bytes]]:
    return nullcontext(pa.BufferReader(buffer))
