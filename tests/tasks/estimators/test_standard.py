"""The standard estimators against direct computation, and their intervals against known truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint
from support import PROBABILITY_COLUMNS, RACES, get_estimate_row, make_loans, make_sample

import proxygap
from proxygap.tasks.estimators.assignment import (
    compute_reported_rates,
    compute_threshold_rates,
)
from proxygap.tasks.estimators.gaps import compare_rates
from proxygap.tasks.estimators.methods.linear import compute_linear_rates
from proxygap.tasks.estimators.rates import compute_statistics
from proxygap.tasks.estimators.sample import Sample
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.normal import compute_p_value

COUNTS = st.lists(st.integers(0, 4), min_size=3, max_size=3).filter(any)
ROWS = st.lists(
    st.tuples(st.integers(0, 2), st.integers(0, 3), COUNTS, st.integers(-1, 2), st.integers(-3, 3)),
    min_size=1,
)


def build_sample(rows):
    segment, cluster, counts, reported, y = map(np.array, zip(*rows, strict=True))
    p = counts / counts.sum(axis=1, keepdims=True)
    return make_sample(p, y, reported, cluster, segment, 3), p, y, reported, segment


@given(ROWS, st.sampled_from([0, 0.5, 0.6]))
def test_rates_are_weighted_means(rows, threshold):
    sample, p, y, reported, segment = build_sample(rows)
    is_top = p == p.max(axis=1, keepdims=True)
    cases = [
        (compute_statistics(sample.without_reported_groups).compute_rates(0), p),
        (compute_reported_rates(sample, 0), reported[:, None] == np.arange(3)),
        (
            compute_threshold_rates(sample, 0, [threshold]).select_threshold(0),
            is_top & (is_top.sum(axis=1) == 1)[:, None] & (p > threshold),
        ),
    ]
    for rates, weights in cases:
        for group, segment_index in np.ndindex(3, 3):
            weight = weights[segment == segment_index, group]
            assert rates.applications[group, segment_index] == pytest.approx(weight.sum())
            if weight.sum():
                assert rates.rate[group, segment_index] == pytest.approx(
                    np.average(y[segment == segment_index], weights=weight)
                )


@given(ROWS, st.integers(0, 2))
def test_an_assignment_is_weighting_by_ones_and_zeros(rows, reference):
    chunk = build_sample(rows)[0].chunks.load_first()
    chunk = chunk.replace_probabilities(np.eye(3)[:, chunk.reported.clip(0)])
    # As a binary outcome, it has no variance floor.
    sample = replace(Sample.from_chunks(Chunks.from_resident(chunk)), is_binary=True)
    assigned = compute_threshold_rates(sample, reference, [0]).select_threshold(0)
    weighted = compute_statistics(sample).compute_rates(reference)
    for field in ("rate", "variance", "gap_variance"):
        np.testing.assert_allclose(getattr(assigned, field), getattr(weighted, field), atol=1e-12)


def test_intervals_match_statsmodels():
    group = np.repeat([0, 1], [200, 50])
    y = np.r_[np.arange(200) < 170, np.arange(50) < 33].astype(float)
    figures = compare_rates(
        compute_reported_rates(make_sample(np.eye(2)[group], y, group), 0), 0, is_binary=True
    )
    row = {name: values[1, 0] for name, values in figures.items()}
    assert (row["rate_low"], row["rate_high"]) == pytest.approx(proportion_confint(33, 50, method="wilson"))
    assert (row["gap_low"], row["gap_high"]) == pytest.approx(
        confint_proportions_2indep(170, 200, 33, 50, method="newcomb")
    )
    assert row["approval_ratio"] == pytest.approx(0.66 / 0.85)
    assert (row["approval_ratio_low"], row["approval_ratio_high"]) == pytest.approx(
        confint_proportions_2indep(33, 50, 170, 200, compare="ratio", method="score"), abs=0.005
    )
    assert row["denial_odds_ratio"] == pytest.approx((17 / 33) / (30 / 170))


def test_the_clustered_variance_matches_statsmodels():
    random = np.random.default_rng(0)
    cluster = random.integers(60, size=3000)
    group = (random.random(3000) < random.beta(0.5, 0.5, 60)[cluster]).astype(int)
    y = random.normal(size=60)[cluster] + random.normal(size=3000)
    fit = sm.OLS(y, sm.add_constant(group)).fit(
        cov_type="cluster", cov_kwds={"groups": cluster, "use_correction": False}
    )
    rates = compute_reported_rates(make_sample(np.eye(2)[group], y, group, cluster), 0)
    assert np.sqrt(rates.gap_variance[1, 0]) == pytest.approx(fit.bse[1])


@pytest.mark.parametrize("singleton_share", [0, 0.5, 0.9])
@pytest.mark.parametrize("is_binary", [True, False])
@pytest.mark.parametrize("chunk_count", [1, 7])
def test_clustered_variances_equal_the_sandwich_at_any_share_of_singleton_clusters(
    singleton_share, is_binary, chunk_count
):
    random, rows = np.random.default_rng(0), 3000
    cluster = np.where(
        random.random(rows) < singleton_share, 20 + np.arange(rows), random.integers(20, size=rows)
    )
    p = random.dirichlet([0.5] * 3, 20 + rows)[cluster]
    group, segment = random.integers(3, size=rows), cluster % 2
    y = 3 * random.normal(size=20 + rows)[cluster] + random.normal(size=rows)
    y = 1.0 * (y > 0) if is_binary else y
    sample = make_sample(p, y, group, cluster, segment, 2, chunk_count)

    def compute_mean_influence(weights, y):
        return weights * (y[:, None] - y @ weights / weights.sum(axis=0)) / weights.sum(axis=0)

    def compute_regression_influence(weights, y):
        return (weights * sm.OLS(y, weights).fit().resid[:, None]) @ np.linalg.inv(weights.T @ weights)

    def compute_floor_factor(weights, y):
        if is_binary or (weights % 1).any():
            return 1
        variances = np.array([y[column == 1].var() for column in weights.T])
        return np.sqrt(np.maximum(1, y[weights.any(axis=1)].var() / variances - 1))

    statistics = compute_statistics(sample.without_reported_groups)
    for rates, weights, compute_influence in [
        (statistics.compute_rates(0), p, compute_mean_influence),
        (compute_reported_rates(sample, 0), np.eye(3)[group], compute_mean_influence),
        (
            compute_threshold_rates(sample, 0, [0.6]).select_threshold(0),
            1.0 * (p > 0.6),
            compute_mean_influence,
        ),
        (
            compute_linear_rates(sample.without_reported_groups, statistics, 0),
            p,
            compute_regression_influence,
        ),
    ]:
        for segment_index in range(2):
            influence = compute_influence(weights[segment == segment_index], y[segment == segment_index])
            floored = influence * compute_floor_factor(
                weights[segment == segment_index], y[segment == segment_index]
            )
            for actual, clustered_influence, independent_influence in [
                (rates.variance, influence, floored),
                (rates.gap_variance, influence - influence[:, :1], floored - floored[:, :1]),
            ]:
                by_cluster = (
                    pd.DataFrame(clustered_influence)
                    .groupby(cluster[segment == segment_index])
                    .sum()
                    .to_numpy()
                )
                expected = np.maximum((independent_influence**2).sum(axis=0), (by_cluster**2).sum(axis=0))
                np.testing.assert_allclose(actual[:, segment_index], expected, atol=1e-12)


@pytest.mark.parametrize(("tracts", "per_tract", "tract_effect"), [(600, 1, 0), (150, 12, 0.12)])
def test_sampling_intervals_cover_at_their_stated_rate(tracts, per_tract, tract_effect):
    """Each of 1,000 segments is one sample. The truth is the same estimator on all of them together."""
    random, draws = np.random.default_rng(1), 1000
    cluster = np.arange(draws * tracts).repeat(per_tract)
    share = random.beta(0.5, 1, draws * tracts)[cluster]
    group = (random.random(len(cluster)) < share).astype(int)
    probability = 0.82 - 0.15 * group + random.uniform(-tract_effect, tract_effect, draws * tracts)[cluster]
    columns = np.c_[1 - share, share], random.random(len(cluster)) < probability, group, cluster

    def compute_figures(sample):
        rates = (
            compute_reported_rates(sample, 0),
            compute_statistics(sample.without_reported_groups).compute_rates(0),
            *map(compute_threshold_rates(sample, 0, [0, 0.7]).select_threshold, range(2)),
        )
        return [compare_rates(estimate, 0, is_binary=True) for estimate in rates]

    for actual, truth in zip(
        compute_figures(make_sample(*columns, cluster // tracts, draws)),
        compute_figures(make_sample(*columns)),
        strict=True,
    ):
        for name in ("rate", "gap", "approval_ratio", "denial_odds_ratio"):
            covered = (actual[f"{name}_low"][1] <= truth[name][1]) & (
                truth[name][1] <= actual[f"{name}_high"][1]
            )
            assert 0.925 <= covered.mean() <= 0.975, name
        assert (
            (compute_p_value(actual["z"])[1] < 0.05) == (actual["gap_low"][1] * actual["gap_high"][1] > 0)
        ).all()


def test_the_report_agrees_with_pandas_in_every_segment(loans):
    report = proxygap.run(loans, by="branch", reference="hispanic", thresholds=[0.72])
    rows = proxygap.score(loans).query("action_taken != 4").assign(y=lambda rows: rows["action_taken"] == 1)
    for segment, part in [
        ("all", rows),
        *((f"branch={name}", part) for name, part in rows.groupby("branch")),
    ]:
        kept = part[part[PROBABILITY_COLUMNS].max(axis=1) > 0.72]
        expected = {
            ("reported", None): part.groupby("race")["y"].mean(),
            ("weighted", None): (
                part[PROBABILITY_COLUMNS].T @ part["y"] / part[PROBABILITY_COLUMNS].sum()
            ).set_axis(RACES),
            ("threshold", 0.72): kept.groupby(kept[PROBABILITY_COLUMNS].idxmax(axis=1).str[2:])["y"].mean(),
        }
        for (estimator, threshold), rates in expected.items():
            row = get_estimate_row(report.disparities, estimator, "black", threshold, segment)
            assert row["gap"] == pytest.approx(rates["hispanic"] - rates["black"])
        total_row = get_estimate_row(report.retention, "threshold", "all", 0.72, segment)
        assert (total_row["applications_kept"], total_row["share_kept"]) == pytest.approx(
            (len(kept), len(kept) / len(part))
        )


def test_a_small_group_keeps_its_row_with_a_note(loans):
    report = proxygap.run(loans)
    assert get_estimate_row(report.rates, "weighted", "aian")[["rate", "rate_low", "rate_high"]].isna().all()
    assert "fewer than 5" in get_estimate_row(report.disparities, "reported", "aian")["note"]
    small_reference_row = get_estimate_row(proxygap.run(loans, reference="aian").disparities, "reported")
    assert np.isnan(small_reference_row["gap"])
    assert "reference group" in small_reference_row["note"]


@pytest.mark.parametrize("by", [[], ["product"]])
def test_a_run_clusters_standard_errors_by_tract(by):
    loans = make_loans(6000, county="17097").query("race in ['white', 'hispanic']").assign(product="auto")
    tract, random = pd.factorize(loans["census_tract"])[0], np.random.default_rng(0)
    loans["fee"] = random.normal(size=len(loans)) + random.normal(size=len(loans))[tract]
    loans = loans[loans["action_taken"] == 1]
    fit = sm.OLS(loans["fee"], sm.add_constant(1.0 * (loans["race"] == "white"))).fit(
        cov_type="cluster",
        cov_kwds={"groups": pd.factorize(loans["census_tract"])[0], "use_correction": False},
    )
    gaps = proxygap.run(loans, outcomes="fee", by=by).disparities
    row = get_estimate_row(
        gaps, "reported", "hispanic", outcome="fee", segment="product=auto" if by else "all"
    )
    assert [row["gap_low"], row["gap_high"]] == pytest.approx(fit.conf_int().iloc[1].tolist())
