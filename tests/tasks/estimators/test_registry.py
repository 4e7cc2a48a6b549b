"""An estimator needs only its registry entry, and shares cached work with the others."""

from dataclasses import replace
from unittest.mock import Mock

import pytest
from support import get_estimate_row

import proxygap
from proxygap.tasks.estimators import inputs
from proxygap.tasks.estimators.estimate import Estimate, Estimator
from proxygap.tasks.estimators.registry import ESTIMATORS


def estimate_halved(estimator_inputs):
    rates = estimator_inputs.statistics.compute_rates(estimator_inputs.config.reference)
    figures = estimator_inputs.compute_figures(replace(rates, rate=rates.rate / 2))
    return [Estimate(estimator="halved", figures=figures)]


@pytest.fixture
def halved_estimator(monkeypatch):
    estimator = Estimator(
        name="halved",
        description="Half of each weighted rate.",
        assumption="Every rate is overstated twofold.",
        display_order=9,
        compute_estimates=estimate_halved,
    )
    monkeypatch.setitem(ESTIMATORS, estimator.name, estimator)
    return estimator


def test_a_registered_estimator_appears_in_the_tables_and_on_the_page(loans_csv, halved_estimator, tmp_path):
    report = proxygap.run(loans_csv, by="branch", out=tmp_path / "report")
    for table, column in ((report.rates, "rate"), (report.disparities, "gap"), (report.backtest, "gap")):
        for segment in ("all", "branch=Main"):
            expected = get_estimate_row(table, "weighted", segment=segment)[column] / 2
            assert get_estimate_row(table, "halved", segment=segment)[column] == pytest.approx(expected)
    (page,) = (tmp_path / "report").glob("*.html")
    assert halved_estimator.assumption in page.read_text(encoding="utf-8")


def test_an_estimator_runs_only_if_its_inputs_are_available(loans):
    without_reported = proxygap.run(loans.drop(columns="race")).rates
    without_proxy = proxygap.run(loans.drop(columns="census_tract")).rates
    assert set(without_reported["estimator"]) == set(ESTIMATORS) - {"reported", "combined"}
    assert set(without_proxy["estimator"]) == {"reported"}


def test_shared_results_are_computed_once_per_run_of_the_estimators(loans, monkeypatch):
    spies = {}
    for name in ("compute_reported_rates", "compute_threshold_rates", "compute_model_statistics"):
        spies[name] = Mock(wraps=getattr(inputs, name))
        monkeypatch.setattr(inputs, name, spies[name])
    proxygap.run(loans)
    # One run is for the main tables, and one for the backtest.
    assert {name: spy.call_count for name, spy in spies.items()} == dict.fromkeys(spies, 2)
