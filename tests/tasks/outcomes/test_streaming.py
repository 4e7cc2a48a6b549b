"""A report does not depend on how its rows are ordered, chunked or stored."""

import numpy as np
import pandas as pd
import pytest
from support import assert_same_tables, make_loans, simulate_export

import proxygap

READER = "proxygap.tasks.outcomes.batch_reader"


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    """Simulated loans in which a third of the denials lack a tract, so that the others are reweighted."""
    loans = simulate_export(tmp_path_factory.mktemp("export"), rows=3000, states=["RI"])
    loans.loc[(loans.index % 3 == 0) & (loans["decision"] == "Declined"), "census_tract"] = None
    return loans.assign(tier=loans["credit_score"] // 100, office=np.minimum(loans.index % 10, 2))


@pytest.mark.parametrize("settings", [{}, {"by": ["branch"], "controls": ["income"]}])
def test_a_report_is_independent_of_input_batches_and_row_order(settings, monkeypatch):
    loans = make_loans(6000).assign(income=np.random.default_rng(1).integers(20, 23, 6000))
    monkeypatch.setattr(f"{READER}.CHUNK_ROWS", 1000)
    expected = proxygap.run(loans, **settings)
    for name in (
        "formats.columnar.BATCH_ROWS",
        "ingestion.loading.INSERT_ROW_COUNT",
        "ingestion.loading.MAX_AGGREGATED_ROWS",
    ):
        monkeypatch.setattr(f"proxygap.tasks.{name}", 700)
    monkeypatch.setattr(f"{READER}.STREAM_ROWS", 333)
    assert_same_tables(proxygap.run(loans[::-1], **settings), expected)


@pytest.mark.parametrize(
    ("customer_count", "settings"),
    [(0, {"by": "office", "outcomes": "rate_spread"}), (2000, {"controls": ["tier", "branch"]})],
)
def test_chunks_on_disk_change_only_the_rounding(export, customer_count, settings, monkeypatch):
    loans = export.assign(customer_id=export.index % customer_count) if customer_count else export
    expected = proxygap.run(loans, **settings)
    monkeypatch.setattr(f"{READER}.CHUNK_ROWS", 700)
    monkeypatch.setattr("proxygap.tasks.outcomes.adjusted.control_fitting.MAX_CELLS", 0)
    for name, table in proxygap.run(loans, **settings).tables.items():
        pd.testing.assert_frame_equal(table, expected.tables[name], rtol=1e-6, atol=1e-9, obj=name)
