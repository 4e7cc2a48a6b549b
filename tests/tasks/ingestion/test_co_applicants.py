"""Joint applications, by reported sex and race and by the two persons' names."""

import numpy as np
import pandas as pd
import pytest
from support import PROBABILITY_COLUMNS, get_estimate_row, invoke_cli, make_loans

import proxygap
from proxygap.tasks.common.errors import InputError

SEX_COLUMNS = ["p_male", "p_female", "p_joint"]


def repeat_rows(rows, columns):
    """40 applications for each row, half of them denied."""
    frame = pd.DataFrame(rows, columns=columns)
    return pd.concat([frame.assign(action_taken=action) for action in (1, 3)] * 20)


def count_reported(report):
    rates = report.rates.query("estimator == 'reported' and applications > 0")
    return dict(zip(rates["applicant_group"], rates["applications"] / 40, strict=True))


def score_names(**columns):
    return proxygap.score(
        pd.DataFrame(columns).assign(census_tract="17031825000", year=2023), co_applicants="either"
    )


def test_reported_sex_follows_derived_sex():
    rows = [(1, 5), (1, 1), (1, 3), (2, 5), (2, 2), (1, 2), (2, 1), (6, 5), (1, 6), (3, 2)]
    report = proxygap.run(repeat_rows(rows, ["applicant_sex", "co-applicant_sex"]), attribute="sex")
    assert count_reported(report) == {"male": 3, "female": 2, "joint": 4}
    derived = repeat_rows(["Male", "Female", "Joint", "Sex Not Available"], ["derived_sex"])
    assert count_reported(proxygap.run(derived, attribute="sex")) == {"male": 1, "female": 1, "joint": 1}


def test_joint_applications_create_no_gap_for_women_under_the_first_name_proxy():
    singles = repeat_rows([("Robert", ""), ("Susan", "")] * 5, ["Buyer First Name", "Co-Buyer First Name"])
    couples = repeat_rows([("Robert", "Susan")] * 5, singles.columns[:2]).assign(action_taken=1)
    gaps = proxygap.run(pd.concat([singles, couples]), attribute="sex").disparities
    assert get_estimate_row(gaps, "map", "female")["gap"] == 0
    assert get_estimate_row(gaps, "map", "joint")["gap"] == -0.5
    assert get_estimate_row(gaps, "weighted", "female")["gap"] == pytest.approx(0, abs=0.01)


def test_sex_probabilities_are_products_of_the_two_persons():
    singles = proxygap.score(pd.DataFrame({"first_name": ["Jordan", "Leslie"]}), attribute="sex")
    (first_male, first_female, joint), (second_male, second_female, _) = singles[SEX_COLUMNS].to_numpy()
    male, female = first_male * second_male, first_female * second_female
    assert joint == 0
    for columns in (
        {"first_name": "Jordan", "co_applicant_first_name": "Leslie"},
        {"first_name": "Jordan", "Co-Borrower Name": "Leslie Ruiz"},
        {"full_name": "Jordan & Leslie Smith"},
        {"full_name": "Smith, Jordan and Leslie"},
    ):
        scores = proxygap.score(pd.DataFrame([columns]), attribute="sex")
        assert scores[SEX_COLUMNS].iloc[0].tolist() == pytest.approx([male, female, 1 - male - female])


def test_a_co_applicant_of_unknown_sex_leaves_no_probabilities():
    names = pd.DataFrame({"first_name": "Robert", "co_first_name": ["Qzxv", ""], "co_last_name": "Ruiz"})
    assert proxygap.score(names, attribute="sex")[SEX_COLUMNS].isna().all(axis=None)


def test_a_placeholder_is_no_co_applicant():
    placeholders = ["", "NULL", "No co-applicant"]
    names = pd.DataFrame(
        {"first_name": "Robert", "co_first_name": placeholders, "co_last_name": placeholders}
    )
    assert proxygap.score(names, attribute="sex")["p_joint"].tolist() == [0, 0, 0]


def test_reported_race_of_either_applicant():
    rows = [(5, 2, 8, 5), (5, 2, 5, 2), (5, 2, 3, 2), (5, 2, 5, 11), (2, 2, 3, 2), (6, 3, 3, 2), (6, 3, 5, 2)]
    loans = repeat_rows(
        rows, ["applicant_race_1", "applicant_ethnicity_1", "co_applicant_race_1", "co_applicant_ethnicity_1"]
    )
    assert count_reported(proxygap.run(loans)) == {"white": 4, "api": 1}
    either = count_reported(proxygap.run(loans, co_applicants="either"))
    assert either == {"white": 2, "black": 2, "hispanic": 1, "api": 1}


def test_either_applies_the_same_rule_to_two_surnames():
    applicant, co_applicant = score_names(last_name=["Olson", "Garcia"], co_last_name="")[
        PROBABILITY_COLUMNS
    ].to_numpy()
    expected = applicant + applicant[0] * co_applicant
    expected[0] = applicant[0] * co_applicant[0]
    scores = score_names(last_name="Olson", **{"Co-Buyer Last Name": ["Garcia", "OLSON", "Qzxv"]})
    np.testing.assert_allclose(scores[PROBABILITY_COLUMNS], [expected, applicant, applicant], atol=1e-12)


def test_a_shared_surname_moves_only_by_the_first_names():
    applicant, co_applicant = score_names(full_name=["John Lee", "Wei Lee"])[PROBABILITY_COLUMNS].to_numpy()
    (pair,) = score_names(full_name=["John & Wei Lee"])[PROBABILITY_COLUMNS].to_numpy()
    assert pair.sum() == pytest.approx(1)
    assert pair[0] == pytest.approx(co_applicant[0]) and pair[0] < applicant[0] and pair[3] > applicant[3]


@pytest.mark.parametrize("header", ["Co-Buyer Last Name", "Secondary Borrower Name"])
def test_an_unused_co_applicant_name_is_reported(header, tmp_path):
    loans = make_loans(300).assign(last_name="Olson", co_applicant_sex_name="Male", **{header: "Garcia"})
    assert proxygap.run(loans).manifest["unused_co_applicant_columns"] == [header]
    loans.to_csv(tmp_path / "loans.csv", index=False)
    assert header in invoke_cli("score", tmp_path / "loans.csv", "--out", tmp_path / "scores.csv").output
    with pytest.warns(UserWarning, match="co-applicant"):
        proxygap.score(loans)
    report = proxygap.run(loans, co_applicants="either", columns={"co_applicant_last_name": header})
    assert report.manifest["unused_co_applicant_columns"] == []


def test_either_needs_a_co_applicant_column(loans):
    with pytest.raises(InputError, match="co_applicant_race=HEADER"):
        proxygap.run(loans, co_applicants="either")
