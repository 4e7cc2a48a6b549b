"""The layouts `market` and `auto`, against arithmetic on the files that they write."""

import numpy as np
import pandas as pd
import pytest
from support import get_cli_error, invoke_cli

from proxygap.tasks.geography.tract_attributes import look_up_tract_attributes

SUBJECT_LEI = "SIMULATED00000000000"


def simulate_loans(directory, *flags):
    result = invoke_cli("simulate", "--out", directory / "loans.parquet", *flags)
    assert result.exit_code == 0
    return pd.read_parquet(directory / "loans.parquet"), result.stdout


def add_tract_attributes(loans):
    attributes = look_up_tract_attributes(loans["census_tract"].astype("int64").to_numpy(), 2024)
    return loans.assign(msa=attributes["msa"], is_majority_minority=attributes["minority_share"] > 0.5)


@pytest.fixture(scope="module")
def market_loans(tmp_path_factory):
    flags = "--layout", "market", "--rows", 200_000, "--source", "person", "--no-names"
    loans, output = simulate_loans(tmp_path_factory.mktemp("market"), *flags)
    assert SUBJECT_LEI in output
    return add_tract_attributes(loans).assign(
        is_approved=loans["action_taken"].map({1: 1, 2: 1, 3: 0}), is_fha=loans["loan_type"] == 2
    )


def compute_group_effect(loans, outcome, controls=()):
    """The least-squares coefficient of being Black or Hispanic, against White."""
    loans = loans[loans["race"].isin(["white", "black", "hispanic"]) & loans[outcome].notna()]
    design = np.column_stack([loans["race"] != "white", np.ones(len(loans)), loans[list(controls)]])
    return np.linalg.lstsq(design, loans[outcome].astype(float))[0][0]


@pytest.mark.parametrize(
    ("outcome", "injected_effect"), [("is_approved", -0.1), ("rate_spread", 0.25), ("is_fha", 0.1)]
)
def test_only_the_subject_has_a_gap_beyond_its_credit_factors(market_loans, outcome, injected_effect):
    controls = "credit_score", "debt_to_income_ratio", "loan_to_value_ratio", "income"
    subject, others = (
        market_loans[market_loans["lei"] == SUBJECT_LEI],
        market_loans[market_loans["lei"] != SUBJECT_LEI],
    )
    assert compute_group_effect(subject, outcome, controls) == pytest.approx(injected_effect, abs=0.025)
    assert compute_group_effect(others, outcome, controls) == pytest.approx(0, abs=0.008)
    assert compute_group_effect(others, outcome) * np.sign(injected_effect) > 0.02


def test_the_subject_has_the_lowest_share_in_majority_minority_tracts(market_loans):
    shares = market_loans.groupby("lei")["is_majority_minority"].mean()
    assert len(shares) == 36
    assert shares.idxmin() == SUBJECT_LEI
    assert set(market_loans["msa"]) == {16984}  # Chicago


def test_a_state_selects_its_largest_metropolitan_area(tmp_path):
    loans, _ = simulate_loans(tmp_path, "--layout", "market", "--rows", 500, "--state", "WI", "--lenders", 3)
    assert set(add_tract_attributes(loans)["msa"]) == {33340}  # Milwaukee
    assert loans["lei"].nunique() == 3


def test_only_the_named_dealers_have_a_gap_in_the_markup(tmp_path):
    contracts, output = simulate_loans(tmp_path, "--layout", "auto", "--rows", 100_000)
    contracts["markup"] = contracts["contract_rate"] - contracts["buy_rate"]
    assert "race" not in contracts
    assert contracts["markup"].between(0, 2.5 + 1e-9).all()
    assert (contracts.loc[contracts["subvented"] == "Y", "markup"] == 0).all()

    contracts = contracts[contracts["subvented"] == "N"]
    has_hispanic_surname = contracts["last_name"].str.endswith("ez")
    means = contracts.groupby([has_hispanic_surname, "dealer_id"])["markup"].mean()
    largest_gaps = (means[True] - means[False]).nlargest(4)
    assert ", ".join(sorted(largest_gaps.index)) in output


def test_a_mortgage_flag_is_rejected_for_auto_contracts(tmp_path):
    error = get_cli_error("simulate", "--layout", "auto", "--gap", 0, "--out", tmp_path / "a.csv")
    assert "--gap does not apply to --layout auto" in error
