"""Validate a workbook's size before reading it: fastexcel loads all of it, and aborts if allocation fails."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise
from zipfile import ZipFile

from proxygap.tasks.common import limits
from proxygap.tasks.common.errors import InputError

READ_BYTES = 1 << 20
SHARED_STRINGS_MEMBER = "xl/sharedStrings.xml"
SHARED_STRING_REFERENCE = re.compile(rb' t="s"[^<>]*+><v>(\d+)<')
FILLED_COLUMN = re.compile(rb'<c r="([A-Z]{1,3})\d[^<>]*+(?<!/)>')
LAST_FILLED_ROW = re.compile(rb'.*<c r="[A-Z]{1,3}(\d{1,9})"[^<>]*+(?<!/)>', re.DOTALL)


def validate_workbook_size(name: str, archive: ZipFile) -> None:
    """Raise InputError if the uncompressed size, a sheet's extent or the repeated text exceeds its limit."""
    if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
        raise InputError(f"{name} unpacks to more than {limits.MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV.")
    sheets = [member for member in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member)]
    for sheet in sheets:
        _validate_sheet_extent(name, _read_overlapping_windows(archive, sheet))
    if sizes := _measure_long_shared_strings(archive):
        windows = chain.from_iterable(_read_overlapping_windows(archive, sheet) for sheet in sheets)
        references = chain.from_iterable(map(SHARED_STRING_REFERENCE.findall, windows))
        limits.validate_repeated_text_size(
            name, sum(sizes.get(string_index, 0) for string_index in references)
        )


def _read_overlapping_windows(archive: ZipFile, member: str) -> Iterator[bytes]:
    window = b""
    with archive.open(member) as stream:
        while content := stream.read(READ_BYTES):
            window = window[-200:] + content  # a cell's tag may span two reads
            yield window


def _validate_sheet_extent(name: str, windows: Iterator[bytes]) -> None:
    """Limit the range up to the furthest value, since fastexcel allocates every cell in it.

    The declared dimension is unreliable: it includes cells that are only formatted, and may be stale.
    """
    column, row = b"A", 1
    for window in windows:
        if last_cell := LAST_FILLED_ROW.match(window):
            column = max(
                {column, *FILLED_COLUMN.findall(window)}, key=lambda letters: _count_cells(letters, 1)
            )
            row = max(row, int(last_cell[1]))
        if _count_cells(column, row) > limits.MAX_SHEET_CELLS:
            raise InputError(
                f"{name} has a sheet with values as far as column {column.decode()} and row {row:,}, which spans more "
                f"than {limits.MAX_SHEET_CELLS:,} cells. Delete any stray values, or save the table as CSV."
            )


def _count_cells(column: bytes, row: int) -> int:
    return row * sum((letter - ord("@")) * 26**exponent for exponent, letter in enumerate(reversed(column)))


def _measure_long_shared_strings(archive: ZipFile) -> dict[bytes, int]:
    """Return the size of each shared string over LONG_TEXT_BYTES, by the index that cells refer to it with."""
    shared_strings = (
        archive.read(SHARED_STRINGS_MEMBER) if SHARED_STRINGS_MEMBER in archive.namelist() else b""
    )
    starts = chain((tag.start() for tag in re.finditer(rb"<si\b", shared_strings)), [len(shared_strings)])
    sizes = (end - start for start, end in pairwise(starts))
    return {
        b"%d" % string_index: size
        for string_index, size in enumerate(sizes)
        if size > limits.MIN_LONG_TEXT_BYTES
    }
