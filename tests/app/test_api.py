"""The types that the API accepts as inputs and settings."""

import io

import numpy as np
import pyarrow as pa
import pytest
from support import assert_same_tables, make_loans

import proxygap

LOANS = make_loans()


def test_any_collection_serves_as_a_list(tmp_path):
    LOANS.to_csv(tmp_path / "loans.csv", index=False)
    report = proxygap.run(
        tmp_path.glob("*.csv"),
        by=LOANS.columns[-1:],
        where={"action_taken": np.array([1, 3]), "activity_year": LOANS["activity_year"].max()},
        thresholds=np.array([0.25]),
    )
    where = {"action_taken": [1, 3], "activity_year": 2017}
    assert_same_tables(report, proxygap.run(LOANS, by="branch", where=where, thresholds=0.25))


@pytest.mark.parametrize("function", [proxygap.run, proxygap.score])
@pytest.mark.parametrize("source", [pa.table(LOANS), [LOANS, LOANS], io.StringIO("17031010100\n")], ids=type)
def test_other_inputs_are_rejected_with_the_accepted_types(function, source):
    with pytest.raises(proxygap.InputError, match="path or one pandas DataFrame"):
        function(source)
