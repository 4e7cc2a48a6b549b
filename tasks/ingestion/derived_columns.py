"""A column that is computed from others as the chunks are read."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import pyarrow as pa

from proxygap.tasks.formats.table import Chunk, Table


def derive_column(
    table: Table,
    target_index: int,
    input_indices: Mapping[str, int],
    compute_column: Callable[[Mapping[str, pa.Array]], pa.Array],
) -> Table:
    """`table` with the column at `target_index` computed from those at `input_indices`, passed under the same keys."""

    def read_chunks(
        indices: Sequence[int], integer_ranges: Mapping[int, range] | None = None
    ) -> Iterator[Chunk]:
        other_indices = [index for index in indices if index != target_index]
        used_indices = input_indices.values() if target_index in indices else ()
        stored_indices = list(dict.fromkeys([*other_indices, *used_indices]))
        if table.read_typed_chunks and integer_ranges is not None:
            # An input is read as text, since an integer has lost its leading zeros.
            ranges = {
                index: integer_ranges[index]
                for index in other_indices
                if index in integer_ranges and index not in used_indices
            }
            chunks = table.read_typed_chunks(stored_indices, ranges)
        else:
            chunks = table.read_chunks(stored_indices)
        if target_index not in indices:
            yield from chunks
            return
        for chunk in chunks:
            arrays = dict(zip(stored_indices, chunk.rows.columns, strict=True))
            fields = {key: arrays[index].combine_chunks() for key, index in input_indices.items()}
            arrays[target_index] = compute_column(fields)
            yield replace(chunk, rows=pa.table({str(index): arrays[index] for index in indices}))

    return replace(table, read_chunks=read_chunks, read_typed_chunks=read_chunks)
