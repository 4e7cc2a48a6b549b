"""Ambiguous columns and codes stop a run, and `init` writes the study file that answers them."""

import stat
import tomllib

import pandas as pd
import pytest
from support import RACES, get_cli_error, invoke_cli, make_loans

import proxygap
from proxygap.tasks.formats.table import Table
from proxygap.tasks.ingestion.questions import list_column_questions
from proxygap.tasks.study import Study

LOANS = make_loans(rows=400)
EXPORT = LOANS.drop(columns="action_taken").assign(
    decision=LOANS["action_taken"].map({1: "Approved", 3: "Denied", 4: "Withdrawn"})
)
RACE_CODES = {race: str(code) for code, race in enumerate(sorted(RACES), 1)}
CASES = {
    "two decisions": (
        EXPORT.assign(final_decision=EXPORT["decision"], decision="Approved"),
        ['decision = "final_decision"'],
    ),
    "keyword candidate": (EXPORT.assign(underwriter_decision="Approved"), ['decision = "decision"']),
    "decision codes": (
        EXPORT.assign(decision=LOANS["action_taken"].map({1: 1, 3: 2, 4: 3})),
        ['"1" = "approved"', '"2" = "denied"', '"3" = "withdrawn"'],
    ),
    "race codes": (
        EXPORT.assign(race=EXPORT["race"].map(RACE_CODES)),
        [f'"{code}" = "{race}"' for race, code in RACE_CODES.items()],
    ),
    "vehicle year": (
        EXPORT.drop(columns="activity_year").assign(Year=2009, application_date="2017-05-06"),
        ['date = "application_date"'],
    ),
    "count": (EXPORT.value_counts().reset_index(), ['weight = "count"']),
    "not a count": (EXPORT.assign(weight=3500), ['weight = ""']),
}


@pytest.fixture(scope="module")
def expected_gaps():
    return proxygap.run(LOANS).disparities


@pytest.mark.parametrize("case", CASES)
def test_an_export_runs_after_init_and_its_answers(case, expected_gaps, tmp_path):
    export, answers = CASES[case]
    export.to_csv(tmp_path / "loans.csv", index=False)
    study_path = tmp_path / "study.toml"
    assert invoke_cli("init", tmp_path / "loans.csv", "--out", study_path).exit_code == 0
    assert "open questions" in get_cli_error("run", "--study", study_path)
    text = study_path.read_text()
    for answer in answers:
        template = f"# {answer}" if f"# {answer}" in text else f'# {answer.partition(" = ")[0]} = ""'
        text = text.replace(template, answer)
    study_path.write_text(text)
    assert "Mapping of loans.csv" in invoke_cli("run", "--study", study_path, "--no-page").output
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "report" / "disparities.parquet"), expected_gaps)


def test_one_message_lists_every_question_and_no_value():
    export = EXPORT.assign(decline_flag=0, race="Zebedee", zip="60614", dealer_zip="60939", n=1)
    with pytest.raises(proxygap.InputError) as error:
        proxygap.run(export)
    for expected in ("'decline_flag'", "'dealer_zip'", "--column zip=", "--value race:", "--weight"):
        assert expected in str(error.value)
    assert "Zebedee" in error.value.details and "Zebedee" not in str(error.value)


@pytest.mark.parametrize(
    ("header", "settings", "question_count"),
    [
        ("decision zip applicant_zip", {}, 1),
        ("decision dealer_zip", {}, 1),
        ("decision zip Year FundedDate", {}, 1),
        ("decision zip year birth_date", {}, 0),
        ("status decline_flag tract", {}, 1),
        ("decision tract race CustEthnicity", {}, 1),
        ("decision tract dealer_zip", {}, 0),
        ("decision tract sex gender", {}, 0),
        ("decision tract sex gender", {"attribute": "sex"}, 1),
        ("decision tract loan_status", {"defaulted": "loan_status"}, 0),
        ("decision tract decision_date denial_reason approved_amount marital_status grace_period", {}, 0),
        ("action_taken is_approved census_tract county county_name derived_race applicant_race_1", {}, 0),
    ],
)
def test_only_roles_in_use_raise_questions(header, settings, question_count):
    table = Table(name="loans.csv", header=header.split(), read_chunks=lambda indices: iter(()))
    assert len(list_column_questions(table, Study(**settings))) == question_count


def test_the_manifest_records_each_meaning_and_its_origin():
    report = proxygap.run(
        LOANS.assign(race=LOANS["race"].replace("white", "9")), values={"race": {9: "white"}}
    )
    mapping = report.manifest["sources"][0]["mapping"]
    assert (mapping["action_taken"]["origin"], mapping["race"]["origin"]) == ("layout", "header")
    assert mapping["action_taken"]["codes"]["3"] == {"meaning": "denied", "origin": "layout"}
    assert mapping["race"]["codes"]["9"] == {"meaning": "white", "origin": "setting"}


def test_init_writes_a_private_escaped_file_without_applicant_values(tmp_path):
    names = [f"Zebedee{index}" for index in range(len(EXPORT))]
    export = EXPORT.assign(last_name="Quixote", street_address="1 Elm St", race=names, memo=names)
    export['Dealer "Zip"\\\nout = 1'], export["zip"], export["tier"] = "60939", "60614", 'A"\x7f\nB'
    export.to_parquet(tmp_path / "loans.parquet")
    command = ("init", tmp_path / "loans.parquet", "--out", tmp_path / "study.toml")
    assert invoke_cli(*command).exit_code == 0
    text = (tmp_path / "study.toml").read_text()
    assert not [value for value in ("Zebedee", "Quixote", "Elm", "60614") if value in text]
    assert tomllib.loads(text.replace('# zip = "Dealer', 'zip = "Dealer'))["columns"]["zip"] in export
    assert stat.S_IMODE((tmp_path / "study.toml").stat().st_mode) == 0o600
    assert "--overwrite" in get_cli_error(*command)


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "a.csv", "--year", "2020", "--year=2021"],
        ["run", "a.csv", "--column", "zip=a", "--column", "zip=b"],
        ["fetch", "hmda", "--year", "2020", "--year", "2021"],
    ],
)
def test_a_single_valued_flag_given_twice_is_an_error(arguments):
    assert "takes one value" in get_cli_error(*arguments)
