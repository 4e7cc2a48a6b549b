import pytest
from fit_constants import write_constants
from markets import STATE_MARKETS
from support import assert_same_tables, get_cli_error, get_estimate_row, get_status_counts, invoke_cli

import proxygap
from proxygap.tasks.estimators.calibration.constants import BUNDLED_CONSTANTS, Constants


def test_the_national_sample_gives_the_known_figures(real):
    report = proxygap.run(real / "hmda/us_2014-2017_80k.csv.gz")
    expected_gaps = {
        ("reported", None): (17.39, 7.21, -0.97),
        ("map", None): (16.73, 6.69, -0.21),
        ("threshold", 0.6): (22.21, 8.30, 0.23),
        ("threshold", 0.8): (26.54, 9.88, float("nan")),
        ("weighted", None): (8.41, 3.57, -0.73),
    }
    for (estimator, threshold), gaps in expected_gaps.items():
        actual_gaps = [
            100 * get_estimate_row(report.backtest, estimator, group, threshold)["gap"]
            for group in ("black", "hispanic", "api")
        ]
        assert actual_gaps == pytest.approx(gaps, abs=0.05, nan_ok=True)
    assert sum(get_status_counts(report).values()) == 80_000


def test_county_names_give_the_tables_of_their_codes(real):
    import pandas as pd

    path = real / "hmda/us_2017_5k_labels.csv.gz"
    assert_same_tables(proxygap.run(pd.read_csv(path).drop(columns="county_code")), proxygap.run(path))


def test_labels_give_the_tables_of_their_codes(real):
    import pandas as pd

    codes = pd.read_csv(real / "hmda/us_2014-2017_80k.csv.gz").query("as_of_year == 2017").head(5000)
    assert_same_tables(proxygap.run(real / "hmda/us_2017_5k_labels.csv.gz"), proxygap.run(codes))


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("one_lender_ca_2024.csv", 1442),
        ("one_lender_ny_2020.csv", 288),
        ("headerless_2013_mock.csv", 10),
        ("submission_2017_14117.txt", 14_117),
        ("submission_2018_1000.txt", 1000),
    ],
)
def test_every_row_is_accounted_for(name, rows, real):
    assert sum(get_status_counts(proxygap.run(real / "hmda" / name)).values()) == rows


def test_files_of_several_years_and_layouts_pool(real, tmp_path):
    files = [
        real / "hmda" / name
        for name in ("one_lender_ca_2024.csv", "ca_ny_2021_46k.parquet", "submission_2017_14117.txt")
    ]
    pooled = proxygap.run(files, by="state")
    separate_total = sum(
        get_estimate_row(proxygap.run(file).rates, "weighted")["applications"] for file in files
    )
    assert get_estimate_row(pooled.rates, "weighted")["applications"] == pytest.approx(separate_total)
    assert "CA" in set(pooled.rates["state"])
    assert "06" not in set(pooled.rates["state"])


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("originations_cook_2024.csv", "No approval gap can be estimated"),
        ("originations_tx_2017_labels.csv", "No approval gap can be estimated"),
        ("originations_us_2010.csv.gz", "No approval gap can be estimated"),
        ("submission_2026q1_100.txt", "No approval gap can be estimated"),
        ("submission_2025_100.txt", "no decided applications"),
        ("ak_2011_old_api.csv", "proxygap fetch census --vintage 2000 --state AK"),
    ],
)
def test_files_that_cannot_give_a_gap_say_why(name, message, real, tmp_path):
    assert message in get_cli_error("run", real / "hmda" / name, "--out", tmp_path / "out")


def test_2011_runs_on_a_supplied_2000_table(real, tmp_path):
    table = real / "census/tract_2000_all_ages.parquet"
    result = invoke_cli(
        "run", real / "hmda/ak_2011_old_api.csv", "--census", table, "--no-page", "--out", tmp_path / "out"
    )
    assert result.exit_code == 0
    assert "matched to a census tract" in result.output


@pytest.mark.slow
def test_the_fitting_script_gives_the_bundled_constants(real, tmp_path):
    write_constants(STATE_MARKETS, tmp_path / "constants.json")
    assert Constants.read_json(tmp_path / "constants.json") == Constants.read_json(BUNDLED_CONSTANTS)
