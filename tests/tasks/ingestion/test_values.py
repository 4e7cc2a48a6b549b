import re

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    PROBABILITY_COLUMNS,
    RACES,
    assert_same_tables,
    get_cli_error,
    get_status_counts,
    invoke_cli,
)

import proxygap
from proxygap.tasks.formats import parsing


@pytest.mark.parametrize(
    ("race", "second", "ethnicity", "group"),
    [
        ("21", "", "2", "api"),
        ("5", "", "11", "hispanic"),
        ("6", "", "1", "hispanic"),
        ("2", "41", "2", "api"),
        ("3", "5", "2", "multiracial"),
        ("3", "", "3", "black"),
        ("White; Asian", "", "", "multiracial"),
        ("White", "", "Joint", None),
        ("7", "", "3", None),
    ],
)
def test_reported_race(race, second, ethnicity, group, loans):
    loans = loans[:200].assign(
        applicant_race_1=race,
        applicant_race_2=second,
        applicant_ethnicity_1=ethnicity,
        co_applicant_race_1="6",
    )
    rates = proxygap.run(loans).rates.query("estimator == 'reported' and applications > 0")
    assert list(rates["applicant_group"]) == ([group] if group in RACES else [])


@pytest.mark.parametrize(
    ("header", "yes", "no"),
    [("approved", "Y", "n"), ("Approval", 1, 0), ("approved", True, False), ("denied", 0, 1)],
)
def test_yes_no_decisions(header, yes, no, loans):
    loans = loans.query("action_taken != 4")
    recoded = loans.drop(columns="action_taken").assign(
        **{header: loans["action_taken"].map({1: yes, 3: no})}
    )
    assert_same_tables(proxygap.run(recoded), proxygap.run(loans))


def test_unknown_values_are_listed_on_the_terminal_only_and_can_be_mapped(loans, tmp_path, baseline_report):
    custom_codes = loans.assign(action_taken=loans["action_taken"].map({1: "OK-1", 3: "Zed", 4: "Withdrawn"}))
    custom_codes.to_csv(tmp_path / "custom_codes.csv")
    run = ("run", tmp_path / "custom_codes.csv", "--out", tmp_path / "out", "--no-page")
    assert "'OK-1', 'Zed'" in get_cli_error(*run)
    with pytest.raises(proxygap.InputError, match="--value decision:") as caught:
        proxygap.run(custom_codes)
    assert "Zed" not in str(caught.value)
    assert (
        invoke_cli(*run, "--value", "decision:ok-1=approved", "--value", "decision:Zed=denied").exit_code == 0
    )
    mapped = proxygap.run(custom_codes, values={"decision": {"OK-1": "approved", "Zed": "denied"}})
    assert_same_tables(mapped, baseline_report)


def test_columns_can_be_named_and_ignored(loans):
    renamed = loans.rename(columns={"census_tract": "Where", "action_taken": "What"}).assign(ethnicity=1)
    report = proxygap.run(renamed, columns={"tract": "where", "action_taken": "WHAT", "race": ""})
    assert_same_tables(report, proxygap.run(loans.drop(columns="race")))
    assert report.backtest.empty


@pytest.mark.parametrize(("role", "header"), [("ethnicity", "Hispanic?"), ("race", "ApplRace")])
def test_an_unrecognized_race_or_ethnicity_header_raises_a_question(role, header, loans, baseline_report):
    complete = loans.assign(
        race=loans["race"].replace("hispanic", "white"),
        ethnicity=np.where(loans["race"] == "hispanic", "Hispanic", "Not Hispanic"),
        grace_period=0,
        pct_hispanic=0.2,
    )
    renamed = complete.rename(columns={role: header})
    with pytest.raises(proxygap.InputError, match=f"{role}: '{header[:8]}"):
        proxygap.run(renamed)
    assert_same_tables(proxygap.run(renamed, columns={role: header}), baseline_report)
    summary = str(proxygap.run(complete.drop(columns=role)))
    assert ("No applicant is reported as Hispanic" in summary) == (role == "ethnicity")
    proxygap.run(renamed, columns={role: ""})


def test_where_ignores_case_and_number_spelling(loans):
    report = proxygap.run(loans.assign(loan_type=1.0), where={"Branch": ["main", "NORTH"], "loan_type": "01"})
    kept = loans.query("branch != 'Cañón'")
    assert get_status_counts(report)["filtered_out"] == len(loans) - len(kept)
    assert report.disparities.equals(proxygap.run(kept).disparities)


@pytest.mark.parametrize(
    "spelling",
    ["17 - Illinois", "17, Illinois", "17,Illinois", "IL - Illinois", "Illinois (IL)", "I.L.", "17.0"],
)
def test_a_state_is_parsed_and_selected_by_one_spelling_rule(spelling, loans, baseline_report):
    parts = loans.assign(state=spelling, county="031", census_tract=loans["census_tract"].str[5:])
    report = proxygap.run(parts, where={"state": "IL"})
    assert report.disparities.equals(baseline_report.disparities)


def test_the_report_names_a_where_value_that_no_file_has(loans, tmp_path):
    files = [tmp_path / "main.csv", tmp_path / "others.csv"]
    loans.query("branch == 'Main'").to_csv(files[0])
    loans.query("branch != 'Main'").to_csv(files[1])
    assert "No row has branch=Nrth, which" in str(
        proxygap.run(files, where={"branch": ["main", "Nrth", "cañón"]})
    )
    summary = str(proxygap.run(files, where={"branch": ["main", "North"]}))
    assert "No row has" not in summary and "keeps no row" not in summary
    assert "--where keeps no row of 'others.csv'." in str(proxygap.run(files, where={"branch": ["main"]}))


@pytest.mark.parametrize(
    ("spelling", "expected_unmatched"),
    [("Main,Cañón", []), ("Austin, TX", []), ("Main,Nrth", ["branch=Nrth"])],
)
def test_commas_in_a_where_flag_raise_no_false_warning(spelling, expected_unmatched, loans, tmp_path):
    loans.replace({"branch": {"North": "Austin, TX"}}).to_csv(tmp_path / "a.csv")
    result = invoke_cli(
        "run", tmp_path / "a.csv", "--out", tmp_path / "out", "--no-page", "--where", f"branch={spelling}"
    )
    assert (
        result.exit_code == 0 and re.findall(r"No row has (.*), which", result.stdout) == expected_unmatched
    )


def test_a_control_may_be_in_thousands_and_millions(loans):
    thousands = np.random.default_rng(0).integers(20, 1500, len(loans))
    spelling = [f"${amount / 1000}M" if amount >= 1000 else f"{amount}K" for amount in thousands]
    actual, expected = (
        proxygap.run(loans.assign(income=income), controls="income")
        for income in (spelling, 1000 * thousands)
    )
    assert_same_tables(actual, expected)


def test_a_date_gives_the_year_to_keep_or_report_by(loans):
    years = np.resize([2016, 2017, 2018], len(loans))
    dated = loans.drop(columns="activity_year").assign(action_date=[f"3/5/{year}" for year in years])
    settings = {"where": {"activity_year": [2016, 2018]}, "by": "year"}
    report = proxygap.run(dated, **settings)
    assert set(report.rates["year"].dropna()) == {"2016", "2018"}
    assert_same_tables(report, proxygap.run(loans.assign(activity_year=years), **settings))


@pytest.mark.parametrize(
    ("text", "decimal_comma", "number"),
    [
        ("$1,234.50", False, 1234.5),
        ("1.234,50", False, 1234.5),
        ("1,234", False, 1234),
        ("1,234", True, 1.234),
        ("1.234", True, 1234),
        ("0,125", False, 0.125),
        ("(3)", False, -3),
        ("1.5005E7", False, 15_005_000),
        ("Exempt", False, np.nan),
        ("inf", False, np.nan),
    ],
)
def test_numbers(text, decimal_comma, number):
    np.testing.assert_equal(parsing.parse_numbers(pa.array([text]), decimal_comma=decimal_comma), [number])


@given(st.floats(-1e9, 1e9), st.booleans())
def test_a_number_reads_back_in_either_convention(number, decimal_comma):
    text = f"{number:,.3f}"
    text = text.translate(str.maketrans(",.", ".,")) if decimal_comma else text
    assert parsing.parse_numbers(pa.array([text]), decimal_comma=decimal_comma)[0] == pytest.approx(
        number, abs=6e-4
    )


def test_a_probability_may_be_near_zero(loans, tmp_path):
    certain_loans = loans.assign(
        **{
            name: np.where(loans["race"] == race, 1, 1e-120)
            for race, name in zip(RACES, PROBABILITY_COLUMNS, strict=True)
        }
    )
    certain_loans = certain_loans[certain_loans["race"] != ""]
    certain_loans.to_csv(tmp_path / "a.csv")
    assert proxygap.run(tmp_path / "a.csv").disparities.equals(proxygap.run(certain_loans).disparities)


def test_unicode_equivalent_text_gives_the_same_tables(loans):
    fullwidth_digits = {digit: digit + 0xFEE0 for digit in b"0123456789"}
    variant = loans.assign(
        branch=loans["branch"].str.normalize("NFD"),
        **{
            name: loans[name].astype(str).str.translate(fullwidth_digits)
            for name in ("census_tract", "action_taken")
        },
    )
    assert_same_tables(*(proxygap.run(frame, where={"branch": "Cañón"}) for frame in (variant, loans)))
