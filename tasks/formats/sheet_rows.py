"""Write Arrow tables into the sheets of a workbook, a column at a time.

XlsxWriter makes several Python calls for each cell. So it writes only a template, with each sheet's header and formats,
and the rows are encoded here and inserted as the template is copied.
"""

import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from xlsxwriter.utility import xl_col_to_name

from proxygap.tasks.common.parallel import map_ordered
from proxygap.tasks.formats.export import MAX_CELL_CHARACTERS

BATCH_CELL_COUNT = 50_000
COMPRESSION_LEVEL = 1  # the fastest
MAX_CELL_MARKUP_BYTES, MAX_CHARACTER_BYTES = 130, 7
# Characters that XML cannot hold, and an underscore that would be read as the start of their escape, _xHHHH_.
UNSAFE_CHARACTERS = "[\x00-\x08\x0b-\x1f\ufffe\uffff]"
ESCAPE_SUFFIX = "x[0-9A-Fa-f]{4}"


@dataclass(frozen=True, kw_only=True)
class SheetRows:
    """The rows below the one header row of an XlsxWriter sheet."""

    sheet: Any
    table: pa.Table  # of numbers, booleans and strings, which may be dictionary-encoded
    column_formats: Sequence[Any]  # each was given to `sheet.set_column`, or is None
    null_format: Any  # of the null cells in the rows of `null_format_mask`
    null_format_mask: pa.ChunkedArray

    def write_placeholder(self) -> None:
        """Write the last cell to the template, which records the sheet's dimensions and `null_format` there."""
        self.sheet.write_blank(len(self.table), self.table.num_columns - 1, None, self.null_format)


def copy_workbook_with_rows(template: IO[bytes], file: IO[bytes], sheet_rows: Sequence[SheetRows]) -> None:
    """Copy the closed workbook `template` to `file`, with each of `sheet_rows` instead of its placeholder."""
    rows_by_member = {f"xl/worksheets/sheet{rows.sheet.index + 1}.xml": rows for rows in sheet_rows}
    with (
        zipfile.ZipFile(template) as source,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=COMPRESSION_LEVEL) as target,
    ):
        for name in source.namelist():
            content, rows = source.read(name), rows_by_member.get(name)
            with target.open(name, "w", force_zip64=rows is not None and _needs_zip64(rows)) as member:
                if rows is None:
                    member.write(content)
                    continue
                member.write(content[: content.rindex(b"<row ")])
                member.writelines(_encode_rows(rows))
                member.write(content[content.rindex(b"</sheetData>") :])


def _needs_zip64(rows: SheetRows) -> bool:
    """Whether the XML of `rows` is near 2 GiB. Not every spreadsheet program reads ZIP64."""
    max_bytes = 0.95 * zipfile.ZIP64_LIMIT
    text_length = sum(map(measure_longest_text, rows.table.columns))
    max_row_bytes = MAX_CELL_MARKUP_BYTES * rows.table.num_columns + MAX_CHARACTER_BYTES * text_length
    return len(rows.table) * max_row_bytes > max_bytes and sum(map(len, _encode_rows(rows))) > max_bytes


def is_text_type(data_type: pa.DataType) -> bool:
    return bool(pa.types.is_string(data_type) or pa.types.is_dictionary(data_type))


def measure_longest_text(column: pa.ChunkedArray) -> int:
    """The length in characters of the longest value of `column`, or 0 if it has no text."""
    if not is_text_type(column.type):
        return 0
    values = column.unique().dictionary_decode() if pa.types.is_dictionary(column.type) else column
    return pc.max(pc.utf8_length(values)).as_py() or 0


def _encode_rows(rows: SheetRows) -> Iterator[pa.Buffer]:
    """The `<row>` elements, in batches. The next batch is encoded while the caller compresses the last."""
    batch_size = max(BATCH_CELL_COUNT // rows.table.num_columns, 1)
    starts = range(0, len(rows.table), batch_size)
    return map_ordered(lambda start: _encode_batch(rows, start, batch_size), starts, workers=2)


def _encode_batch(rows: SheetRows, start: int, batch_size: int) -> pa.Buffer:
    batch = rows.table.slice(start, batch_size)
    row_numbers = pa.array(np.arange(len(batch)) + start + 2).cast(pa.string())
    null_format_mask = rows.null_format_mask.slice(start, batch_size).combine_chunks()
    null_cell_ends = pc.if_else(null_format_mask, f'" s="{rows.null_format.xf_index}"/>', None)
    cells = []
    for index, (column, cell_format) in enumerate(zip(batch.columns, rows.column_formats, strict=True)):
        cell_ends = _encode_values(column.combine_chunks(), cell_format.xf_index if cell_format else 0)
        if cell_ends.null_count:
            cell_ends = pc.coalesce(cell_ends, null_cell_ends)
        cells.append(_join_strings(f'<c r="{xl_col_to_name(index)}', row_numbers, cell_ends))
    elements = _join_strings('<row r="', row_numbers, '">', *cells, "</row>", null_handling="replace")
    return pc.binary_join(pa.ListArray.from_arrays([0, len(elements)], elements), "")[0].as_buffer()


def _join_strings(*parts: Any, null_handling: str = "emit_null") -> pa.Array:
    """Each row's `parts`, which are string arrays or constants, joined with no separator."""
    return pc.binary_join_element_wise(*parts, "", null_handling=null_handling)


def _encode_values(values: pa.Array, format_index: int) -> pa.Array:
    """The part of each value's `<c>` element that follows its cell reference, or null for a null value."""
    prefix = f'" s="{format_index}"' if format_index else '"'
    if is_text_type(values.type):
        # An inline string is never evaluated as a formula.
        text = _escape_text(values.cast(pa.string()))
        return _join_strings(f'{prefix} t="inlineStr"><is><t xml:space="preserve">', text, "</t></is></c>")
    if pa.types.is_boolean(values.type):
        return _join_strings(f'{prefix} t="b"><v>', values.cast(pa.int8()).cast(pa.string()), "</v></c>")
    cell_ends = _join_strings(f"{prefix}><v>", values.cast(pa.string()), "</v></c>")
    is_finite = pc.is_finite(values)
    if is_finite.false_count:
        return pc.if_else(is_finite, cell_ends, f'{prefix} t="e"><v>#NUM!</v></c>')
    return cell_ends


def _escape_text(text: pa.Array) -> pa.Array:
    """`text` as XML content, truncated to the limit of a cell."""
    unique_text = text.unique()
    is_too_long = (pc.max(pc.binary_length(unique_text)).as_py() or 0) > MAX_CELL_CHARACTERS
    pattern = f"[&<>]|{UNSAFE_CHARACTERS}|_{ESCAPE_SUFFIX}"
    if not is_too_long and not pc.match_substring_regex(unique_text, pattern).true_count:
        return text
    escaped_values = [value and _escape_value(value) for value in unique_text.to_pylist()]
    return pa.array(escaped_values, pa.string()).take(pc.index_in(text, unique_text))


def _escape_value(value: str) -> str:
    value = value.encode("utf-16-le")[: 2 * MAX_CELL_CHARACTERS].decode("utf-16-le", "ignore")
    value = re.sub(
        f"{UNSAFE_CHARACTERS}|_(?={ESCAPE_SUFFIX})", lambda match: f"_x{ord(match[0]):04X}_", value
    )
    return value.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
