"""Text tables: CSV, TSV and pipe-separated, with or without a header."""

import csv
import hashlib
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import filterfalse

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from proxygap.tasks.common import limits
from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.common.parallel import map_ordered
from proxygap.tasks.formats import record_blocks
from proxygap.tasks.formats.decoding import HEAD_BYTES, convert_to_utf8, detect_encoding, open_text
from proxygap.tasks.formats.dialect import CsvDialect, HeaderScorer, detect_dialect, is_footer
from proxygap.tasks.formats.projection import ColumnProjector
from proxygap.tasks.formats.table import PREFIX_ROWS, SUPPORTED_FORMATS, Chunk, Opener, Table, coalesce_chunks

MAX_FOOTER_LINES = 50


def read_text_table(name: str, opener: Opener, score_header: HeaderScorer) -> Table:
    """Detect the encoding, dialect and header of a text file. Its rows are read when chunks are requested."""
    with open_text(name, opener) as stream:
        head = stream.read(HEAD_BYTES)
    if b"\0" in head:
        raise InputError(
            f"{name} is not a table: it has NUL bytes. Remove them if it is a text export, or give {SUPPORTED_FORMATS}."
        )
    encoding = detect_encoding(head)
    text = head.decode(encoding, "replace")
    if len(head) >= HEAD_BYTES and not record_blocks.find_last_line_start(head, len(head)):
        raise InputError(f"{name} has no header: its first line is over {HEAD_BYTES:,} bytes long.")
    dialect = detect_dialect(name, text, score_header)
    layout, first_rows = dialect.layout, text[len(dialect.preamble) :].splitlines()[:PREFIX_ROWS]
    data_offset = len(dialect.preamble.encode(encoding, "replace"))
    read_chunks = partial(_read_chunks, name, opener, dialect, data_offset, first_rows)
    return Table(
        name=name,
        header=[field.strip() for field in dialect.header],
        read_chunks=partial(read_chunks, integer_ranges={}),
        layout=layout.title if layout else Table.layout,
        decimal_comma=dialect.decimal_comma,
        year=dialect.transmittal.get("year", layout.year if layout else None),
        vintage=layout.vintage if layout else None,
        declared_rows=dialect.transmittal.get("rows"),
        prefix_digest=hashlib.sha256("\n".join(first_rows).encode()).hexdigest(),
        read_typed_chunks=read_chunks,
    )


def _read_chunks(
    name: str,
    opener: Opener,
    dialect: CsvDialect,
    data_offset: int,
    first_rows: Sequence[str],
    column_indices: Sequence[int],
    integer_ranges: Mapping[int, range],
) -> Iterator[Chunk]:
    # Integer parsing would lose the leading zero of an id longer than its range allows, such as a block group's.
    ranges = dict(integer_ranges)
    csv.field_size_limit(max(csv.field_size_limit(), HEAD_BYTES))
    for row in csv.reader(first_rows, delimiter=dialect.delimiter):
        ranges = {
            index: allowed
            for index, allowed in ranges.items()
            if index >= len(row) or len(row[index]) <= len(str(allowed[-1]))
        }
    parser = _BlockParser(name, dialect, column_indices, ranges)
    with open_text(name, opener) as stream:
        stream.read(data_offset)
        yield from coalesce_chunks(
            map_ordered(parser.parse_block, record_blocks.iterate_record_blocks(name, stream, parser.quoting))
        )


class _BlockParser:
    """Parses the `column_indices` of record blocks. Several threads share one instance."""

    def __init__(
        self,
        name: str,
        dialect: CsvDialect,
        column_indices: Sequence[int],
        integer_ranges: Mapping[int, range],
    ) -> None:
        self.name, self.dialect, self.column_indices = name, dialect, column_indices
        self._ranges = {str(index): allowed for index, allowed in integer_ranges.items()}
        self._types = {
            name: pa.from_numpy_dtype(np.min_scalar_type(allowed[-1]))
            for name, allowed in self._ranges.items()
        }
        self.width = len(dialect.header)
        self.quoting = record_blocks.Quoting(dialect.delimiter) if dialect.is_quoted else None
        self._projector = ColumnProjector(dialect.delimiter, self.width, column_indices)

    def parse_block(self, record_block: record_blocks.Block) -> Chunk:
        """Parse with the typed fast path if possible, and otherwise as strings."""
        records, has_quotes, is_last = record_block.records, record_block.has_quotes, record_block.is_last
        chunk = None if is_last else self._parse_typed_block(records, has_quotes)
        if chunk and not has_quotes:
            return chunk
        block = bytes(records)
        if not chunk:
            block = convert_to_utf8(block)
            block = self._strip_footer(block) if is_last else block
            chunk = self._parse_string_block(block, has_quotes)
        if self.quoting and has_quotes:
            line_count = block.count(b"\n") or block.count(b"\r")
            if chunk.malformed_count or line_count != len(chunk.rows) or b"\n" not in block[-1:]:
                self._validate_quotes(self.quoting, block)
        return chunk

    def _parse_typed_block(self, block: memoryview, has_quotes: bool) -> Chunk | None:
        """Parse well-formed rows of in-range integers and ASCII, or return None and disable this fast path."""
        if ranges := self._ranges:
            with suppress(pa.ArrowInvalid):
                rows = self._project_and_parse(block, has_quotes, self._types)
                minima = {name: pc.min(rows[name]).as_py() for name in ranges if ranges[name].start}
                text_arrays = (
                    array for name in rows.column_names if name not in ranges for array in rows[name].chunks
                )
                if (
                    all(minimum is None or minimum >= ranges[name].start for name, minimum in minima.items())
                    and all(bytes(array.buffers()[2] or b"").isascii() for array in text_arrays)
                    and not self._may_have_non_data_rows(rows)
                ):
                    return Chunk(rows=rows)
            self._ranges = {}
        return None

    def _parse_string_block(self, block: bytes, has_quotes: bool) -> Chunk:
        """Parse every column as strings, without blank rows and repeated headers."""
        chunk = self._parse_skipping_malformed_rows(block, has_quotes)
        if chunk.malformed_count <= limits.MAX_MALFORMED_ROWS and self._may_have_non_data_rows(chunk.rows):
            return self._parse_skipping_malformed_rows(self._drop_non_data_lines(block), has_quotes)
        return chunk

    def _parse_skipping_malformed_rows(self, block: bytes, has_quotes: bool) -> Chunk:
        malformed_rows: list[str] = []

        def record_malformed_row(row: arrow_csv.InvalidRow) -> str:
            if row.text.strip(f'{self.dialect.delimiter} \t\xa0\x1a"'):
                malformed_rows.append(row.text)
            return "skip" if len(malformed_rows) <= limits.MAX_MALFORMED_ROWS else "error"

        try:
            rows = self._project_and_parse(block, has_quotes, {}, record_malformed_row)
        except pa.ArrowInvalid:  # its message quotes the row
            if len(malformed_rows) <= limits.MAX_MALFORMED_ROWS:
                raise record_blocks.make_line_length_error(self.name) from None
            rows = self._project_and_parse(b"", has_quotes, {})  # the malformed count raises an error later
        return Chunk(
            rows=rows,
            malformed_count=len(malformed_rows),
            first_malformed_row=malformed_rows[0] if malformed_rows else "",
        )

    def _project_and_parse(
        self,
        block: bytes | memoryview,
        has_quotes: bool,
        types: Mapping[str, pa.DataType],
        on_malformed_row: Callable[[arrow_csv.InvalidRow], str] | None = None,
    ) -> pa.Table:
        if (
            self._projector.is_beneficial
            and not has_quotes
            and (projected := self._projector.project_columns(block))
        ):
            with suppress(pa.ArrowInvalid):
                return self._parse_with_arrow(projected, self._projector.kept_indices, has_quotes, types)
        return self._parse_with_arrow(block, range(self.width), has_quotes, types, on_malformed_row)

    def _parse_with_arrow(
        self,
        block: bytes | memoryview | pa.Buffer,
        field_indices: Sequence[int],
        has_quotes: bool,
        types: Mapping[str, pa.DataType],
        on_malformed_row: Callable[[arrow_csv.InvalidRow], str] | None = None,
    ) -> pa.Table:
        """Parse `block`, whose fields are the file's columns `field_indices`."""
        names = [str(index) for index in self.column_indices]
        return arrow_csv.read_csv(
            pa.BufferReader(block or b"\n"),
            arrow_csv.ReadOptions(
                column_names=[str(index) for index in field_indices],
                use_threads=False,
                block_size=limits.MAX_LINE_BYTES,
            ),
            arrow_csv.ParseOptions(
                delimiter=self.dialect.delimiter,
                quote_char='"' if self.quoting else False,
                newlines_in_values=has_quotes,
                invalid_row_handler=on_malformed_row,
            ),
            arrow_csv.ConvertOptions(
                include_columns=names,
                column_types={name: types.get(name, pa.string()) for name in names},
                null_values=["", "NA", "na"],  # for numbers; any other word is read as text
                check_utf8=False,
            ),
        )

    def _may_have_non_data_rows(self, rows: pa.Table) -> bool:
        """Return False if `rows` has no delimiter-only row and no repeated header, as concatenated files have."""
        for index, column in zip(self.column_indices, rows.columns, strict=True):
            header = self.dialect.header[index].strip()
            if column.type != pa.string():
                if not header.isdigit() and not column.null_count:
                    return False
                continue
            if not header.isdigit() and pc.all(pc.ascii_is_decimal(column)).as_py():
                return False
            values = pc.utf8_trim(column, " \t\ufeff")
            is_blank_or_header = pc.or_(pc.equal(values, ""), pc.equal(values, header))
            if not pc.any(is_blank_or_header).as_py():
                return False
        return True

    def _drop_non_data_lines(self, block: bytes) -> bytes:
        ignored_bytes = f'{self.dialect.delimiter} \t\r\n"'.encode()
        header = "".join(self.dialect.header).encode().translate(None, ignored_bytes)
        non_data_contents = {b"", header, "\ufeff".encode() + header}
        lines = block.splitlines(keepends=True)
        non_data_lines = {
            line for line in set(lines) if line.translate(None, ignored_bytes) in non_data_contents
        }
        return b"".join(filterfalse(non_data_lines.__contains__, lines))

    def _validate_quotes(self, quoting: record_blocks.Quoting, block: bytes) -> None:
        if (quote_offset := quoting.find_unterminated_quote(block, self.width)) is not None:
            line = block[record_blocks.find_last_line_start(block, quote_offset) :][:200].splitlines()[0]
            raise InputError(
                f"{self.name} has a quote mark that is never closed, which hides the rows after it, or it "
                "is cut off. Correct the line, or export the file again.",
                f"The line starts {format_values([line.decode(errors='replace')])}",
            )

    def _strip_footer(self, block: bytes) -> bytes:
        """Remove trailing notes and totals. Raise InputError if the last row is truncated."""
        block = block.removesuffix(b"\x1a")
        for _ in range(MAX_FOOTER_LINES):
            trimmed = block.rstrip(b"\r\n")
            start = record_blocks.find_last_line_start(trimmed, len(trimmed))
            line = trimmed[start:].decode()
            if not trimmed or (self.quoting and line.count('"') % 2):  # part of a field of several lines
                break
            if len(line) > limits.MAX_LINE_BYTES:
                raise record_blocks.make_line_length_error(self.name)
            csv.field_size_limit(max(csv.field_size_limit(), len(line)))
            row = next(csv.reader([line], delimiter=self.dialect.delimiter))
            if is_footer(row, self.width):
                block = block[:start]
            elif len(row) < self.width and not re.search(rb"[\r\n]", block[-1:]):
                raise InputError(f"{self.name} ends in the middle of a row, so it is cut off. Copy it again.")
            else:
                break
        return block
