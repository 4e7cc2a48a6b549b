"""Tables that are written to a temporary file and mapped back."""

import pyarrow as pa

from proxygap.tasks.common import table_spill


def test_spilled_tables_keep_their_order_and_values_outside_arrow_memory(monkeypatch):
    def make_table(row_count):
        return pa.table({"id": pa.array(map(str, range(row_count)), pa.string()).dictionary_encode()})

    monkeypatch.setattr(table_spill, "MAX_RESIDENT_BYTES", 1000)
    row_counts, initial_bytes = [3, 100_000, 0, 5], pa.total_allocated_bytes()
    tables = table_spill.spill_tables(map(make_table, row_counts))
    assert pa.total_allocated_bytes() - initial_bytes < 100_000
    for table, row_count in zip(table_spill.release_pages_between(tables), row_counts, strict=True):
        assert table["id"].to_pylist() == list(map(str, range(row_count)))
