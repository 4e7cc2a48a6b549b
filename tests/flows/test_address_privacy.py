"""No street address reaches Prefect's database or a flow's log, whether the run succeeds or fails."""

import pandas as pd
import pytest
from prefect import settings
from prefect.logging.handlers import APILogHandler
from support import find_files_containing

from proxygap.flows.study_flow import study_flow
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.study import make_study


def test_flow_records_no_address(server, tmp_path, caplog):
    loans = tmp_path / "loans.csv"
    addresses = [f"{number} QUIXOTIC AVE, CHICAGO, IL 60626" for number in range(100)]
    pd.DataFrame({"address": addresses, "approved": [0, 1] * 50}).to_csv(loans, index=False)
    report = study_flow(make_study(inputs=[loans]))
    assert "address_index_missing" in report.tables["issues"]["code"].to_pylist()

    loans.write_text(loans.read_text() + "1 QUIXOTIC AVE, CHICAGO, IL 60626,1\n" * 100)  # unquoted commas
    with pytest.raises(InputError) as error:
        study_flow(make_study(inputs=[loans]))
    APILogHandler().flush()
    home = settings.get_current_settings().home
    assert find_files_containing("no address index", home)
    assert not find_files_containing("QUIXOTIC", home)
    assert "QUIXOTIC" not in str(error.value) + caplog.text
