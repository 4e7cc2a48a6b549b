"""Split a byte stream into blocks of complete records, which threads can parse independently."""

import mmap
import re
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.common import limits
from proxygap.tasks.common.errors import InputError

BLOCK_BYTES = 8 << 20
FOOTER_BYTES = 20_000
MAX_REMAINDER_BYTES = limits.MAX_LINE_BYTES + 2 * FOOTER_BYTES


class Quoting:
    """CSV quoting for one delimiter: a quote opens a quoted field only at the start of a field."""

    def __init__(self, delimiter: str) -> None:
        boundary_bytes = re.escape(delimiter).encode() + rb"\r\n"
        opening_quote, literal_quote = rb'(?<![^%b])"' % boundary_bytes, rb'(?<=[^%b])"' % boundary_bytes
        self._up_to_unclosed = re.compile(
            rb'(?:[^"]++|%b(?:[^"]++|"")*+"|%b)*+' % (opening_quote, literal_quote)
        )
        self._up_to_multiline = re.compile(
            rb'(?:[^"]++|%b(?:[^"\r\n]++|"")*+"|%b)*+' % (opening_quote, literal_quote)
        )
        self._field = re.compile(rb'"(?:[^"]++|"")*+(?:"([^%b]*)|\Z)' % boundary_bytes)
        self._delimiter = delimiter.encode()

    def find_closed_length(self, block: memoryview) -> int:
        """Return the offset of the quoted field that is still open at the end of `block`, or else `len(block)`."""
        if np.count_nonzero(np.frombuffer(block, np.uint8) == ord('"')) % 2 == 0:
            return len(block)
        match = self._up_to_unclosed.match(block)
        return match.end() if match else len(block)

    def find_unterminated_quote(self, block: bytes, width: int) -> int | None:
        """Return the offset of a quote whose field spans other rows of `width` fields, not just multi-line text."""
        offset = 0
        while match := self._up_to_multiline.match(block, offset):
            field = self._field.match(block, match.end())
            if not field:
                break
            start, offset = field.span()
            if field[1] is None or field[1].strip():  # never closed, or closed by the next field's opening
                return start
            line_tail = re.compile(rb"[^\r\n]*").match(block, offset)
            lines = block[
                find_last_line_start(block, start) : line_tail.end() if line_tail else offset
            ].splitlines()
            if all(line.count(self._delimiter) >= width - 1 for line in lines if line.strip()):
                return start
        return None


def find_last_line_start(block: bytes | mmap.mmap, end: int) -> int:
    """Return the offset after the last CR or LF in `block[:end]`, or 0 if there is none."""
    after_newline = block.rfind(b"\n", 0, end) + 1
    return max(after_newline, block.rfind(b"\r", after_newline, end) + 1)


@dataclass(frozen=True, kw_only=True)
class Block:
    records: memoryview  # its buffer is reused after this view is garbage-collected
    has_quotes: bool
    is_last: bool = False


def iterate_record_blocks(name: str, stream: Any, quoting: Quoting | None) -> Iterator[Block]:
    """Yield the rest of `stream` in blocks of about BLOCK_BYTES that end at record boundaries."""
    remainder = b""
    # Zeroing a buffer costs as much as filling it, so buffers are reused, and mmap zeroes only the touched pages.
    free_buffers: list[mmap.mmap] = []
    while True:
        buffer = (
            free_buffers.pop()
            if free_buffers
            else mmap.mmap(-1, MAX_REMAINDER_BYTES + BLOCK_BYTES, access=mmap.ACCESS_COPY)
        )
        buffer[: len(remainder)] = remainder
        filled_length = len(remainder) + stream.readinto(
            memoryview(buffer)[len(remainder) : len(remainder) + BLOCK_BYTES]
        )
        if filled_length == len(remainder):
            break
        # The last lines are carried over to the next block, so that the final block has the entire footer.
        end = find_last_line_start(buffer, max(0, filled_length - FOOTER_BYTES))
        has_quotes = bool(quoting) and _has_quote(memoryview(buffer)[:end])
        while (
            quoting
            and has_quotes
            and (quote_offset := quoting.find_closed_length(memoryview(buffer)[:end])) < end
        ):
            end = find_last_line_start(buffer, quote_offset)
        records, remainder = memoryview(buffer)[:end], buffer[end:filled_length]
        if len(remainder) > MAX_REMAINDER_BYTES:
            raise make_line_length_error(name)
        weakref.finalize(records, free_buffers.append, buffer)
        if records:
            yield Block(records=records, has_quotes=has_quotes)
    yield Block(records=memoryview(remainder), has_quotes=bool(quoting) and b'"' in remainder, is_last=True)


def _has_quote(block: memoryview) -> bool:
    """Search with Arrow, which releases the GIL, unlike `bytes.find`."""
    offsets = pa.py_buffer(np.array([0, len(block)], np.int32))
    array = pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(block)])
    return pc.match_substring_regex(array, '"')[0].as_py()


def make_line_length_error(name: str) -> InputError:
    return InputError(
        f"{name} has a line of more than {limits.MAX_LINE_BYTES:,} bytes, or a quote mark that is never closed. "
        "Correct the line, or export the file again."
    )
