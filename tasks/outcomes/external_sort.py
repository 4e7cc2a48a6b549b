"""An external merge sort of rows by integer keys, in memory that hardly depends on the row count.

Each sorted run is written to a temporary file. Its blocks are read back in the order of their first keys, which is
the order in which a merge needs them (forecasting: Knuth, The Art of Computer Programming, vol. 3, section 5.4.6).
For wide rows that do not fit in its memory limit, DuckDB's ORDER BY takes up to twice as long.
"""

import tempfile
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from io import BufferedIOBase
from itertools import chain, islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from proxygap.tasks.common.arrays import Integers
from proxygap.tasks.common.errors import translate_spill_errors
from proxygap.tasks.common.parallel import map_ordered, prefetch_items

BLOCK_ROWS = 1 << 8  # the merge holds up to one block of each run
MERGE_BLOCKS = 1 << 8  # read in each step of the merge
CACHE_ROWS = 1 << 12  # this many records fit in the processor's cache

Columns: TypeAlias = dict[str, Any]  # an array for each column name
Records: TypeAlias = NDArray[np.void]  # a structured array, in which a row is contiguous


def sort_rows(parts: Iterable[Columns], keys: Sequence[str]) -> Iterator[Columns]:
    """Yield the rows of `parts` in order of `keys`. Every part has the same dtypes. Equal keys are in any order."""
    runs = map_ordered(partial(_build_run, keys=keys), parts, workers=1)
    first_runs = list(islice(runs, 2))
    if len(first_runs) < 2:
        yield from map(_convert_to_columns, first_runs)
        return
    dtype = first_runs[0].dtype
    with translate_spill_errors(), tempfile.TemporaryFile() as file:
        blocks = _write_runs(file, chain(first_runs, runs), keys)
        first_runs.clear()
        yield from map(_convert_to_columns, prefetch_items(_merge_blocks(file, blocks, dtype, keys)))


def _argsort_rows(rows: Columns | Records, keys: Sequence[str]) -> Integers:
    """As `np.lexsort`, but the last key needs no stable sort, and the others are narrowed to allow a radix sort."""
    order = np.argsort(np.ascontiguousarray(rows[keys[-1]]))
    for key in reversed(keys[:-1]):
        values = np.ascontiguousarray(rows[key])
        if len(values) and (value_range := int(values.max()) - int(values.min())):
            offsets = (values - values.min()).astype(np.min_scalar_type(value_range))
            order = order.take(np.argsort(offsets.take(order), kind="stable"))
    return order


def _build_run(rows: Columns, keys: Sequence[str]) -> Records:
    records = np.empty(len(rows[keys[0]]), [(name, values.dtype) for name, values in rows.items()])
    _copy_columns(rows, records, list(rows))
    return records.take(_argsort_rows(rows, keys))


def _convert_to_columns(records: Records) -> Columns:
    rows = {name: np.empty(len(records), records.dtype[name]) for name in records.dtype.names or ()}
    _copy_columns(records, rows, list(rows))
    return rows


def _copy_columns(source: Columns | Records, target: Columns | Records, names: Sequence[str]) -> None:
    pairs = [(source[name], target[name]) for name in names]
    for start in range(0, len(pairs[0][0]), CACHE_ROWS):
        rows = slice(start, start + CACHE_ROWS)
        for source_values, target_values in pairs:
            target_values[rows] = source_values[rows]


def _write_runs(file: BufferedIOBase, runs: Iterable[Records], keys: Sequence[str]) -> Columns:
    """Return each block's first `keys`, `byte_offset` and `byte_count`, in order of the keys."""
    run_blocks = []
    for run in runs:
        starts = np.arange(0, len(run), BLOCK_ROWS)
        run_blocks.append(
            {key: run[key][starts] for key in keys}
            | {
                "byte_offset": file.tell() + starts * run.itemsize,
                "byte_count": np.diff(starts, append=len(run)) * run.itemsize,
            }
        )
        file.write(run.view(np.uint8).data)
    blocks = concatenate_rows(run_blocks)
    order = _argsort_rows(blocks, keys)
    return {name: values.take(order) for name, values in blocks.items()}


def _merge_blocks(
    file: BufferedIOBase, blocks: Columns, dtype: np.dtype[np.void], keys: Sequence[str]
) -> Iterator[Records]:
    """Yield the records in order. Those up to the first key of the next unread block are final."""
    pending, block_count = np.empty(0, dtype), len(blocks["byte_offset"])
    for start in range(0, block_count, MERGE_BLOCKS):
        end = start + MERGE_BLOCKS
        offsets, byte_counts = (blocks[name][start:end].tolist() for name in ("byte_offset", "byte_count"))
        buffer, position = np.empty(pending.nbytes + sum(byte_counts), np.uint8), pending.nbytes
        buffer[:position] = pending.view(np.uint8)
        for offset, byte_count in zip(offsets, byte_counts, strict=True):
            file.seek(offset)
            position += file.readinto(buffer.data[position : position + byte_count])
        records = buffer.view(dtype)
        records = records.take(_argsort_rows(records, keys))
        final_count = len(records)
        if end < block_count:
            next_key = [blocks[key][end] for key in keys]
            final_count = bisect_right(records, next_key, key=lambda record: [record[key] for key in keys])
        yield records[:final_count]
        pending = records[final_count:]


def concatenate_rows(parts: Sequence[Columns]) -> Columns:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
