"""Intervals, gaps, ratios and z-scores, all derived from group rates. Arrays have groups on the first axis."""

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.estimators.rates import Rates
from proxygap.tasks.stats.linear_algebra import divide_or_zero
from proxygap.tasks.stats.normal import CRITICAL_Z

INTERVAL_SUFFIXES = ("", "_low", "_high")

# Arrays of shape (groups, segments), by column name. The column `p_value` is derived from `z`.
EstimateArrays = dict[str, Floats]


def compute_rate_interval(rates: Rates, *, is_binary: bool) -> tuple[Floats, Floats]:
    """Wilson's interval for a binary outcome, which keeps its coverage near 0 and 1; otherwise the normal one."""
    if not is_binary:
        margin = CRITICAL_Z * np.sqrt(rates.variance)
        return rates.rate - margin, rates.rate + margin
    rate = rates.rate.clip(0, 1)
    has_variance = (rates.variance > 1e-20) & (rate > 0) & (rate < 1)
    size = np.where(has_variance, divide_or_zero(rate * (1 - rate), rates.variance), rates.effective_size)
    center = (size * rate + CRITICAL_Z**2 / 2) / (size + CRITICAL_Z**2)
    margin = CRITICAL_Z * np.sqrt(size * rate * (1 - rate) + CRITICAL_Z**2 / 4) / (size + CRITICAL_Z**2)
    return np.minimum(center - margin, rate).clip(0), np.maximum(center + margin, rate).clip(max=1)


def compare_rates(
    rates: Rates, reference: int, *, is_binary: bool, is_bounded: bool = True
) -> EstimateArrays:
    """The figures of the tables `rates` and `disparities`. A gap is the `reference` group's rate minus the group's.

    `is_bounded` is false if the rates of a binary outcome can be outside [0, 1], as a regression's can.
    """
    rate, variance = rates.rate, rates.variance
    rate_low, rate_high = compute_rate_interval(rates, is_binary=is_binary and is_bounded)
    covariance = (variance + variance[reference] - rates.gap_variance) / 2
    correlation = divide_or_zero(covariance, np.sqrt(variance * variance[reference])).clip(-1, 1)

    def combine_margins(reference_margin: Floats, group_margin: Floats) -> Floats:
        """Newcombe's rule: the two rates' margins add as standard errors do."""
        cross_term = 2 * correlation * reference_margin * group_margin
        return np.sqrt((reference_margin**2 + group_margin**2 - cross_term).clip(0))

    def compute_difference(point: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats, Floats]:
        """The reference group's `point` minus each group's, and its lower and upper limits."""
        difference = point[reference] - point
        below, above, half_width = point - low, high - point, (high - low) / 2
        # Rates from the same rows are correlated, and two asymmetric margins could then cancel.
        min_margin = np.sqrt(correlation.clip(0)) * combine_margins(half_width[reference], half_width)
        lower_margin = np.fmax(combine_margins(below[reference], above), min_margin)
        upper_margin = np.fmax(combine_margins(above[reference], below), min_margin)
        return difference, difference - lower_margin, difference + upper_margin

    gap, gap_low, gap_high = compute_difference(rate, rate_low, rate_high)
    figures = {
        "applications": rates.applications,
        "rate": rate,
        "rate_low": rate_low,
        "rate_high": rate_high,
        "gap": gap,
        "gap_low": gap_low,
        "gap_high": gap_high,
        "z": compute_z_score(gap, gap_low, gap_high),
    }
    if is_binary:
        with np.errstate(divide="ignore", invalid="ignore"):
            interval = [rate, rate_low, rate_high]
            log_ratios = compute_difference(*(np.log(value) for value in interval))
            log_odds_ratios = compute_difference(*(np.log(value / (1 - value)) for value in interval))
        for suffix, index, opposite_index in (("", 0, 0), ("_low", 1, 2), ("_high", 2, 1)):
            figures[f"approval_ratio{suffix}"] = np.exp(-log_ratios[opposite_index])
            figures[f"denial_odds_ratio{suffix}"] = np.exp(log_odds_ratios[index])
    return figures


def compute_z_score(gap: Floats, low: Floats, high: Floats) -> Floats:
    """The absolute z-score, from the margin toward zero. It exceeds `CRITICAL_Z` if the interval excludes zero."""
    margin = np.where(gap > 0, gap - low, high - gap)
    return np.where(np.abs(gap) < 1e-12, 0, np.abs(gap) * CRITICAL_Z / np.maximum(margin, 1e-150))


def convert_range_to_figures(
    applications: Floats,
    rates: Floats,
    gaps: Floats,
    reference: int,
    *,
    is_binary: bool,
) -> EstimateArrays:
    """The figures of `compare_rates` but `z`. `rates` and `gaps` each hold a point and its two limits."""
    figures = {"applications": applications}
    for suffix, rate, gap in zip(INTERVAL_SUFFIXES, rates, gaps, strict=True):
        figures |= {f"rate{suffix}": rate, f"gap{suffix}": gap}
    if is_binary:
        # At each limit of the gap, the two rates differ by that limit and keep their pooled mean.
        group_share = divide_or_zero(applications, applications + applications[reference])
        for suffix, opposite_suffix, gap in zip(INTERVAL_SUFFIXES, ("", "_high", "_low"), gaps, strict=True):
            reference_rate = (rates[0][reference] + group_share * (gap - gaps[0])).clip(0, 1)
            group_rate = (reference_rate - gap).clip(0, 1)
            with np.errstate(divide="ignore", invalid="ignore"):
                figures[f"approval_ratio{opposite_suffix}"] = group_rate / reference_rate
                figures[f"denial_odds_ratio{suffix}"] = (
                    (1 - group_rate) * reference_rate / (group_rate * (1 - reference_rate))
                )
    return figures
