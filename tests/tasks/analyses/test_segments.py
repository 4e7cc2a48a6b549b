import re

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests
from support import assert_same_tables, get_estimate_row, make_loans

import proxygap


def make_segmented_loans(segment_count, rows_per_segment):
    loans = make_loans(segment_count * rows_per_segment).query("action_taken != 4")
    return loans.assign(lender=np.arange(len(loans)) % segment_count)


@pytest.mark.slow
def test_shuffled_decisions_across_200_segments_seldom_flag_any():
    loans, random = make_segmented_loans(200, 250), np.random.default_rng(0)
    flags = []
    for _ in range(20):
        gaps = proxygap.run(
            loans.assign(action_taken=random.permutation(loans["action_taken"])), by="lender"
        ).disparities
        assert gaps.query("estimator == 'combined'")["q_value"].count() > 300
        flags.append(gaps.groupby("estimator")["flagged"].any())
    assert sum(flags)[["combined", "calibrated"]].max() <= 1


def test_the_only_segment_with_a_gap_is_flagged_with_its_excess_denials():
    loans, random = make_segmented_loans(30, 1000), np.random.default_rng(1)
    approval_probability = 0.8 - 0.35 * ((loans["lender"] == 7) & (loans["race"] == "black"))
    report = proxygap.run(
        loans.assign(action_taken=np.where(random.random(len(loans)) < approval_probability, 1, 3)),
        by="lender",
    )
    tested = report.disparities.query("estimator == 'combined' and segment != 'all'").dropna(subset="p_value")
    assert tested["q_value"].to_numpy() == pytest.approx(multipletests(tested["p_value"], method="fdr_by")[1])
    assert tested.query("flagged")[["lender", "applicant_group"]].to_numpy().tolist() == [["7", "black"]]
    row = get_estimate_row(tested, "combined", segment="lender=7")
    assert row["excess_denials"] == pytest.approx(row["gap"] * row["applications"])
    assert "Lender 7: Black" in repr(report)


def test_a_segment_with_only_a_pricing_gap_is_listed(tmp_path):
    loans = make_segmented_loans(4, 1500)
    markup = (loans["lender"] == 2) & (loans["race"] == "black")
    loans = loans.assign(rate=np.random.default_rng(2).normal(5, 0.5, len(loans)) + markup)
    report = proxygap.run(loans, by="lender", outcomes="rate", out=tmp_path / "report")
    assert re.search(r"\n +Lender 2: Black +\+[01]\.\d", repr(report))
    assert re.search(r"Rate: 1 of \d+ gaps stand out, 1 of them adverse", repr(report))
    page = (tmp_path / "report" / "report.html").read_text()
    assert re.search(r"(?s)<caption>Rate: the gap .*?>1\. Lender 2<", page)


def test_gaps_in_a_groups_favour_are_ranked_by_their_size():
    report = proxygap.run(make_segmented_loans(2, 6000), by="lender", reference="black")
    assert re.search(r"stand out.*(\n.*)?\n +Lender \d: White.*favorable", repr(report))


def test_segments_that_are_all_suppressed_are_reported_as_untested():
    assert "so none was tested" in repr(proxygap.run(make_segmented_loans(100, 8), by="lender"))


def test_a_segments_figures_are_those_of_a_run_on_it_alone():
    loans = make_segmented_loans(3, 2000)
    segment_gaps = proxygap.run(loans, by="lender").disparities.query("lender == '1'")
    filtered_gaps = proxygap.run(loans, where={"lender": 1}).disparities
    gap_columns = ["gap", "gap_low", "gap_high"]
    np.testing.assert_allclose(segment_gaps[gap_columns], filtered_gaps[gap_columns], atol=1e-7)


def test_with_every_group_reported_combined_has_the_interval_of_reported():
    loans = make_loans(3000).query("race != ''")
    loans = loans.assign(extra=(loans.index % 50 == 0) * (loans["race"] == "white") * 900.0 + loans.index % 7)
    gaps = proxygap.run(loans, outcomes="extra").disparities
    combined, reported = (
        get_estimate_row(gaps, estimator, outcome="extra") for estimator in ("combined", "reported")
    )
    assert combined["gap_low"] == pytest.approx(reported["gap_low"])
    welch = loans.groupby("race")["extra"].sem()[["white", "black"]]
    assert reported["gap"] - reported["gap_low"] > 1.2 * 1.96 * np.hypot(*welch)


@pytest.mark.slow
def test_a_flat_fee_has_no_gap_within_a_lender():
    loans = make_segmented_loans(30, 400)
    loans = loans.assign(fee=417_000.1 + loans["lender"].astype(int), grade=loans.index % 7)
    gaps = proxygap.run(loans, by="lender", outcomes="fee", controls="grade").disparities
    gaps = gaps.query("outcome.str.startswith('fee') and segment != 'all'")
    assert gaps["gap"].count() > 1000 and not gaps["gap"].any() and not gaps["flagged"].any()
    assert not (gaps["gap_low"] > 0).any() and not (gaps["gap_high"] < 0).any()


@pytest.mark.slow
def test_lenders_with_no_gap_are_hardly_flagged_however_rare_their_denials_or_fees():
    loans, random = make_loans(90_000), np.random.default_rng(7)
    loans = loans.assign(
        lei=loans.index % 300,
        action_taken=np.where(random.random(len(loans)) < 0.01, 3, 1),
        extra=random.lognormal(0, 1.5, len(loans)) * (random.random(len(loans)) < 0.1),
    )
    gaps = proxygap.run(loans, by="lei", outcomes="extra").disparities.dropna(subset="flagged")
    flagged = gaps.groupby(["outcome", "estimator", "threshold"], dropna=False)["flagged"].mean()
    assert len(flagged) > 20 and flagged.max() < 0.005


def test_unicode_normalization_forms_of_a_label_are_the_same_segment(loans):
    mixed = loans.assign(
        branch=loans["branch"].where(loans.index % 2 == 0, loans["branch"].str.normalize("NFD"))
    )
    assert mixed["branch"].nunique() == 4
    assert_same_tables(proxygap.run(mixed, by="branch"), proxygap.run(loans, by="branch"))
