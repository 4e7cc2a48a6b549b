"""Exact and Student's t inference for reported groups, where the normal approximation is unreliable."""

from dataclasses import replace

import numpy as np

from proxygap.tasks.common.arrays import Flags, Floats
from proxygap.tasks.domain.minimum_counts import MIN_REPORTED_APPLICATIONS
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.estimators.estimate import Estimate
from proxygap.tasks.estimators.gaps import EstimateArrays
from proxygap.tasks.stats import two_sample
from proxygap.tasks.stats.exact import compute_clopper_pearson
from proxygap.tasks.stats.normal import ALPHA, CRITICAL_Z

MIN_LARGE_SAMPLE_SIZE = 30
MIN_LARGE_CELL_COUNT = 5  # Cochran's rule, applied to observed as well as expected counts
COUNT_DECIMALS = 6  # counts are recovered from rates, with rounding error


def apply_small_sample_inference(
    reported: Estimate, reference: int, design_effect: Floats | float, *, is_binary: bool
) -> Estimate:
    """`reported` for a raw outcome, with the intervals and p-values of its small comparisons replaced.

    Sample sizes are divided by `design_effect`, which has shape (groups, segments).
    """
    figures = {name: values.copy() for name, values in reported.figures.items()}
    figures["p_value"] = np.full_like(figures["gap"], np.nan)
    size = (figures["applications"] / design_effect).round(COUNT_DECIMALS)
    is_small = np.minimum(size, size[reference]) < MIN_LARGE_SAMPLE_SIZE
    is_shown = figures["applications"] >= MIN_REPORTED_APPLICATIONS
    if is_binary:
        successes = (size * figures["rate"]).round(COUNT_DECIMALS)
        counts = np.array([successes, size - successes])
        is_small |= _has_sparse_cell(counts, reference)
    is_small &= is_shown
    if not is_small.any():
        return reported
    is_compared = is_small & is_shown[reference]
    is_compared[reference] = False
    if is_binary:
        _set_exact_figures(figures, counts, reference, is_small, is_compared)
    else:
        _set_t_figures(figures, size, reference, is_small, is_compared)
    note = is_small, Note.exact_test if is_binary else Note.welch_test
    return replace(reported, figures=figures, notes=[*reported.notes, note])


def _has_sparse_cell(counts: Floats, reference: int) -> Flags:
    """For each group's 2x2 table with the reference group. `counts` has shape (2, groups, segments)."""
    size, outcome_totals = counts.sum(axis=0), counts + counts[:, [reference]]
    smaller_share = np.minimum(size, size[reference]) / np.maximum(size + size[reference], 1)
    least_expected = (smaller_share * outcome_totals.min(axis=0)).round(COUNT_DECIMALS)
    least_observed = np.minimum(counts, counts[:, [reference]]).min(axis=0)
    return np.minimum(least_expected, least_observed) < MIN_LARGE_CELL_COUNT


def _select_pairs(values: Floats, reference: int, is_compared: Flags) -> Floats:
    """The reference group's values and then the group's, as shape (2, comparisons)."""
    group, segment = np.nonzero(is_compared)
    return np.array([values[reference, segment], values[group, segment]])


def _set_exact_figures(
    figures: EstimateArrays, counts: Floats, reference: int, is_small: Flags, is_compared: Flags
) -> None:
    figures["rate_low"][is_small], figures["rate_high"][is_small] = compute_clopper_pearson(
        counts[0][is_small], counts[1][is_small], ALPHA
    )
    if not is_compared.any():
        return
    successes, failures = (_select_pairs(count, reference, is_compared) for count in counts)
    result = two_sample.compare_proportions(successes, failures, ALPHA)
    with np.errstate(divide="ignore"):
        intervals = {
            "gap": result.difference,
            "approval_ratio": (1 / result.ratio.high, 1 / result.ratio.low),
            "denial_odds_ratio": result.odds_ratio,
        }
    figures["p_value"][is_compared] = result.p_value
    for name, (low, high) in intervals.items():
        figures[f"{name}_low"][is_compared], figures[f"{name}_high"][is_compared] = low, high


def _set_t_figures(
    figures: EstimateArrays, size: Floats, reference: int, is_small: Flags, is_compared: Flags
) -> None:
    """The variances come from the normal intervals, so they keep the clustering and the variance floor."""
    rate_variance, gap_variance = (
        ((figures[f"{name}_high"] - figures[f"{name}_low"]) / (2 * CRITICAL_Z)) ** 2
        for name in ("rate", "gap")
    )
    degrees = (size - 1).clip(1)
    bessel_correction = rate_variance / degrees
    rate_variance += bessel_correction
    gap_variance = (gap_variance + bessel_correction + bessel_correction[reference])[is_compared]
    gap_degrees = two_sample.compute_welch_degrees(
        _select_pairs(rate_variance, reference, is_compared), _select_pairs(degrees, reference, is_compared)
    )
    figures["p_value"][is_compared] = two_sample.compute_t_p_value(
        figures["gap"][is_compared], gap_variance, gap_degrees
    )
    for name, mask, margin in (
        ("rate", is_small, two_sample.compute_t_margin(rate_variance[is_small], degrees[is_small], ALPHA)),
        ("gap", is_compared, two_sample.compute_t_margin(gap_variance, gap_degrees, ALPHA)),
    ):
        figures[f"{name}_low"][mask] = figures[name][mask] - margin
        figures[f"{name}_high"][mask] = figures[name][mask] + margin
