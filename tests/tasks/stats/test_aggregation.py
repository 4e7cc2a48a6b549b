"""Packed counting, against pandas."""

import pandas as pd
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from proxygap.tasks.stats import aggregation

# With the extremes, rows are too varied to pack into one number.
VALUES = st.integers(-2, 2) | st.sampled_from([-(2**40), 2**40])
ROWS = st.lists(st.tuples(VALUES, VALUES, st.integers(0, 1)), min_size=1, max_size=60)
KEYS = ["a", "b", "digest"]


def build_table(rows):
    return pa.table(pd.DataFrame(rows, columns=KEYS)).replace_schema_metadata()


def count_by_key(table):
    return table.to_pandas().groupby(KEYS)["n"].sum().to_dict()


@given(ROWS, ROWS)
def test_aggregation_keeps_every_count(first, second):
    rows = aggregation.add_unit_weights(build_table(first)[:0])
    for part in (build_table(first)[:0], build_table(first), build_table(second), build_table(first)[:0]):
        rows = aggregation.aggregate_rows(pa.concat_tables([rows, aggregation.add_unit_weights(part)]))
    assert count_by_key(rows) == pd.Series(first + second).value_counts().to_dict()
