"""The comparative file review, against known overrides and brute-force matching."""

import stat
from unittest.mock import patch

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulated_overrides import CONTROLS, simulate_overrides
from support import get_cli_error, invoke_cli

import proxygap
from proxygap.tasks.analyses.file_review.distributions import compute_quantile
from proxygap.tasks.analyses.file_review.factors import parse_band
from proxygap.tasks.analyses.file_review.matching import Calipers, ComparatorIndex, MatchSpace
from proxygap.tasks.stats.chunks import Chunks

SIGNS = {"credit_score": 1, "dti": -1, "ltv": -1, "income": 1}
CONTROL_FLAGS = [f"--control={name}" for name in CONTROLS]


@pytest.fixture(scope="module")
def loans():
    loans = simulate_overrides()
    loans.loc[loans.index[loans.decision == "approved"][:2], "note_rate"] += 1
    return loans


@pytest.fixture(scope="module")
def worksheet(loans):
    return proxygap.review(loans, controls=CONTROLS, match="channel", outcomes="note_rate")


@pytest.fixture(scope="module")
def loan_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("review") / "loans.csv"
    simulate_overrides(800, 10).assign(note="=1+1").to_csv(path, index=False)
    return path


def get_pair_members(worksheet, loans, section):
    """The input rows of the targets and of the comparators, aligned by pair."""
    rows = worksheet[worksheet.section == section]
    assert len(rows) and (rows.groupby("pair_id").role.agg(tuple) == ("target", "comparator")).all()
    by_id = loans.set_index("loan_id")
    return [
        by_id.loc[rows.application_id[rows.role == role]].reset_index() for role in ("target", "comparator")
    ]


def test_overrides_are_listed_and_rank_first(loans, worksheet):
    ranks = (
        worksheet.query("section == 'pair' and role == 'target'").groupby("application_id")["rank"].first()
    )
    override_ranks = ranks.reindex(loans.loan_id[loans.is_override])
    assert (override_ranks <= len(override_ranks)).mean() >= 0.9


def test_directions_are_fitted_or_conventional(worksheet):
    lines = {line.split(":")[0].strip(): line for line in worksheet.attrs["summary"].splitlines()}
    assert "Higher is better" in lines["credit_score"] and "Direction: fitted" in lines["credit_score"]
    assert "Lower is better" in lines["dti"] and "Direction: fitted" in lines["dti"]
    assert "Direction: conventional" in lines["income"]  # the policy ignores it


def test_a_pure_cutoff_gives_its_direction():
    loans = simulate_overrides(2000, 0).rename(columns={"dti": "burden"})
    loans["decision"] = np.where(loans.burden > 43, "denied", "approved")
    worksheet = proxygap.review(loans, controls="burden")
    assert worksheet.empty and "burden: Lower is better" in worksheet.attrs["summary"]


def test_only_pairs_within_the_default_calipers_are_marked_so(loans, worksheet):
    targets, comparators = get_pair_members(worksheet, loans, "pair")
    differences = (targets[CONTROLS] - comparators[CONTROLS]).abs()
    expected = (differences[CONTROLS[:3]] <= [20, 3, 5]).all(axis=1) & (
        differences.income <= 0.2 * targets.income
    )
    assert 0 < expected.mean() < 1
    assert (
        worksheet.query("section == 'pair' and role == 'target'").within_calipers.tolist()
        == expected.tolist()
    )


def test_price_outliers_include_the_injected_markups(loans, worksheet):
    outliers = worksheet.dropna(subset="outcome").nlargest(2, "standardized_residual")
    assert set(outliers.application_id) == set(loans.loan_id[loans.decision == "approved"][:2])
    assert (outliers.outcome_value - outliers.predicted_value).between(0.7, 1.3).all()
    adverse = worksheet[worksheet.section == "price_outlier"]
    assert (adverse.standardized_residual > 2).all() and set(adverse.applicant_group) == {"black", "hispanic"}


@settings(max_examples=5, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    width=st.integers(20, 90),
    percent=st.integers(20, 90),
    sign=st.sampled_from([1, -1]),
)
def test_every_pair_obeys_its_rules_and_none_is_missed(seed, width, percent, sign):
    loans = simulate_overrides(900, 20, seed, noise=2)
    loans.loc[::7, "ltv"] = np.nan
    signs = pd.Series(SIGNS | {"income": sign})
    worksheet = proxygap.review(
        loans,
        controls=CONTROLS[:3],
        match="channel",
        calipers={"credit_score": width, "income": f"{percent}%"},
        directions=signs.map({1: "higher", -1: "lower"}).to_dict(),
    )
    for section, is_target_white in (("pair", False), ("reverse_pair", True)):
        is_target_group = (loans.race == "White") == is_target_white
        denials = loans[is_target_group & (loans.decision == "denied")]
        joined = denials.merge(loans[~is_target_group & (loans.decision == "approved")], on="channel")
        is_allowed = (joined.credit_score_x - joined.credit_score_y).abs() <= width
        is_allowed &= (joined.income_x - joined.income_y).abs() <= percent / 100 * joined.income_x
        for name, factor_sign in signs.items():
            target, comparator = joined[f"{name}_x"], joined[f"{name}_y"]
            is_allowed &= (factor_sign * (target - comparator) >= 0) | (target.isna() & comparator.isna())
        allowed = joined[is_allowed]
        targets, comparators = get_pair_members(worksheet, loans, section)
        pairs = set(zip(targets.loan_id, comparators.loan_id, strict=True))
        assert pairs <= set(zip(allowed.loan_id_x, allowed.loan_id_y, strict=True))
        assert set(targets.loan_id) == set(allowed.loan_id_x)
        assert targets.loan_id.value_counts().max() <= 3


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    seed=st.integers(0, 999),
    width=st.sampled_from([0.3, 1, np.inf]),
    stratum_count=st.sampled_from([1, 2, 500]),
    factor_count=st.sampled_from([0, 1, 3]),
    decimals=st.sampled_from([0, 6]),  # 0 gives ties, which the lowest rows win
    row_count=st.sampled_from([20, 23, 6000]),
)
def test_the_index_finds_the_same_comparators_as_a_full_scan(
    seed, width, stratum_count, factor_count, decimals, row_count
):
    generator = np.random.default_rng(seed)
    points = generator.normal(size=(row_count, factor_count)).round(decimals)
    strata = generator.integers(stratum_count, size=row_count)
    space = MatchSpace(
        strata=strata, points=points, is_directed=np.arange(factor_count) < 2, scales=np.ones(factor_count)
    )
    index, targets = ComparatorIndex(space, np.arange(20, row_count)), np.arange(20)
    calipers = Calipers(widths=np.full(factor_count, width), shares=np.zeros(factor_count))
    with patch("proxygap.tasks.analyses.file_review.matching.MAX_BATCH_PAIRS", 50):
        distances, nearest = index.find_comparators(targets, calipers, 3)
        is_matchable = index.flag_matchable(targets, calipers)
    for target in targets:
        differences = points - points[target]
        is_allowed = (differences[:, :2] <= 0).all(axis=1) & (np.abs(differences) <= width).all(axis=1)
        rows = 20 + np.flatnonzero((is_allowed & (strata == strata[target]))[20:])
        expected = rows[np.argsort((differences[rows] ** 2).sum(axis=1), kind="stable")[:3]]
        assert nearest[target, np.isfinite(distances[target])].tolist() == expected.tolist()
        assert is_matchable[target] == (len(rows) > 0)


@pytest.mark.parametrize("calipers", [{}, {"credit_score": "0", "ltv": "0.5"}])
def test_the_worksheet_does_not_depend_on_the_chunks(calipers, monkeypatch):
    loans = simulate_overrides(3000, 30)
    loans.loc[loans.index[::7], "race"] = None
    settings = {"controls": CONTROLS, "match": "channel", "outcomes": "note_rate", "calipers": calipers}
    expected = proxygap.review(loans, limit=8, comparators=2, **settings)
    monkeypatch.setattr("proxygap.tasks.analyses.file_review.applications.CHUNK_ROWS", 700)
    actual = proxygap.review(loans, limit=8, comparators=2, **settings)
    assert {"pair", "price_outlier"} <= set(expected.section)
    pd.testing.assert_frame_equal(actual, expected)
    assert actual.attrs == expected.attrs


@pytest.mark.parametrize("share", [0.25, 0.75])
@pytest.mark.parametrize("decimals", [0, 6])
def test_a_quantile_of_chunks_is_exact_even_from_a_biased_sample(share, decimals):
    values = np.random.default_rng(0).normal(size=1000).round(decimals)
    chunks = Chunks.from_resident(*np.split(values, [0, 10, 600]))
    for sample in (values[::9], values[values > 1]):
        assert compute_quantile(chunks, len(values), sample, share) == np.quantile(values, share)


def test_bands_keep_their_order():
    amounts = [
        *map(parse_band, ["<20%", "20%-<30%", "30%-<36%"]),
        36,
        49,
        *map(parse_band, ["50%-60%", ">60%"]),
    ]
    assert amounts == sorted(set(amounts)) and amounts[1] == 25
    assert np.isnan(parse_band("Exempt"))


def test_a_small_file_has_pairs_with_row_numbers_and_original_bands():
    loans = pd.DataFrame(
        [
            ("other", "White", "approved", "44"),
            ("main", "Black", "denied", "30%-<36%"),
            ("main", "White", "approved", "<20%"),
            ("main", "White", "approved", "50%-60%"),
            ("main", "White", "approved", "Exempt"),
        ],
        columns=["branch", "race", "decision", "dti"],
    )
    worksheet = proxygap.review(loans, controls="dti", where={"branch": "main"})
    assert worksheet[["role", "application_id", "dti"]].to_numpy().tolist() == [
        ["target", "2", "30%-<36%"],
        ["comparator", "4", "50%-60%"],
    ]


def test_a_proxy_assigns_groups_from_the_cutoff():
    loans = simulate_overrides(2000, 40)
    certainty = np.random.default_rng(0).uniform(0.55, 1, len(loans))
    p_black = np.where(loans.pop("race") == "Black", certainty, 1 - certainty)
    loans = loans.assign(
        p_black=p_black, p_white=1 - p_black, p_hispanic=0, p_api=0, p_aian=0, p_multiracial=0
    )
    worksheet = proxygap.review(loans, controls=CONTROLS, cutoff=0.7)
    pairs = worksheet[worksheet.section == "pair"]
    assert len(pairs) and (pairs.p_black.where(pairs.role == "target", pairs.p_white) >= 0.7).all()
    assert set(pairs.group_basis) == {"proxy"} and set(pairs.probability_cutoff) == {0.7}
    assert loans.loan_id[loans.is_override].isin(worksheet.application_id).mean() >= 0.9


def test_the_workbook_is_private_and_keeps_text_as_text(loan_file, tmp_path):
    path = tmp_path / "review.xlsx"
    result = invoke_cli("review", loan_file, "--out", path, *CONTROL_FLAGS, "--show=note", "--limit=2")
    assert "Pairs: 2 denials" in result.output and "(limit reached)" in result.output
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    workbook = openpyxl.load_workbook(path)
    assert workbook.sheetnames[:2] == ["About", "Pairs"]
    cells = {
        header.value: cell for header, cell in zip(workbook["Pairs"][1], workbook["Pairs"][2], strict=True)
    }
    assert (cells["note"].value, cells["note"].data_type) == ("=1+1", "s")
    assert len(cells["application_id"].value) == 8 and cells["application_id"].value not in result.output
    assert cells["denial reasons"].value == "Credit history" and cells["conclusion"].value is None


def test_a_study_file_gives_the_settings(loan_file, tmp_path):
    study, path = tmp_path / "study.toml", tmp_path / "review.csv"
    study.write_text('controls = ["credit_score"]\n[review]\ncomparators = 1\ngroups = "hispanic"\n')
    assert invoke_cli("review", loan_file, "--study", study, "--out", path).exit_code == 0
    targets = pd.read_csv(path).query("section == 'pair' and role == 'target'")
    assert targets.application_id.is_unique and set(targets.applicant_group) == {"hispanic"}
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], "--control COLUMN"),
        (["--control=dti", "--caliper=dti=wide"], "not a caliper"),
        (["--control=dti", "--caliper=score=20"], "which --caliper names"),
        (["--control=dti", "--match=region"], "which --match names"),
        (["--control=dti", "--caliper=channel=1"], "holds categories"),
        (["--control=dti", "--group=white"], "not a protected group"),
        (["--control=dti", "--cutoff=0.3"], "greater than 0.5"),
    ],
)
def test_bad_settings_name_the_fix(loan_file, tmp_path, flags, expected):
    assert expected in get_cli_error("review", loan_file, "--out", tmp_path / "review.csv", *flags)


def test_a_real_lenders_worksheet_points_to_its_rows_and_labels_its_codes(real, tmp_path):
    source, path = real / "markets/co_2024.parquet", tmp_path / "review.xlsx"
    loans = pd.read_parquet(source)
    lender = loans.lei[loans.action_taken == 3].mode()[0]
    worksheet = proxygap.review(source, lender=lender, controls="hmda", limit=5, out=path)
    rows = loans.iloc[worksheet.application_id.astype(int) - 1]
    assert set(rows.lei) == {lender} and rows.loan_amount.tolist() == worksheet.loan_amount.tolist()
    assert (rows.action_taken == 3).tolist() == (worksheet.role == "target").tolist()
    assert "1 Conventional" in [cell.value for cell in openpyxl.load_workbook(path)["Pairs"][2]]
