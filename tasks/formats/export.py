"""Write rows to a file, in the format of its extension."""

import gzip
import io
import traceback
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.common.parallel import map_ordered
from proxygap.tasks.common.paths import validate_overwrite
from proxygap.tasks.common.temporary_files import write_file_atomically
from proxygap.tasks.domain.roles import PROBABILITY_ROLES
from proxygap.tasks.formats.parsing import cast_to_text

DELIMITERS = {".csv": ",", ".tsv": "\t", ".txt": "|", ".psv": "|"}
WORKBOOK_CREATION_DATE = datetime(2000, 1, 1)  # fixed, so that a rerun gives the same bytes
MAX_SHEET_ROWS = 1_048_576
MAX_SHEET_COLUMNS = 16_384
MAX_CELL_CHARACTERS = 32_767  # in UTF-16 code units
WIDE_COLUMN_WIDTH, NOTES_WIDTH = 19, 120  # in characters


def validate_output_file(output_path: Path, *, overwrite: bool) -> None:
    """Raise InputError if `output_path` has an unsupported extension, or exists and may not be overwritten."""
    if _get_format_extension(output_path) not in (*DELIMITERS, ".parquet", ".xlsx"):
        raise InputError(
            f"Cannot tell the format of {output_path.name}. End it in .csv, .csv.gz, .tsv, .parquet or .xlsx."
        )
    validate_overwrite(output_path, overwrite=overwrite)


def _get_format_extension(output_path: Path) -> str:
    inner = Path(output_path.stem).suffix.lower()
    return (
        inner if output_path.suffix.lower() == ".gz" and inner in DELIMITERS else output_path.suffix.lower()
    )


def write_rows(
    chunks: Iterable[pa.Table],
    output_path: Path,
    *,
    unquoted: bool = False,
    is_private: bool = False,
    notes: Sequence[str] = (),
) -> None:
    """Write one or more `chunks` atomically, in the format of the extension of `output_path`.

    `unquoted` omits quotes and formula escaping, as in HMDA's files. Use it only for generated values.
    `is_private` gives the file mode 0600. `notes` are paragraphs for a workbook's second sheet.
    """
    remaining = iter(chunks)
    first_table = next(remaining)
    tables = chain([first_table], remaining)
    with (
        write_file_atomically(output_path, is_private=is_private) as temporary_path,
        temporary_path.open("wb") as file,
    ):
        if _get_format_extension(output_path) == ".parquet":
            # Probabilities seldom repeat, so a dictionary of them only costs time.
            dictionary_columns = [
                field.name for field in first_table.schema if field.name not in PROBABILITY_ROLES
            ]
            with pq.ParquetWriter(file, first_table.schema, use_dictionary=dictionary_columns) as writer:
                for table in tables:
                    writer.write_table(table)
        elif _get_format_extension(output_path) == ".xlsx":
            _write_sheet(map(_convert_to_scalar_columns, tables), first_table.column_names, file, notes)
        else:
            is_gzip = output_path.suffix.lower() == ".gz"
            file.writelines(
                _encode_delimited(
                    tables, DELIMITERS[_get_format_extension(output_path)], unquoted=unquoted, is_gzip=is_gzip
                )
            )


def _encode_delimited(
    tables: Iterable[pa.Table], delimiter: str, *, unquoted: bool, is_gzip: bool
) -> Iterator[Any]:
    def encode_table(indexed_table: tuple[int, pa.Table]) -> Any:
        table_index, table = indexed_table
        quoting = "none" if unquoted else "needed"
        options = arrow_csv.WriteOptions(
            include_header=table_index == 0,
            delimiter=delimiter,
            quoting_style=quoting,
            quoting_header=quoting,
        )
        sink = pa.BufferOutputStream()
        arrow_csv.write_csv(
            table if unquoted else _escape_formulas(_convert_to_scalar_columns(table)), sink, options
        )
        return gzip.compress(sink.getvalue(), 1, mtime=0) if is_gzip else sink.getvalue()

    return map_ordered(encode_table, enumerate(tables))


def _convert_to_scalar_columns(table: pa.Table) -> pa.Table:
    """Convert every column to numbers, dates or strings, the only types that CSV and xlsx can store."""

    def convert_column(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
        value_type = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        if pa.types.is_primitive(value_type) or pa.types.is_decimal(value_type):
            return column
        with suppress(InputError):
            if not pa.types.is_nested(value_type):
                return cast_to_text(column)
        raise InputError(
            f"The column {name!r} holds lists, records or bytes that are not text. Write .parquet instead."
        )

    return pa.table(list(map(convert_column, table.column_names, table.columns)), names=table.column_names)


def _escape_formulas(table: pa.Table) -> pa.Table:
    """Prefix an apostrophe to text that a spreadsheet would evaluate as a formula, except signed numbers."""

    def escape_column(column: Any) -> Any:
        if column.type != pa.string():
            return column
        is_formula = pc.match_substring_regex(column, r"^\s*([=@]|[-+].*[^-\d.,eE%\s])|^[\t\r]")
        return pc.if_else(is_formula, pc.binary_join_element_wise("'", column, ""), column)

    names = escape_column(pa.array(table.column_names, pa.string())).to_pylist()
    return pa.table([escape_column(column) for column in table.columns], names=names)


@contextmanager
def open_workbook(file: IO[bytes], temporary_directory: Path, title: str = "") -> Iterator[Any]:
    """A workbook in which text stays text, written to `file` on success. A failed write raises OSError."""
    import xlsxwriter

    options = {
        "constant_memory": True,
        "tmpdir": str(temporary_directory),
        "use_zip64": True,  # takes effect only for a sheet of over 2 GiB of XML
        "strings_to_formulas": False,
        "strings_to_urls": False,
        "nan_inf_to_errors": True,
        "default_date_format": "yyyy-mm-dd",
        "remove_timezone": True,
    }
    # After an error XlsxWriter leaves its ZipFile open. On a full disk, its finalizer would print a traceback.
    archive = io.BytesIO()
    workbook = xlsxwriter.Workbook(archive, options)
    workbook.set_properties({"title": title, "created": WORKBOOK_CREATION_DATE})
    try:
        yield workbook
        workbook.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        os_error = error.args[0]
        traceback.clear_frames(os_error.__traceback__)  # finalizes the ZipFile while `archive` is open
        raise os_error from None
    finally:
        for sheet in workbook.worksheets():
            for handle in (sheet.fh, sheet.row_data_fh):
                with suppress(OSError):
                    handle.close()
    file.write(archive.getbuffer())


def add_worksheet(workbook: Any, name: str) -> Any:
    """Add a sheet to `workbook` in which every string is written as text, never as a formula."""
    sheet = workbook.add_worksheet(name)
    # Whatever its options, XlsxWriter takes "{=...}" for an array formula.
    sheet.add_write_handler(
        str, lambda sheet, row, column, text, style=None: sheet.write_string(row, column, text, style)
    )
    return sheet


def _write_sheet(
    tables: Iterable[pa.Table], header: list[str], file: IO[bytes], notes: Sequence[str]
) -> None:
    alternative = "Write .csv or .parquet instead."
    if len(header) > MAX_SHEET_COLUMNS:
        raise InputError(f"A sheet holds only {MAX_SHEET_COLUMNS:,} columns. {alternative}")
    with open_workbook(file, Path(file.name).parent) as workbook:
        sheet = add_worksheet(workbook, "rows")
        sheet.freeze_panes(1, 0)
        if notes:
            sheet.set_column(0, len(header) - 1, WIDE_COLUMN_WIDTH)
            notes_sheet = add_worksheet(workbook, "summary")
            notes_sheet.set_column(
                0, 0, NOTES_WIDTH, workbook.add_format({"text_wrap": True, "valign": "top"})
            )
            notes_sheet.write_column(0, 0, notes)
        rows = (
            row for table in tables for row in zip(*(column.to_pylist() for column in table), strict=True)
        )
        for row_index, row in enumerate(chain([header], rows)):
            if row_index >= MAX_SHEET_ROWS:
                raise InputError(f"A sheet holds only {MAX_SHEET_ROWS:,} rows. {alternative}")
            for column_index, value in enumerate(row):
                if sheet.write(row_index, column_index, value):  # nonzero if it truncated the value
                    raise InputError(
                        f"Column {format_values([header[column_index]])} has over {MAX_CELL_CHARACTERS:,} "
                        f"characters in sheet row {row_index + 1:,}, which is the limit of an xlsx cell. {alternative}"
                    )
