"""Convert arrays of shape (group, segment) to a long-format table, with a row per segment, estimate and group."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.domain.notes import Note
from proxygap.tasks.domain.segments import Segments
from proxygap.tasks.report.columns import CODED_TEXT, COLUMNS, TEXT
from proxygap.tasks.report.schema import conform_columns, convert_to_nullable, get_segment_column_name
from proxygap.tasks.report.table_specs import TABLES

_take_unchecked = partial(pc.take, boundscheck=False)  # the bounds check would double the time


@dataclass(frozen=True, kw_only=True)
class Block:
    """One estimate: its key columns, and numeric columns that broadcast to shape (group, segment)."""

    keys: Mapping[str, Any]
    figures: Mapping[str, Any]
    notes: Sequence[tuple[Any, Note]] = ()  # with masks; the first that applies is shown


def build_segment_columns(segments: Segments) -> dict[str, pa.Array]:
    """Return the key columns `segment` and one per `--by`, with a row per segment."""
    by_columns = {get_segment_column_name(name): values for name, values in segments.value_arrays.items()}
    return {"segment": segments.labels} | by_columns


def build_long_table(
    table: str,
    blocks: Sequence[Block],
    segments: Segments,
    groups: Sequence[str],
    *,
    omitted_group_index: int | None = None,
) -> pa.Table:
    """Stack `blocks` into the report table named `table`, sorted by segment, block and group.

    NaN and infinite values become null. `omitted_group_index` is the index in `groups` of a group to omit.
    """
    if not blocks:
        return conform_columns(table, {}, segments.by)
    kept_indices = [index for index in range(len(groups)) if index != omitted_group_index]
    block_shape = len(groups), len(segments)
    row_shape = len(segments), len(blocks), len(kept_indices)
    segment_indices, block_indices, group_indices = np.indices(row_shape, np.int32).reshape(3, -1)

    def flatten_blocks(arrays: Sequence[Any]) -> Any:
        stacked = np.empty((len(arrays), *block_shape), np.result_type(*arrays))
        for block_index, array in enumerate(arrays):
            stacked[block_index] = array
        return stacked.transpose(2, 0, 1).take(kept_indices, axis=2).ravel()

    columns = {
        name: _take_unchecked(values, segment_indices)
        for name, values in build_segment_columns(segments).items()
    }
    group_names = _encode_keys([groups[index] for index in kept_indices])
    columns["applicant_group"] = _take_unchecked(group_names, group_indices)
    for name in TABLES[table].columns:
        if any(name in block.keys for block in blocks):
            keys = _encode_keys([block.keys.get(name) for block in blocks], COLUMNS[name].type)
            columns[name] = _take_unchecked(keys, block_indices)
        elif any(name in block.figures for block in blocks):
            values = flatten_blocks([block.figures.get(name, np.nan) for block in blocks])
            columns[name] = convert_to_nullable(values)

    notes = [None, *dict.fromkeys(note for block in blocks for _, note in block.notes)]
    if len(notes) > 1:
        note_indices = [np.zeros(block_shape, np.int16) for _ in blocks]
        for block, indices in zip(blocks, note_indices, strict=True):
            for mask, note in reversed(block.notes):
                np.copyto(indices, notes.index(note), where=mask)
        columns["note_code"] = _take_unchecked(_encode_keys(notes), flatten_blocks(note_indices))
    return conform_columns(table, columns, segments.by)


def _encode_keys(values: Sequence[Any], data_type: pa.DataType = TEXT) -> pa.Array:
    return pa.array(values, CODED_TEXT if data_type == TEXT else data_type)
