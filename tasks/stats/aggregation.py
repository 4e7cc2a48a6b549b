"""Group-by with counts: equal rows become one row, whose column `n` is the sum of theirs.

A row's keys are packed into one integer, since sorting those is several times faster than GROUP BY or ORDER BY.
"""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxygap.tasks.common.arrays import Integers
from proxygap.tasks.stats.grouped_sums import flag_run_starts

Column: TypeAlias = NDArray[Any] | pa.Array | pa.ChunkedArray

PACKING_CHUNK_ROWS = 1 << 16  # fits the processor's cache


def can_aggregate(schema: pa.Schema) -> bool:
    """Whether all columns are integer or boolean, and none is `segment`. Otherwise too few rows are equal."""
    return "segment" not in schema.names and all(
        pa.types.is_integer(column_type) or column_type == pa.bool_() for column_type in schema.types
    )


def add_unit_weights(rows: pa.Table) -> pa.Table:
    """`rows` with a column `n` of ones."""
    return rows.append_column("n", pa.array(np.ones(len(rows), np.int32)))


def aggregate_rows(rows: pa.Table) -> pa.Table:
    """The distinct rows, sorted, with `n` summed. Returns `rows` itself if they have nulls or cannot be packed."""
    keys = rows.drop_columns("n")
    ranges = [_compute_value_range(column) for column in keys.columns]
    if not len(rows) or any(column.null_count for column in keys.columns) or not _can_pack(ranges):
        return rows
    packed: Integers = np.empty(len(rows), np.int64)
    chunks = keys.to_batches(PACKING_CHUNK_ROWS)
    for chunk, end in zip(chunks, accumulate(map(len, chunks)), strict=True):
        packed[end - len(chunk) : end] = _pack_columns(chunk.columns, ranges)
    packed, counts = _sum_counts(packed, rows["n"].to_numpy())
    columns = {"n": pa.array(counts, rows["n"].type)}
    for field, value_range in reversed(list(zip(keys.schema, ranges, strict=True))):
        if len(value_range) == 1:
            columns[field.name] = pa.array(
                np.full(len(counts), value_range.start, field.type.to_pandas_dtype())
            )
            continue
        quotient = packed // len(value_range)
        packed -= quotient * len(value_range)
        packed += value_range.start
        columns[field.name] = pa.array(packed).cast(field.type, safe=False)
        packed = quotient
    return pa.table(columns).select(rows.column_names)


def _sum_counts(packed: Integers, counts: Integers) -> tuple[Integers, Integers]:
    """The distinct values of `packed`, which is sorted in place, and the sum of `counts` for each.

    Most counts are 1, and a sort is faster than an argsort, so the other counts are added afterwards.
    """
    weighted_rows = np.flatnonzero(counts != 1)
    weighted_keys = packed.take(weighted_rows)
    packed.sort()
    edges = np.flatnonzero(np.append(flag_run_starts(packed), True))
    distinct, sums = packed.take(edges[:-1]), np.diff(edges)
    np.add.at(
        sums, np.searchsorted(distinct, weighted_keys), counts.take(weighted_rows).astype(sums.dtype) - 1
    )
    return distinct, sums


def _compute_value_range(column: Column) -> range:
    low, high = (int(limit or 0) for limit in pc.min_max(column).as_py().values())
    return range(low, high + 1)


def _can_pack(ranges: Sequence[range]) -> bool:
    return math.prod(map(len, ranges)) < 2**63


def _pack_columns(columns: Sequence[Column], ranges: Sequence[range]) -> NDArray[np.int64]:
    """One mixed-radix integer per row. The integers sort in the same order as the rows."""
    packed = np.zeros(len(columns[0]), np.int64)
    for column, value_range in zip(columns, ranges, strict=True):
        if len(value_range) > 1:
            packed *= len(value_range)
            packed -= value_range.start
            packed += np.asarray(column)
    return packed
