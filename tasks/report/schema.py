"""The Arrow schema of each report table, and the functions that build tables in it."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from proxygap.tasks.report.columns import CODED_TEXT, COLUMNS, NUMBER, TEXT
from proxygap.tasks.report.table_specs import TABLES

FORMAT_VERSION = 2

# The report format fixes these, so that a new table never renames a user's `--by` column.
RESERVED_SEGMENT_NAMES = (
    "adjusts",
    "behind_proxy",
    "census_tract",
    "controls",
    "deviation",
    "group_basis",
    "higher_is_better",
    "is_binary",
    "is_headline",
    "is_pooled",
    "kind",
    "levels",
    "mean",
    "meaning",
    "minority_share",
    "model_input",
    "moves_decision",
    "names_used",
    "parameters_json",
    "place_level",
    "population",
    "rank",
    "reveals_group",
    "rows",
    "settings_changed",
    "severity",
    "strength",
)


def get_segment_column_name(name: str) -> str:
    """The report column for a `--by`: `name`, prefixed with `by_` if it is reserved or a segment table has it."""
    key = name.casefold()
    is_taken = any("segment" in spec.columns and key in spec.columns for spec in TABLES.values())
    return f"by_{name}" if is_taken or key in RESERVED_SEGMENT_NAMES else name


def get_schema(table: str, by: Sequence[str] = ()) -> pa.Schema:
    """The schema of the table named `table`, with a column after `segment` for each name in `by`."""
    fields = []
    for name in TABLES[table].columns:
        fields.append(pa.field(name, COLUMNS[name].type, metadata={"meaning": COLUMNS[name].meaning}))
        if name == "segment":
            fields += [pa.field(get_segment_column_name(by_name), TEXT) for by_name in by]
    return pa.schema(fields)


def conform_columns(table: str, columns: Mapping[str, pa.Array], by: Sequence[str] = ()) -> pa.Table:
    """Columns in a table's order and types, with text as `CODED_TEXT`. One that is not given is null."""
    schema = _replace_type(get_schema(table, by), TEXT, CODED_TEXT)
    row_count = len(next(iter(columns.values()), ()))
    arrays = [
        columns[field.name].cast(field.type) if field.name in columns else pa.nulls(row_count, field.type)
        for field in schema
    ]
    return pa.table(arrays, schema=schema)


def get_published_schema(schema: pa.Schema) -> pa.Schema:
    """`schema` as readers see it, with plain strings for dictionary-encoded text."""
    return _replace_type(schema, CODED_TEXT, TEXT)


def decode_dictionaries(table: pa.Table) -> pa.Table:
    return table.cast(get_published_schema(table.schema))


def _replace_type(schema: pa.Schema, old_type: pa.DataType, new_type: pa.DataType) -> pa.Schema:
    return pa.schema(field.with_type(new_type) if field.type == old_type else field for field in schema)


def convert_to_nullable(values: Any) -> pa.Array:
    """An array of floats, with null for NaN and infinity."""
    is_valid = np.packbits(np.isfinite(values), bitorder="little")
    return pa.Array.from_buffers(NUMBER, len(values), [pa.py_buffer(is_valid), pa.py_buffer(values)])


def build_table(table: str, rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    """Build the table named `table` from a small number of `rows`. NaN and infinite values become null."""
    finite_rows = [
        {name: value for name, value in row.items() if not isinstance(value, float) or math.isfinite(value)}
        for row in rows
    ]
    return pa.Table.from_pylist(finite_rows, get_schema(table))
