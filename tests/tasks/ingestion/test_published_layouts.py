"""Field names, codes and units as their publishers define them."""

import numpy as np
import pytest
from support import PROBABILITY_COLUMNS, RACES, assert_same_tables, invoke_cli, make_loans

import proxygap
from proxygap.tasks.formats.layouts import LAYOUTS
from proxygap.tasks.formats.table import Table
from proxygap.tasks.ingestion.column_mapping import ColumnMapping


def make_columns(header):
    return ColumnMapping(Table(name="lar.csv", header=header, read_chunks=lambda indices: iter(())), {})


def test_section_1071_has_its_own_codes(loans, baseline_report):
    races = {"white": "5", "black": "3;31", "api": "2;972", "aian": "971", "multiracial": "37;5", "": "966"}
    register = loans[["action_taken"]].assign(
        action_taken_date="20171101",
        census_tract_number=loans["census_tract"],
        po_1_race=loans["race"].map(races).fillna("988"),
        po_1_ethnicity=np.where(loans["race"] == "hispanic", "977", "2"),
    )
    assert_same_tables(proxygap.run(register), baseline_report)
    with pytest.raises(proxygap.InputError, match="decision values that are not understood"):
        proxygap.run(register.replace({"action_taken": {4: 6}}))  # a purchased loan in HMDA only


@pytest.mark.parametrize(("role", "field"), [("race", "applicant_race_1"), ("sex", "applicant_sex")])
def test_hmda_codes_apply_only_under_hmda_field_names(role, field, loans):
    coded = loans.drop(columns="race").assign(**{field: np.arange(len(loans)) % 2 + 1})
    assert proxygap.run(coded, attribute=role).manifest["sources"][0]["mapping"][role]["origin"] == "layout"
    with pytest.raises(proxygap.InputError, match=f"--value {role}:"):
        proxygap.run(coded.rename(columns={field: role}), attribute=role)


@pytest.mark.parametrize(
    ("year", "layout", "unit"), [(2017, "modified_2017", 1000), (2018, "modified_early", 1)]
)
def test_every_header_of_the_specifications_is_its_field(year, layout, unit, real):
    header = (real / "hmda-specs" / f"{year}_Modified_LAR_Header.csv").read_text().strip().split(",")
    columns = make_columns(header)
    indices = [columns.get_column_index(field, "--by") for field in LAYOUTS[layout].columns[1:]]
    assert indices == list(range(1, len(header)))
    assert columns.get_unit("loan_amount") == unit


def test_the_specifications_names_for_age_score_and_amount():
    header = ["Action Taken", "Age of Applicant >= 62", "Credit Score of Applicant or Borrower"]
    assert list(map(make_columns(header).get_role, header)) == [
        "action_taken",
        "age_above_62",
        "credit_score",
    ]
    assert make_columns(["Respondent-ID", "Agency Code", "Loan Amount"]).get_unit("loan_amount") == 1000


def test_a_lender_before_2018_is_agency_code_and_respondent_id(loans):
    loans = loans.assign(respondent_id=451965, agency_code=np.where(loans.index < 600, 9, 5))
    assert set(proxygap.run(loans, by="lei").rates["lei"].dropna()) == {"9-0000451965", "5-0000451965"}
    accounting = proxygap.run(loans, where={"lei": "9-0000451965"}).accounting.set_index("status")
    assert accounting["rows"]["filtered_out"] == len(loans) - 600
    with pytest.raises(proxygap.InputError, match="agency code"):
        proxygap.run(loans, where={"lei": "0000451965"})


@pytest.mark.parametrize(
    ("name", "recoded"), [("occupancy_type", "2 (before 2018)"), ("owner_occupancy", "2 (from 2018)")]
)
def test_occupancy_codes_of_the_two_eras_do_not_mix(name, recoded, tmp_path):
    for year, field in ((2017, "owner_occupancy"), (2018, "occupancy_type")):
        loans = make_loans(rows=300, year=year, seed=year).assign(**{field: [1, 2] * 150})
        loans.to_csv(tmp_path / f"{year}.csv", index=False)
    report = proxygap.run(tmp_path / "*.csv", by=name)
    assert set(report.rates[name].dropna()) == {"1", "2", recoded}


@pytest.mark.parametrize(
    "header",
    [
        "pred.whi pred.bla pred.his pred.asi - - pred.oth",  # wru
        "pr_white pr_black pr_hisp pr_asian pr_aian - pr_other",  # birdie
        "white black hispanic api native multiple -",  # surgeo
    ],
)
def test_the_probability_headers_of_other_packages(header):
    roles = [*PROBABILITY_COLUMNS, "p_other"]
    expected = {role: name for role, name in zip(roles, header.split(), strict=True) if name != "-"}
    columns = make_columns(list(expected.values()))
    assert {role: columns.get_header(role) for role in columns.filter_present_roles(*roles)} == expected
    assert not make_columns(list(RACES[:2])).filter_present_roles(*PROBABILITY_COLUMNS)


def test_calibrate_keeps_only_year(tmp_path):
    make_loans().to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "study.toml").write_text('inputs = ["loans.csv"]\nonly_year = 2016')
    result = invoke_cli("calibrate", "--study", tmp_path / "study.toml", "--out", tmp_path / "constants.json")
    assert result.exit_code == 2 and "keeps none" in result.stderr
