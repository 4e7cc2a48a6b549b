import pandas as pd
import pytest
from support import assert_same_tables, get_cli_error, get_status_counts, invoke_cli

import proxygap


def recode_decisions(loans, **columns):
    """Each column gives its values for an approval, a denial and a withdrawal."""
    return loans.drop(columns="action_taken").assign(
        **{
            name: loans["action_taken"].map(dict(zip((1, 3, 4), values, strict=True)))
            for name, values in columns.items()
        }
    )


@pytest.mark.parametrize(
    ("columns", "roles"),
    [
        ({"approved": "YNN", "status": ["Funded", "Declined", "Withdrawn"]}, ["approved", "decision"]),
        ({"denied": [0, 1, 0], "status": ["Funded", None, "Withdrawn"]}, ["denied", "decision"]),
        ({"approved": [1, 0, 0], "denied": [0, 1, 0]}, None),
        ({"approved": ["Y", "", ""], "declined": ["", "Y", ""]}, None),
    ],
)
def test_a_withdrawal_is_no_denial_where_any_column_distinguishes_them(
    columns, roles, loans, baseline_report
):
    mapping = dict(zip(roles, columns, strict=True)) if roles else {}
    report = proxygap.run(recode_decisions(loans, **columns), columns=mapping)
    assert report.disparities.equals(baseline_report.disparities)
    assert get_status_counts(report)["withdrawn" if roles else "no_decision"] == sum(
        loans["action_taken"] == 4
    )


def test_declared_decision_columns_must_agree(loans):
    both = recode_decisions(loans, approval="YYN", decision=["Approved", "Denied", "Withdrawn"])
    with pytest.raises(proxygap.InputError) as error:
        proxygap.run(both, columns={"approved": "approval", "decision": "decision"})
    assert error.value.code == "conflicting_decisions"


@pytest.mark.parametrize("values", [[0, 1, None], ["N", "Y", ""], [False, True, None]])
def test_a_flag_under_a_neutral_header_needs_a_declared_role(values, loans, baseline_report):
    flagged = recode_decisions(loans, status=values)
    with pytest.raises(proxygap.InputError, match="--column denied=HEADER"):
        proxygap.run(flagged)
    assert proxygap.run(flagged, columns={"denied": "status"}).disparities.equals(baseline_report.disparities)


def test_a_column_declared_as_action_taken_has_hmda_codes(loans, baseline_report):
    renamed = loans.rename(columns={"action_taken": "status"})
    assert_same_tables(proxygap.run(renamed, columns={"action_taken": "status"}), baseline_report)


def test_a_code_with_its_label_is_read_by_the_label(loans, baseline_report):
    labelled = recode_decisions(loans, action_taken=["1 - Loan originated", "2: Denied", "3 (Withdrawn)"])
    labelled["race"] = loans["race"].replace("", "Unanswered")
    assert_same_tables(proxygap.run(labelled), baseline_report)


def test_a_flag_whose_no_is_a_blank_is_rejected_until_declared(loans, tmp_path):
    loans = loans.query("action_taken != 4")
    recode_decisions(loans, approved=["Y", "", ""]).to_csv(tmp_path / "a.csv")
    run = ("run", tmp_path / "a.csv", "--out", tmp_path / "out", "--no-page")
    assert "--value decision:=denied" in get_cli_error(*run)
    assert invoke_cli(*run, "--value", "decision:=denied").exit_code == 0
    assert pd.read_parquet(tmp_path / "out" / "disparities.parquet").equals(proxygap.run(loans).disparities)
