"""The redlining statistics of one market area and measure. docs/redlining.md states the method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.domain.market import TRACT_CLASSES, MarketArea
from proxygap.tasks.domain.options import MarketOptions
from proxygap.tasks.domain.statuses import ApplicationStatus
from proxygap.tasks.stats.multiple_testing import compute_q_values
from proxygap.tasks.stats.normal import ALPHA, compute_p_value, compute_two_proportion_z

MEASURES = ("applications", "originations")
BENCHMARKS = ("peers", "all_lenders")

Mask = NDArray[np.bool_]
Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True, kw_only=True)
class LoanCounts:
    totals: Floats  # shape (lenders, products)
    in_class: Floats  # shape (tract classes, lenders, products)


def count_loans(area: MarketArea, measure: str) -> LoanCounts:
    """The loans of `measure` in `area`. A purchase is present only with `include_purchases`, and is in both."""
    loans = area.counts["applications"].to_numpy()
    if measure == "originations":
        status = area.counts["status"].to_numpy()
        loans = loans * ((status == ApplicationStatus.originated) | (status == ApplicationStatus.purchased))
    products, product_indices = np.unique(area.counts["product"].to_numpy(), return_inverse=True)
    shape = (len(area.lender_ids), len(products))
    cells = area.counts["lender"].to_numpy().astype(np.int64) * len(products) + product_indices

    def sum_cells(weights: NDArray[Any]) -> Floats:
        return np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape).astype(float)

    in_class = [sum_cells(loans * area.counts[name].to_numpy()) for name in TRACT_CLASSES]
    return LoanCounts(totals=sum_cells(loans), in_class=np.stack(in_class))


def compute_expected_counts(totals: Floats, benchmark_in_class: Floats, benchmark_totals: Floats) -> Floats:
    """Indirect standardization: the sum over products, the last axis, of `totals` times the benchmark's share.

    A product that the benchmark lacks takes the benchmark's overall share.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        overall_shares = benchmark_in_class.sum(-1, keepdims=True) / benchmark_totals.sum(-1, keepdims=True)
        shares = np.where(benchmark_totals > 0, benchmark_in_class / benchmark_totals, overall_shares)
    return (totals * shares).sum(-1)


def choose_ranked_lenders(
    volumes: Floats, lender_index: int, is_peer: Mask, is_eligible: Mask, min_count: int
) -> Mask:
    """The peers and, if they are fewer than `min_count`, the eligible lenders nearest in volume, as a ratio."""
    distances = np.abs(np.log(volumes / volumes[lender_index]))
    is_candidate = is_eligible & ~is_peer & (np.arange(len(volumes)) != lender_index)
    candidates = np.flatnonzero(is_candidate)[np.argsort(distances[is_candidate], kind="stable")]
    is_ranked = is_peer.copy()
    is_ranked[candidates[: max(min_count - int(is_peer.sum()), 0)]] = True
    return is_ranked


def compute_percentiles(counts: LoanCounts, lender_index: int, is_ranked: Mask) -> Columns:
    """The share of the ranked lenders whose Pearson residual, against their product mix, is below the lender's.

    Each lender's expectation comes from all lenders other than itself, so that all have the same standard.
    """
    indices = np.array([lender_index, *np.flatnonzero(is_ranked & counts.totals.any(axis=1))])
    totals, in_class = counts.totals[indices], counts.in_class[:, indices]
    expected = compute_expected_counts(
        totals, counts.in_class.sum(axis=1, keepdims=True) - in_class, counts.totals.sum(axis=0) - totals
    )
    with np.errstate(divide="ignore", invalid="ignore"):
        variances = expected * (1 - expected / totals.sum(axis=1))
        residuals = ((in_class.sum(axis=2) - expected) / np.sqrt(variances)).round(
            9
        )  # so that equal ones tie
        lender_residuals, peer_residuals = residuals[:, :1], residuals[:, 1:]
        ranked_counts = (~np.isnan(peer_residuals)).sum(axis=1)
        percentiles = (
            (peer_residuals < lender_residuals).sum(axis=1)
            + (peer_residuals == lender_residuals).sum(axis=1) / 2
        ) / ranked_counts
    return {
        "peer_percentile": np.where(np.isnan(lender_residuals[:, 0]), np.nan, percentiles),
        "ranked_lenders": ranked_counts,
    }


def compare_with_benchmark(counts: LoanCounts, lender_index: int, is_benchmark: Mask) -> Columns:
    """The columns of `redlining` that need only one benchmark. Each has shape (tract classes,)."""
    product_totals = counts.totals[is_benchmark].sum(axis=0)
    product_counts = counts.in_class[:, is_benchmark].sum(axis=1)
    lender_count, benchmark_count = counts.in_class[:, lender_index].sum(axis=1), product_counts.sum(axis=1)
    lender_total = np.full(len(lender_count), counts.totals[lender_index].sum())
    benchmark_total = np.full(len(lender_count), product_totals.sum())
    expected_count = compute_expected_counts(counts.totals[lender_index], product_counts, product_totals)
    z = compute_two_proportion_z(
        counts=np.stack([lender_count, benchmark_count]), totals=np.stack([lender_total, benchmark_total])
    )
    is_testable = (lender_total > 0) & (benchmark_total > 0) & (lender_count + benchmark_count > 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        return {
            "lender_count": lender_count,
            "lender_total": lender_total,
            "lender_share": lender_count / lender_total,
            "benchmark_lenders": np.full(len(lender_count), counts.totals[is_benchmark].any(axis=1).sum()),
            "benchmark_count": benchmark_count,
            "benchmark_total": benchmark_total,
            "benchmark_share": benchmark_count / benchmark_total,
            "odds_ratio": (lender_count * (benchmark_total - benchmark_count))
            / ((lender_total - lender_count) * benchmark_count),
            "shortfall": lender_total * benchmark_count / benchmark_total - lender_count,
            "expected_share": expected_count / lender_total,
            "adjusted_shortfall": expected_count - lender_count,
            "p_value": compute_p_value(np.where(is_testable, z, np.nan)),
        }


def compare_lender(counts: LoanCounts, lender_index: int, is_peer: Mask, is_ranked: Mask) -> Columns:
    """The comparisons with both benchmarks. Each column has shape (tract classes, benchmarks)."""
    percentiles = compute_percentiles(counts, lender_index, is_ranked)
    comparisons = [
        compare_with_benchmark(counts, lender_index, is_benchmark) | percentiles
        for is_benchmark in (is_peer, np.arange(len(is_peer)) != lender_index)
    ]
    return stack_columns(comparisons, axis=-1)


def stack_columns(parts: Sequence[Columns], *, axis: int) -> Columns:
    return {name: np.stack([columns[name] for columns in parts], axis=axis) for name in parts[0]}


def flag_shortfalls(columns: Columns, options: MarketOptions) -> Columns:
    """`q_value`, `flagged` and `benchmarks_disagree`, from `columns` of shape (areas, ..., benchmarks).

    A family of tests is one tract class, measure and benchmark, over every market area and year.
    """
    q_values = np.apply_along_axis(compute_q_values, 0, columns["p_value"])
    is_significant = (columns["shortfall"] > 0) & (q_values < ALPHA)
    is_unusual = (columns["adjusted_shortfall"] > 0) & (
        columns["peer_percentile"] <= options.unusual_percentile
    )
    disagree = is_significant.any(axis=-1, keepdims=True) & (columns["shortfall"] <= 0).any(
        axis=-1, keepdims=True
    )
    return {
        "q_value": q_values,
        "flagged": is_significant & is_unusual,
        "benchmarks_disagree": np.broadcast_to(disagree, q_values.shape),
    }


def compute_gap_changes(columns: Columns, previous_indices: NDArray[np.intp]) -> Columns:
    """The change in the lender's share less the benchmark's since the area at `previous_indices`, or -1 for none."""
    gaps = columns["lender_share"] - columns["benchmark_share"]
    with np.errstate(divide="ignore", invalid="ignore"):
        totals = columns["lender_total"], columns["benchmark_total"]
        pooled = (columns["lender_count"] + columns["benchmark_count"]) / (totals[0] + totals[1])
        variances = pooled * (1 - pooled) * (1 / totals[0] + 1 / totals[1])
        changes = gaps - gaps[previous_indices]
        changes[previous_indices < 0] = np.nan
        z = np.abs(changes) / np.sqrt(variances + variances[previous_indices])
    return {"share_gap_change": changes, "share_gap_change_p_value": compute_p_value(z)}
