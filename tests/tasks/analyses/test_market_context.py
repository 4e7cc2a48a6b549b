"""Peer gaps, reverse redlining and the market's sections, on a simulated market with known effects."""

from dataclasses import replace

import numpy as np
import openpyxl
import pandas as pd
import pytest
from simulated_market import LENDER, LENDER_NAME, make_market

import proxygap
from proxygap.flows.pipeline import run_study
from proxygap.flows.summary import render_summary
from proxygap.tasks.monitoring.alerts import compute_alerts
from proxygap.tasks.rendering.page import render_report_page
from proxygap.tasks.rendering.redlining_section import build_redlining_section
from proxygap.tasks.report.schema import build_table
from proxygap.tasks.study import make_study


@pytest.fixture(scope="module")
def market():
    return pd.concat([make_market(2023), make_market(2024)], ignore_index=True)


@pytest.fixture(scope="module")
def report(market, tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("market") / "report"
    study = make_study(lender=LENDER, controls="risk", out=output_directory, excel=True, page=False)
    return run_study(study, [market])


def get_frame(report, name):
    return report.tables[name].to_pandas()


@pytest.mark.parametrize(("outcome", "adverse_sign"), [("approval", 1), ("rate_spread", -1)])
@pytest.mark.parametrize("area", ["16984", "all"])
def test_peer_gaps_equal_independent_arithmetic(market, report, outcome, adverse_sign, area):
    loans = market[market["activity_year"] == 2024].assign(approval=lambda frame: frame["action_taken"] == 1)
    if area != "all":
        loans = loans[loans["census_tract"].str.startswith("17031")]
    means = loans.groupby(["lei", "race"])[outcome].mean().unstack()
    peer_gaps = means["white"] - means["black"]
    lender_gap = peer_gaps.pop(LENDER)
    pooled_means = loans[loans["lei"] != LENDER].groupby("race")[outcome].mean()

    (row,) = (
        get_frame(report, "peer_gaps")
        .query("activity_year == 2024 and market_area == @area and outcome == @outcome")
        .query("applicant_group == 'black'")
        .itertuples()
    )
    assert row.ranked_peers == len(peer_gaps)
    assert [row.lender_gap, row.pooled_peer_gap, row.median_peer_gap, row.gap_percentile] == pytest.approx(
        [
            lender_gap,
            pooled_means["white"] - pooled_means["black"],
            peer_gaps.median(),
            (adverse_sign * peer_gaps < adverse_sign * lender_gap).mean(),
        ]
    )


def test_a_spilled_market_in_small_chunks_gives_the_same_tables(market, report, monkeypatch):
    monkeypatch.setattr("proxygap.tasks.common.table_spill.MAX_RESIDENT_BYTES", 0)
    monkeypatch.setattr("proxygap.tasks.geography.market_partitions.CHUNK_ROWS", 1000)
    spilled_report = run_study(make_study(lender=LENDER), [market])
    for name in ("redlining", "peers", "market_tracts", "peer_gaps"):
        pd.testing.assert_frame_equal(get_frame(spilled_report, name), get_frame(report, name))


def test_a_file_of_originations_has_no_approval_gap_beside_the_peers(market):
    loans = market.query("activity_year == 2024 and (lei != @LENDER or action_taken == 1)")
    assert set(proxygap.run(loans, lender=LENDER, outcomes="rate_spread").peer_gaps["outcome"]) == {
        "rate_spread"
    }


def test_the_market_enters_no_finding(market, report):
    plain_report = proxygap.run(market[market["lei"] == LENDER], controls="risk")
    pd.testing.assert_frame_equal(plain_report.findings, proxygap.Report(report).findings)


def test_reverse_redlining_recovers_the_simulated_effects(market, report):
    rows = (
        get_frame(report, "reverse_redlining")
        .query("tract_class == 'majority_minority'")
        .set_index("outcome")
    )
    loans = market[market["lei"] == LENDER].assign(approval=lambda frame: frame["action_taken"] == 1)
    for outcome in ("approval", "rate_spread"):
        other_mean, class_mean = loans.groupby("is_minority_tract")[outcome].mean()
        assert rows.loc[outcome, ["rate", "reference_rate", "gap"]].tolist() == pytest.approx(
            [class_mean, other_mean, other_mean - class_mean]
        )
    # Risk explains the whole difference in denials, and none of that in price.
    assert rows.loc["approval", "status"] == rows.loc["rate_spread_adjusted", "status"] == "adverse"
    assert rows.loc["approval_adjusted", "gap_low"] < 0 < rows.loc["approval_adjusted", "gap_high"]
    assert rows.loc["rate_spread_adjusted", "gap"] == pytest.approx(-0.4, abs=0.05)


def test_reverse_redlining_is_computed_once_and_omits_unknown_tracts(market):
    loans = market[market["activity_year"] == 2024].drop(columns="rate_spread")
    loans = loans.assign(sex=np.resize(["male", "female"], len(loans)))
    loans.loc[loans.index[::50], "census_tract"] = None
    rows = proxygap.run(loans, lender=LENDER, attribute=["race", "sex"]).reverse_redlining
    located_count = loans.loc[loans["lei"] == LENDER, "census_tract"].count()
    assert list(rows["outcome"]) == ["approval"] * 6
    assert set(rows["applications"] + rows["reference_applications"]) == {located_count}


def test_an_unnamed_price_column_is_checked_and_takes_declarations(market):
    loans = market[market["activity_year"] == 2024].copy()
    loans.loc[loans.index[::20], "rate_spread"] = 9999
    assert "likely_sentinel" in set(proxygap.run(loans, lender=LENDER).issues["code"])
    declared = proxygap.run(loans, lender=LENDER, fields={"rate_spread": {"missing": 9999}})
    assert declared.reverse_redlining["rate"].max() < 1


def test_the_summary_and_the_workbook_state_the_shortfall(market, report):
    loans = market[(market["activity_year"] == 2024) & market["census_tract"].str.startswith("17031")]
    lender_flags, peer_flags = (
        loans["is_minority_tract"][(loans["lei"] == LENDER) == is_lender] for is_lender in (True, False)
    )
    shortfall = len(lender_flags) * peer_flags.mean() - lender_flags.sum()
    summary = " ".join(render_summary(report).split())
    assert f"{LENDER_NAME} has a flagged shortfall in 1 of its 2 market areas in 2024." in summary
    assert (
        f"(16984), 2024: {lender_flags.mean():.1%} of the lender's {len(lender_flags):,} applications were in "
        f"majority-minority tracts, against {peer_flags.mean():.1%} for its peers, a shortfall of {shortfall:.0f}"
    ) in summary
    sheet_rows = openpyxl.load_workbook(report.directory / "report.xlsx", read_only=True)[
        "market summary"
    ].values
    row = next(row for row in sheet_rows if str(row[0]).endswith("(16984)"))
    assert [row[2], row[3], row[5]] == pytest.approx([lender_flags.mean(), peer_flags.mean(), shortfall])


def test_the_page_names_the_lender_and_has_each_market_section(report):
    page = render_report_page(
        report.replace_manifest_fields(lender={"lei": "1", "name": "A <b> & Co"}), [], None
    )
    assert "<h1>A &lt;b&gt; &amp; Co</h1>" in page and "A <b>" not in page
    assert all(f'<section id="{key}">' in page for key in ("redlining", "reverse-redlining", "peer-gaps"))
    rows = get_frame(report, "reverse_redlining").query("tract_class == 'majority_minority'")
    basis_points = -100 * rows.set_index("outcome").loc["rate_spread", "gap"]
    assert f"others is {basis_points:.1f} basis points" in page


def test_the_section_has_a_trend_and_summarizes_small_unflagged_areas(report):
    rows = report.tables["redlining"].to_pylist()
    rows += [
        row | {"market_area": f"area {number}", "flagged": False, "has_few_peers": number == 12}
        for number in range(13)
        for row in rows
        if row["market_area"] == "16984"
    ]
    wide_report = replace(report, tables={**report.tables, "redlining": build_table("redlining", rows)})
    (section,) = build_redlining_section(wide_report)
    overview, *area_tables, trend = section.tables
    assert len(overview.rows) == 15 and len(area_tables) <= 4
    assert [row[1] for row in trend.rows] == ["2023", "2024"] * len(area_tables)
    assert [paragraph[:20] for paragraph in section.paragraphs[1:]] == [
        "The proportion test ",
        "Peers are few in Chi",
    ]
    (full_section,) = build_redlining_section(wide_report, has_every_area=True)
    assert len(full_section.tables) == 17


def test_a_shortfall_alert_is_new_until_a_recent_report_has_it(report):
    def list_shortfall_alerts(earlier_reports):
        return [
            alert for alert in compute_alerts(report, earlier_reports, 0.05) if alert["alert"] == "shortfall"
        ]

    def attach_alerts(alerts):
        return replace(report, tables={**report.tables, "alerts": build_table("alerts", alerts)})

    alerts = list_shortfall_alerts([])
    assert ("market_area=16984", "majority_minority") in {
        (alert["segment"], alert["outcome"]) for alert in alerts
    }
    alerted, unalerted = attach_alerts(alerts), attach_alerts([])
    other_lender = alerted.replace_manifest_fields(lender={"lei": "1"})
    for earlier_reports, is_new in (
        ([], True),
        ([alerted, unalerted, unalerted], False),
        ([alerted, unalerted, unalerted, unalerted], True),
        ([other_lender], True),
    ):
        assert {alert["is_new"] for alert in list_shortfall_alerts(earlier_reports)} == {is_new}
