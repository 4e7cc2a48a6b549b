import numpy as np
import pandas as pd
import pytest
from support import make_loans

import proxygap


@pytest.mark.parametrize(
    ("names", "settings"),
    [
        (False, {"where": {"branch": ["Main", "North"]}}),
        (True, {"by": ["branch"], "controls": ["score"], "outcomes": ["rate"]}),
    ],
)
def test_weights_give_the_tables_of_the_expanded_file(names, settings):
    random, row_count = np.random.default_rng(0), 500
    loans = make_loans(rows=row_count).assign(
        count=random.integers(0, 6, row_count),
        score=random.integers(550, 800, row_count),
        rate=random.normal(6, 1, row_count).round(2),
    )
    if names:
        loans["last_name"] = random.choice(["Garcia", "Washington", "Olson", "Kim"], row_count)
        loans.loc[::7, "census_tract"] = ""
    expanded = loans.loc[loans.index.repeat(loans["count"])].drop(columns="count")
    report, expected = proxygap.run(loans, weight="count", **settings), proxygap.run(expanded, **settings)
    assert report.accounting["rows"].sum() == len(expanded)
    for name, table in expected.tables.items():
        pd.testing.assert_frame_equal(report.tables[name], table, obj=name)


@pytest.mark.parametrize("weight", [-1, 1.5, None, "many", 10**6])
def test_invalid_weights_are_rejected(weight, loans):
    with pytest.raises(proxygap.InputError, match="--weight"):
        proxygap.run(loans.assign(count=weight), weight="count")
