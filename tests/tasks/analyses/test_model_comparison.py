"""Challenger scores against the champion, at equal approval rates."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from support import get_estimate_row, invoke_cli, make_loans

import proxygap
from proxygap import InputError
from proxygap.tasks.analyses.model_comparison import ranking
from proxygap.tasks.analyses.model_comparison.conclusions import (
    RatioChange,
    classify_challenger,
    classify_ratio_change,
)
from proxygap.tasks.study import make_study

SCORES = ["champion", "fairer", "equivalent", "grade", "noise", "copy"]
SETTINGS = {"approve_above": -0.5, "repaid": "repaid", "approval_rates": 0.4}


@pytest.fixture(scope="module")
def loans():
    """Simulated scores. `fairer` lacks the penalty on Black applicants, and `grade` is coarse and reversed."""
    loans = make_loans(6000).query("race != ''").drop(columns="action_taken")
    generator = np.random.default_rng(1)
    quality, penalty = generator.normal(size=len(loans)), 0.7 * (loans["race"] == "black")
    errors = generator.normal(0, 0.3, (3, len(loans)))
    champion = quality - penalty + errors[0]
    return loans.assign(
        champion=champion,
        fairer=quality + errors[1],
        equivalent=quality - penalty + errors[2],
        grade=-champion.round(),
        noise=generator.random(len(loans)),
        copy=2 * champion,
        repaid=np.where(champion > -1.5, quality + generator.logistic(size=len(loans)) > -1.5, np.nan),
    )


@pytest.fixture(scope="module")
def comparison(loans):
    fields = {"grade": {"higher_is_better": False}}
    report = proxygap.run(loans.drop(columns="census_tract"), model_score=SCORES, fields=fields, **SETTINGS)
    return report.model_comparison


def get_row(table, score, query="is_champion_rate"):
    (row,) = table.query(f"model_score == '{score}' and applicant_group == 'black' and {query}").itertuples()
    return row


def compute_approvals(scores, approval_rate):
    """The probability of approval, if ties are broken by lottery."""
    first_rank, last_rank = (scores.rank(method=method, ascending=False) for method in ("min", "max"))
    return ((approval_rate * len(scores) - first_rank + 1) / (last_rank - first_rank + 1)).clip(0, 1)


@pytest.mark.parametrize("score", SCORES)
def test_ratios_bad_rates_and_auc_equal_independent_arithmetic(loans, comparison, score):
    scores, is_known = loans[score] * (-1 if score == "grade" else 1), loans["repaid"].notna()
    for query, approval_rate in (
        ("is_champion_rate", (loans["champion"] >= -0.5).mean()),
        ("not is_champion_rate", 0.4),
    ):
        row, approved = get_row(comparison, score, query), compute_approvals(scores, approval_rate)
        rates = approved.groupby(loans["race"]).mean()
        assert row.approval_rate == pytest.approx(approved.mean())
        assert row.approval_ratio == pytest.approx(rates["black"] / rates["white"], abs=1e-6)
        bad_rate = np.average(1 - loans["repaid"][is_known], weights=approved[is_known])
        assert row.bad_rate == pytest.approx(bad_rate, abs=1e-6)
        assert row.auc == pytest.approx(roc_auc_score(loans["repaid"][is_known], scores[is_known]))


def test_only_the_fairer_and_accurate_challenger_is_named(comparison):
    conclusions = {score: get_row(comparison, score).conclusion for score in SCORES[1:]}
    assert conclusions.pop("fairer") == "less_discriminatory"
    assert conclusions.pop("equivalent") == conclusions.pop("copy") == "no_improvement"
    assert conclusions.pop("noise") in ("accuracy_loss", "other_group_worse")
    assert conclusions.pop("grade") != "less_discriminatory"
    assert get_row(comparison, "copy").approval_ratio_difference_high == pytest.approx(0, abs=1e-9)


@pytest.mark.slow
def test_paired_intervals_match_a_bootstrap(loans, comparison):
    row, generator = get_row(comparison, "fairer"), np.random.default_rng(0)
    scores, race, repaid = (loans[columns].to_numpy() for columns in (SCORES[:2], "race", "repaid"))
    is_black, is_white, draws = race == "black", race == "white", []
    for rows in generator.integers(len(loans), size=(150, len(loans))):
        approved = scores[rows] >= np.quantile(scores[rows], 1 - row.approval_rate, axis=0)
        ratios = approved[is_black[rows]].mean(axis=0) / approved[is_white[rows]].mean(axis=0)
        known = rows[~np.isnan(repaid[rows])]
        aucs = [roc_auc_score(repaid[known], values) for values in scores[known].T]
        bad_rates = [1 - np.nanmean(repaid[rows][flags]) for flags in approved.T]
        draws.append(np.diff([ratios, aucs, bad_rates]).ravel())
    widths = [
        getattr(row, f"{name}_difference_high") - getattr(row, f"{name}_difference_low")
        for name in ("approval_ratio", "auc", "bad_rate")
    ]
    assert widths == pytest.approx(2 * 1.96 * np.std(draws, axis=0), rel=0.2)


def test_a_proxy_gives_the_audits_ratio_and_ranges_that_hold_the_truth(loans, comparison):
    report = proxygap.run(loans.drop(columns="race"), model_score=SCORES[:2], **SETTINGS)
    champion, challenger = (get_row(report.model_comparison, score) for score in SCORES[:2])
    audit = get_estimate_row(report.disparities, "calibrated", outcome="model_approval")
    assert champion.estimator == "calibrated"
    assert champion.approval_ratio_low == pytest.approx(audit["approval_ratio_low"])
    truth = get_row(comparison, "fairer")
    assert challenger.approval_ratio_low < truth.approval_ratio < challenger.approval_ratio_high
    assert (
        challenger.approval_ratio_difference_low
        < truth.approval_ratio_difference
        < challenger.approval_ratio_difference_high
    )


def test_sampled_knots_keep_the_figures(loans, comparison, monkeypatch):
    monkeypatch.setattr(ranking, "MAX_KNOTS", 1000)
    table = proxygap.run(
        loans.drop(columns="census_tract"), model_score=SCORES[:2], **SETTINGS
    ).model_comparison
    assert get_row(table, "champion").approval_ratio == pytest.approx(
        get_row(comparison, "champion").approval_ratio
    )
    assert get_row(table, "fairer").auc == pytest.approx(get_row(comparison, "fairer").auc, abs=1e-4)


def test_without_repayment_the_summary_and_page_say_what_cannot_be_concluded(loans, tmp_path):
    file, directory = tmp_path / "loans.csv", tmp_path / "report"
    loans.assign(fairer=loans["fairer"][7:])[["race", *SCORES[:2]]].to_csv(file, index=False)
    flags = "--model-score champion --model-score fairer --approve-above 0 --approval-rate 0.7"
    output = invoke_cli("run", file, "--out", directory, *flags.split()).output
    for text in (" ".join(output.split()), (directory / "report.html").read_text()):
        assert "fairer improves a ratio, but cannot be named" in text
        assert "There is no repayment column" in text
        assert "for lack of a score: 7 of" in text
    assert pd.read_parquet(directory / "model_comparison.parquet")["auc"].isna().all()


def test_without_a_cutoff_or_decisions_only_the_sweep_is_compared(loans):
    report = proxygap.run(
        loans[["race", "repaid", *SCORES[:2]]],
        repaid="repaid",
        model_score=SCORES[:2],
        higher_is_better="champion",
        approval_rates=0.4,
    )
    assert not report.model_comparison["is_champion_rate"].any()
    assert "only the sweep is compared" in " ".join(str(report).split())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_score": ["champion", "grade"]}, "'grade' runs opposite to the champion"),
        ({"approve_above": None}, "declare the direction of 'champion'"),
        ({"fields": {"champion": {"higher_is_better": False}}}, "contradicts its higher_is_better"),
        ({"model_score": ["champion", "Champion"]}, "named twice"),
        ({"approval_rates": 60}, "less than 1"),
    ],
)
def test_an_unclear_comparison_is_an_error(loans, settings, message):
    with pytest.raises(InputError, match=message):
        proxygap.run(
            loans.head(500).drop(columns="census_tract"), **SETTINGS | {"model_score": SCORES[:2]} | settings
        )


def test_a_single_score_is_recorded_as_text(tmp_path):
    (tmp_path / "study.toml").write_text('model_score = ["a", "b"]\napprove_above = 1')
    assert make_study(tmp_path / "study.toml").model_scores == ["a", "b"]
    assert (
        make_study(tmp_path / "study.toml", model_score=("a",)).get_recorded_settings()["model_score"] == "a"
    )


@pytest.mark.parametrize(
    ("ratio", "difference", "q_value", "expected"),
    [
        (0.8, 0.1, 0.01, "better"),
        (0.8, 0.1, 0.2, "not_established"),
        (0.8, 0.01, 0.01, "not_established"),
        (1.2, 0.1, 0.01, "not_established"),
        (1.0, -0.1, 0.01, "not_established"),
        (0.8, -0.1, 0.01, "worse"),
        (0.8, -0.03, 0.2, "possibly_worse"),
    ],
)
def test_only_a_material_change_below_parity_counts(ratio, difference, q_value, expected):
    change = classify_ratio_change(ratio=ratio, difference=difference, q_value=q_value, tolerance=0.02)
    assert change == expected


@pytest.mark.parametrize(
    ("changes", "auc_difference", "expected"),
    [
        ([None], 0, "insufficient_data"),
        ([RatioChange.better, RatioChange.possibly_worse], -0.004, "less_discriminatory"),
        ([RatioChange.better, RatioChange.worse], 0, "other_group_worse"),
        ([RatioChange.better], -0.007, "accuracy_uncertain"),
        ([RatioChange.better], -0.02, "accuracy_loss"),
        ([RatioChange.better], math.nan, "accuracy_unknown"),
    ],
)
def test_the_conclusion_is_the_first_condition_that_fails(changes, auc_difference, expected):
    conclusion = classify_challenger(
        changes, auc_difference=auc_difference, auc_difference_low=auc_difference - 0.005, tolerance=0.01
    )
    assert conclusion == expected
