import pandas as pd
import pytest
from support import get_estimate_row, invoke_cli

import proxygap


def simulate_file(path, *flags):
    assert invoke_cli("simulate", "--out", path, *flags).exit_code == 0
    return path


@pytest.mark.parametrize("source", ["person", "place", "both"])
def test_the_injected_gap_is_recovered(source, tmp_path):
    flags = "--rows", 300_000, "--gap", 0.12, "--source", source, "--layout", "lender"
    gaps = proxygap.run(simulate_file(tmp_path / "a.parquet", *flags)).disparities
    assert get_estimate_row(gaps, "reported")["gap"] == pytest.approx(0.12, abs=0.008)
    # Weighting is unbiased only when the gap comes from geography.
    assert (abs(get_estimate_row(gaps, "weighted")["gap"] - 0.12) < 0.008) == (source == "place")


def test_both_layouts_hold_the_same_seeded_applicants(tmp_path):
    flags = "--rows", 5000, "--state", "GA", "--year", 2019
    hmda, repeated = simulate_file(tmp_path / "a.csv", *flags), simulate_file(tmp_path / "b.csv", *flags)
    assert (
        hmda.read_bytes()
        == repeated.read_bytes()
        != simulate_file(tmp_path / "c.csv", *flags, "--seed", 1).read_bytes()
    )
    lender = simulate_file(tmp_path / "d.csv.gz", *flags, "--layout", "lender")
    assert proxygap.run(hmda).disparities.equals(
        proxygap.run(lender, columns={"first_name": "", "last_name": ""}).disparities
    )
    assert set(pd.read_csv(hmda)["state_code"]) == {"GA"}


def test_the_header_equals_the_data_browser_header(real, tmp_path):
    with (
        simulate_file(tmp_path / "a.csv", "--rows", 1).open() as simulated_file,
        (real / "hmda/one_lender_ca_2024.csv").open() as published_file,
    ):
        assert simulated_file.readline() == published_file.readline()
