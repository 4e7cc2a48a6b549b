"""Row filters for report tables, whose text may be dictionary-encoded."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def filter_rows(table: pa.Table, **keys: Any) -> pa.Table:
    """The rows of `table` in which each column named in `keys` has the given value."""
    # Masks, because an Arrow expression would run on threads that may outlive the interpreter, and abort it.
    for name, value in keys.items():
        table = table.filter(
            pa.chunked_array([_compare_equal(chunk, value) for chunk in table[name].chunks], pa.bool_())
        )
    return table


def _compare_equal(column: pa.Array, value: Any) -> pa.Array:
    if pa.types.is_dictionary(column.type):  # Arrow would decode every row
        return pc.equal(column.dictionary, value).take(column.indices)
    return pc.equal(column, value)


def select_overall_rows(table: pa.Table, **keys: Any) -> list[dict[str, Any]]:
    """The rows for the segment `all` that match `keys`."""
    return filter_rows(table, segment="all", **keys).to_pylist()


def to_floats(column: pa.ChunkedArray) -> NDArray[np.float64]:
    """A numeric column as an array, with NaN for null."""
    return np.asarray(pc.fill_null(column.cast(pa.float64()), np.nan))
