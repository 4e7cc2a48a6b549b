import stat

import numpy as np
import pandas as pd
import pytest
from simulated_contracts import make_contracts
from support import get_cli_error, invoke_cli

import proxygap

SETTINGS = {
    "outcomes": "markup",
    "amount": "financed",
    "term": "months",
    "rate": "contract_rate",
    "rate_unit": "percent",
}
FLAGS = [
    "--outcome=markup",
    "--amount=financed",
    "--term=months",
    "--rate=contract_rate",
    "--rate-unit=percent",
]


@pytest.fixture(scope="module")
def contracts():
    return make_contracts(np.full(20, 0.4))


@pytest.fixture(scope="module")
def remediation(contracts):
    return proxygap.remediate(contracts, **SETTINGS)


def compute_overcharges(contracts, gap, expected_life=np.inf):
    """Each payment is the amount over the sum of its months' discount factors. `gap` is in percent."""

    def compute_payments(rates):
        months = np.arange(1, 73)[:, None]
        factors = (1 + rates.to_numpy() / 1200) ** -months * (months <= contracts["months"].to_numpy())
        return contracts["financed"] / factors.sum(axis=0)

    rates = contracts["contract_rate"]
    return (compute_payments(rates) - compute_payments(rates - gap)) * np.minimum(
        contracts["months"], expected_life
    )


def test_the_fund_and_payees_equal_independent_arithmetic(contracts, remediation):
    findings = proxygap.run(contracts, outcomes="markup").findings.query("status == 'adverse'")
    (finding,) = findings.itertuples()
    expected = [
        contracts["p_black"] @ compute_overcharges(contracts, -gap)
        for gap in (finding.gap, finding.gap_high, finding.gap_low)
    ]
    assert [remediation.fund, remediation.fund_low, remediation.fund_high] == pytest.approx(
        expected, rel=1e-5
    )
    true_fund = compute_overcharges(contracts.query("true_group == 'black'"), 0.4).sum()
    assert remediation.fund_low < true_fund < remediation.fund_high
    payees = contracts.query("p_black >= 0.8")
    assert remediation.payees["application_id"].tolist() == payees["loan_id"].tolist()
    assert remediation.payees["overcharge"].to_numpy() == pytest.approx(
        compute_overcharges(payees, -finding.gap), abs=0.006
    )


def test_with_controls_the_adjusted_gap_is_paid_over_the_expected_life():
    contracts = make_contracts(np.full(20, 0.4), is_reported=True)
    contracts["tier"] = np.where(contracts.index % 3 == 0, contracts["race"] == "black", contracts.index % 2)
    contracts["markup"] += contracts["tier"]
    result = proxygap.remediate(contracts, controls="tier", expected_life=50, **SETTINGS)
    gap = result.groups.set_index("applicant_group")["gap_basis_points"]["black"]
    assert gap == pytest.approx(40, abs=6) and "adjusted for tier" in repr(result)
    expected = compute_overcharges(contracts.query("race == 'black'"), gap / 100, 50).sum()
    assert result.fund == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("gap", [0, -0.4])
def test_nothing_is_paid_without_an_adverse_finding(gap, tmp_path):
    result = proxygap.remediate(make_contracts(np.full(10, gap)), out=tmp_path / "payees.csv", **SETTINGS)
    assert result.fund == 0 and pd.read_csv(tmp_path / "payees.csv").empty


def test_declared_units_give_the_same_fund(contracts, remediation):
    rescaled = contracts.assign(
        markup=contracts["markup"] * 100,
        contract_rate=contracts["contract_rate"] / 100,
        months=contracts["months"] / 12,
    )
    settings = SETTINGS | {"rate_unit": "proportion", "fields": {"months": {"scale": 12}}}
    assert proxygap.remediate(rescaled, outcome_unit="basis_points", **settings).fund == pytest.approx(
        remediation.fund
    )
    with pytest.raises(proxygap.InputError, match="--outcome-unit"):
        proxygap.remediate(rescaled, **settings)


def test_with_a_cutoff_of_zero_the_list_sums_to_the_fund_and_keeps_incomplete_contracts(contracts):
    incomplete = contracts.assign(financed=contracts["financed"].mask(contracts["p_black"] > 0.999))
    result = proxygap.remediate(incomplete, cutoff=0, **SETTINGS)
    blank_count = incomplete["financed"].isna().sum()
    assert result.payees["expected_overcharge"].sum() == pytest.approx(result.fund)
    assert result.payees["overcharge"].isna().sum() == blank_count > 0
    assert f"leaves out {blank_count} contracts" in repr(result)


@pytest.mark.parametrize("extension", ["csv", "xlsx", "parquet"])
def test_the_file_is_private_and_keeps_text_as_text(extension, contracts, remediation, tmp_path):
    contracts.assign(address="=1+1").to_csv(tmp_path / "contracts.csv", index=False)
    path = tmp_path / f"payees.{extension}"
    result = invoke_cli("remediate", tmp_path / "contracts.csv", *FLAGS, "--show=address", "--out", path)
    assert f"Fund: {remediation.fund:,.0f}" in result.output and "=1+1" not in result.output
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    payees = {"csv": pd.read_csv, "xlsx": pd.read_excel, "parquet": pd.read_parquet}[extension](path)
    assert payees["overcharge"].tolist() == remediation.payees["overcharge"].tolist()
    assert set(payees["address"]) == {"'=1+1" if extension == "csv" else "=1+1"}


def test_bad_settings_name_the_fix(contracts, tmp_path):
    path = tmp_path / "contracts.csv"
    contracts.assign(is_high=contracts["markup"] > 1).to_csv(path, index=False)
    command = ["remediate", path, "--out", tmp_path / "payees.csv"]
    assert "also needs: --rate-unit" in get_cli_error(*command, *FLAGS[:-1])
    assert "is not a rate" in get_cli_error(*command, *FLAGS[1:], "--outcome=is_high")
    assert "is the input" in get_cli_error("remediate", path, "--out", path, "--overwrite", *FLAGS)
