"""Remove the unused fields from unquoted delimited text before it is parsed.

Arrow's parser visits every field, and a study needs about 15 of HMDA's 99. Filtering out the others with a
bitmask, one bit per byte, halves the total time.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxygap.tasks.common import limits

Bytes = NDArray[np.uint8]

MAX_PROJECTED_FIELDS = 256 - 64  # a field index plus the delimiters in 64 bytes must fit in a uint8
# A slice fits the CPU cache, and any line longer than LINE_BYTES contains an entire slice.
SLICE_BYTES = limits.MAX_LINE_BYTES // 2 // 64 * 64
ONE_PER_BYTE = np.uint64(0x0101010101010101)


class ColumnProjector:
    """Keeps the fields `kept_indices` of rows that have `width` fields.

    It counts only delimiters, so a row's last field and the next row's first form one field, which is always kept.
    No line break is removed. So if every projected line has all the kept fields, every row was well formed.
    """

    def __init__(self, delimiter: str, width: int, column_indices: Sequence[int]) -> None:
        self.kept_indices = sorted({0, *column_indices, width - 1})
        self.is_beneficial = 2 * len(self.kept_indices) < width <= MAX_PROJECTED_FIELDS
        self._delimiter, self._period = ord(delimiter), max(width - 1, 1)
        # A lookup table of keep-masks for 8 bytes, indexed by their first field's index and their delimiter bits.
        delimiter_bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
        delimiters_before = delimiter_bits.cumsum(axis=1, dtype=np.uint8) - delimiter_bits
        is_kept = np.isin((np.arange(256)[:, None] + np.arange(8)) % self._period, self.kept_indices)
        self._masks = pa.array(np.packbits(is_kept.take(delimiters_before, axis=1), bitorder="little"))

    def project_columns(self, block: bytes | memoryview) -> pa.Buffer | None:
        """Return `block` without its unused fields, or None if it may be malformed and must be parsed in full."""
        text = np.frombuffer(block, np.uint8)
        delimiter_bits, line_break_count = np.zeros(-(-len(text) // 64) * 8, np.uint8), 0
        for start in range(0, len(text), SLICE_BYTES):
            text_slice = text[start : start + SLICE_BYTES]
            delimiter_bits[start // 8 :][: -(-len(text_slice) // 8)] = np.packbits(
                text_slice == self._delimiter, bitorder="little"
            )
            slice_break_count = self._count_line_breaks(text_slice)
            if not slice_break_count:
                return None
            line_break_count += slice_break_count
        keys = self._compute_field_indices(delimiter_bits).astype(np.uint16)
        keys <<= 8
        keys |= delimiter_bits
        mask = pc.take(self._masks, keys, boundscheck=False).buffers()[1]
        projected = pc.filter(text, pa.Array.from_buffers(pa.bool_(), len(text), [None, mask]))
        return (
            projected.buffers()[1][: len(projected)]
            if self._count_line_breaks(projected.to_numpy()) == line_break_count
            else None
        )

    def _compute_field_indices(self, delimiter_bits: Bytes) -> Bytes:
        """Return the index of the field in which each 8 bytes start, up to a multiple of the fields per row."""
        prefix_sums = (
            np.bitwise_count(delimiter_bits).view(np.uint64) * ONE_PER_BYTE
        )  # prefix sums of each word's bytes
        word_totals = prefix_sums >> 56
        word_offsets = np.cumsum(word_totals) - word_totals
        word_offsets -= word_offsets // self._period * self._period
        prefix_sums <<= 8
        prefix_sums += word_offsets * ONE_PER_BYTE
        return prefix_sums.view(np.uint8)

    def _count_line_breaks(self, text: Bytes) -> int:
        """Count CR and LF in one comparison. Lower control characters are counted too, which is harmless."""
        control_count = np.count_nonzero(text <= ord("\r"))
        return int(
            control_count - (np.count_nonzero(text == ord("\t")) if self._delimiter == ord("\t") else 0)
        )
