"""Several attributes from one scan, and what a scan keeps for the analysis."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import (
    find_files_containing,
    get_cli_error,
    get_estimate_row,
    invoke_cli,
    make_loans,
    simulate_export,
)

import proxygap
from proxygap.flows.pipeline import analyze_applications, run_study
from proxygap.tasks.common.database import open_database
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.geography.geocoder_factory import make_geocoder
from proxygap.tasks.ingestion.customers import hash_customer_ids
from proxygap.tasks.ingestion.partitions import merge_partitions, read_partition
from proxygap.tasks.report.manifest import is_report_of
from proxygap.tasks.study import make_study

ATTRIBUTES = ["race", "sex", "age"]


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    directory = tmp_path_factory.mktemp("export")
    loans = simulate_export(directory, rows=2000, states=["IL"])
    birth_dates = (2023 - loans.pop("age")).astype(str) + "-11-27"
    loans.assign(dob=birth_dates, customer_no=[f"CIF{index // 2}X" for index in loans.index]).to_csv(
        directory / "loans.csv", index=False
    )
    return directory / "loans.csv"


def make_partition(path, study, directory):
    return read_partition(path, study, directory, settings_key=None, make_geocoder=make_geocoder)


def test_each_attribute_equals_a_single_attribute_run(export):
    settings = {"controls": "credit_score", "by": "year"}
    report = proxygap.run(export, attribute=ATTRIBUTES, reference="female", **settings)
    for attribute in ATTRIBUTES:
        reference = "female" if attribute == "sex" else None
        expected = proxygap.run(export, attribute=attribute, reference=reference, **settings)
        assert report.manifest["attributes"][attribute]["proxy"] == expected.manifest["proxy"]
        assert expected.manifest["settings"]["attribute"] == attribute
        for name, table in expected.tables.items():
            actual = report.tables[name]
            if "attribute" in actual:
                actual = actual[actual["attribute"] == attribute].reset_index(drop=True)
            elif attribute != ATTRIBUTES[0]:
                continue  # a table with no `attribute` column is the first attribute's
            pd.testing.assert_frame_equal(actual, table, check_exact=True, check_dtype=False, obj=name)


def test_the_input_is_scanned_once_and_a_backfill_partition_gives_the_same_tables(export, tmp_path):
    study, step_names = make_study(attribute=ATTRIBUTES, reference="female"), []

    def record_step(function):
        step_names.append(function.__name__)
        return function

    expected = run_study(study, [export], step=record_step)
    assert (step_names.count("load_applications"), step_names.count("run_analyses")) == (1, 3)
    partition = make_partition(export, study, tmp_path)
    assert is_report_of(expected.manifest, study, [partition.manifest_entry["sha256"]])
    with open_database() as database:
        assert (
            analyze_applications(
                merge_partitions(database, [partition]), lambda: [partition.manifest_entry], study
            )
            == expected
        )


def test_a_report_of_several_attributes_verifies_and_holds_no_identifier(export, tmp_path):
    flags = [text for attribute in ATTRIBUTES for text in ("--attribute", attribute)]
    assert (
        invoke_cli("run", export, "--out", tmp_path / "out", "--reference", "female", *flags).exit_code == 0
    )
    assert invoke_cli("verify", tmp_path / "out", export).exit_code == 0
    assert find_files_containing("CIF1", tmp_path) == find_files_containing("-11-27", tmp_path) == []


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--by", "customer_no"], "identify applicants"),
        (["--control", "dob"], "identifies applicants"),
        (["--attribute", "race", "--attribute", "sex", "--control", "sex"], "gives away the group"),
        (["--attribute", "race", "--attribute", "age", "--reference", "female"], "not a group"),
        (["--control", "income", "--bands", "fico=600"], "no --control names"),
        (["--control", "fico", "--bands", "fico=600,high"], "valid number"),
        (["--higher-is-better", "limit"], "no --outcome names"),
    ],
)
def test_inconsistent_settings_are_rejected(flags, message, export, tmp_path):
    assert message in get_cli_error("run", export, "--out", tmp_path / "out", *flags)


def test_score_takes_one_attribute(export):
    with pytest.raises(InputError, match="one attribute"):
        proxygap.score(export, attribute=["race", "sex"])


def test_band_edges_are_sorted_and_matched_by_role():
    study = make_study(controls="hmda", bands={"FICO": [700, 620, 700]})
    assert (study.get_band_edges("credit_score"), study.get_band_edges("income")) == ([620, 700], None)


def test_customer_hashes_ignore_spelling():
    hashes = hash_customer_ids(pa.array(["0012", "12.0", " 12", "ab1", "AB1", "", None, "NA"]))
    (numeric,) = hash_customer_ids(pa.array([12]))
    assert hashes.tolist() == [numeric] * 3 + [hashes[3]] * 2 + [0] * 3
    assert 0 < hashes[3] != numeric > 0


def test_category_labels_survive_a_backfill_partition(tmp_path):
    loans = make_loans(200)
    loans["branch"] = np.resize(["north", "North", "Main", ""], len(loans))
    loans.to_csv(tmp_path / "loans.csv", index=False)
    partition = make_partition(tmp_path / "loans.csv", make_study(controls="branch"), tmp_path)
    codes = pd.read_parquet(partition.path)[partition.sources[0].column_specs[0].column].dropna()
    assert codes.map(partition.sources[0].category_labels).value_counts().to_dict() == {
        "North": 100,
        "Main": 50,
    }


@pytest.mark.parametrize(
    "columns",
    [{}, {"census_tract": "NA"}, {"census_tract": "99999999999"}, {"last_name": ""}],
    ids=["no column", "blank", "unknown tract", "blank names"],
)
def test_reported_race_needs_no_geography(columns, loans):
    loans = loans.drop(columns="census_tract").assign(**columns)
    rates = (loans.query("action_taken != 4")["action_taken"] == 1).groupby(loans["race"]).mean()
    report = proxygap.run(loans)
    assert report.manifest["proxy"] == "none"
    assert get_estimate_row(report.disparities, "reported")["gap"] == pytest.approx(
        rates["white"] - rates["black"]
    )
