import pandas as pd
import pytest
from support import get_cli_error, make_loans

import proxygap


def write_csv_files(tmp_path, **frames):
    for name, frame in frames.items():
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
    return [tmp_path / f"{name}.csv" for name in frames]


@pytest.mark.parametrize("other_extract", [{"year": 2016}, {"county": "06037"}])
def test_originations_only_are_not_pooled_with_all_records(other_extract, loans, tmp_path):
    originations = make_loans(seed=1, **other_extract).query("action_taken == 1")
    message = get_cli_error(
        "run",
        *write_csv_files(tmp_path, all_records=loans, originations=originations),
        "--out",
        tmp_path / "out",
    )
    assert f"originations.csv has no denials among its {len(originations):,} decisions" in " ".join(
        message.split()
    )


def test_a_year_of_originations_only_raises_a_warning_within_one_file(loans):
    both = pd.concat([loans, make_loans(seed=1, year=2016).query("action_taken == 1")])
    assert f"no denials among its {len(both) - len(loans):,} decisions of 2016" in str(proxygap.run(both))


def test_files_split_by_status_or_from_a_sorted_export_are_pooled(loans, tmp_path, baseline_report):
    all_records, is_originated = baseline_report, loans["action_taken"] == 1
    split_by_status = proxygap.run(
        write_csv_files(tmp_path, originations=loans[is_originated], rest=loans[~is_originated])
    )
    sorted_loans = loans.sort_values("action_taken")
    split_by_row = proxygap.run(
        write_csv_files(tmp_path, first=sorted_loans[:600], second=sorted_loans[600:])
    )
    for report in (split_by_status, split_by_row):
        pd.testing.assert_frame_equal(report.disparities, all_records.disparities)
    assert "has no denials" not in str(split_by_status) and "first.csv has no denials" in str(split_by_row)
