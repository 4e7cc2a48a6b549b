"""Companies and trusts, which HMDA marks with race and ethnicity not applicable."""

import pandas as pd
import pytest
from support import assert_same_tables, get_status_counts, make_loans

import proxygap
from proxygap.tasks.common.errors import InputError

PERSONS = make_loans(1500).query("race != ''").rename(columns={"race": "applicant_race_1"})
PERSONS["applicant_ethnicity_1"] = "2"
PERSONS["applicant_sex"] = 1 + PERSONS.index % 2


def add_rows(count=200, action=1, **codes):
    """The persons, and `count` rows with `codes` in the tracts of Black applicants."""
    others = PERSONS.query("applicant_race_1 == 'black'").sample(count, replace=True, random_state=0)
    return pd.concat([PERSONS, others.assign(action_taken=action, **codes)])


@pytest.mark.parametrize(
    ("race", "ethnicity", "count", "attribute"),
    [("7", "4", 200, "race"), ("Not applicable", "NOT APPLICABLE", 3000, "race"), ("7", "4", 200, "sex")],
)
def test_companies_are_counted_and_change_no_estimate(race, ethnicity, count, attribute):
    report = proxygap.run(
        add_rows(count, applicant_race_1=race, applicant_ethnicity_1=ethnicity), attribute=attribute
    )
    expected = proxygap.run(PERSONS, attribute=attribute)
    for name in expected.tables.keys() - {"accounting", "issues"}:
        pd.testing.assert_frame_equal(report.tables[name], expected.tables[name], obj=name)
    assert "companies_excluded" in set(report.issues["code"]) - set(expected.issues["code"])
    assert get_status_counts(report) == get_status_counts(expected) | {"non_natural_person": count}
    decided_count = count + (PERSONS["action_taken"] != 4).sum()
    assert report.manifest["firm_share"] == round(count / decided_count, 4)


@pytest.mark.parametrize(("action", "status"), [(6, "purchased"), (4, "non_natural_person")])
def test_only_a_purchased_loan_keeps_its_status(action, status):
    report = proxygap.run(add_rows(action=action, applicant_race_1="7", applicant_ethnicity_1="4"))
    assert get_status_counts(report)[status] == 200
    assert report.accounting["rows"].sum() == len(PERSONS) + 200


@pytest.mark.parametrize(("sex", "expected_count"), [(4, 200), (1, None)])
def test_sex_and_age_mark_a_company_together_in_a_file_without_race(sex, expected_count):
    loans = (
        add_rows(applicant_sex=sex, applicant_age=8888)
        .drop(columns=["applicant_race_1", "applicant_ethnicity_1"])
        .fillna({"applicant_age": 40})
    )
    assert get_status_counts(proxygap.run(loans, attribute="sex")).get("non_natural_person") == expected_count


@pytest.mark.parametrize(("ethnicity", "values"), [("3", {}), ("4", {"race": {"7": "unreported"}})])
def test_one_marker_or_a_mapped_code_is_a_person_who_did_not_report(ethnicity, values):
    report = proxygap.run(add_rows(applicant_race_1="7", applicant_ethnicity_1=ethnicity), values=values)
    assert_same_tables(report, proxygap.run(add_rows(applicant_race_1="6", applicant_ethnicity_1="3")))
    assert report.manifest["firm_share"] == 0


def test_a_file_of_companies_only_names_the_setting_that_makes_them_persons():
    with pytest.raises(InputError, match="race:7=unreported"):
        proxygap.run(PERSONS.assign(applicant_race_1=7, applicant_ethnicity_1=4))
