"""Small-sample comparisons of two proportions or two means. Arrays hold one element per comparison."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.stats.exact import ConditionalTables, compute_clopper_pearson

ROUNDING_TOLERANCE = 1e-9  # relative


class Interval(NamedTuple):
    low: Floats
    high: Floats


@dataclass(frozen=True, kw_only=True)
class ProportionComparison:
    """The first sample against the second."""

    p_value: Floats
    difference: Interval
    ratio: Interval
    odds_ratio: Interval


def compare_proportions(successes: Floats, failures: Floats, alpha: float) -> ProportionComparison:
    """Fisher's exact test with 1 - `alpha` intervals. Counts have shape (2, comparisons) and may be fractional.

    The difference and the ratio combine the two Clopper-Pearson intervals by the method of variance estimates
    recovery (MOVER). They exclude 0 and 1 exactly when `p_value` is under `alpha`.
    """
    counts = np.array([successes[0], failures[0], successes[1], failures[1]])
    tables = ConditionalTables(np.rint(counts).astype(np.int64))
    p_value = tables.compute_p_values()
    p_value[np.abs(p_value / alpha - 1) < ROUNDING_TOLERANCE] = alpha

    rate = successes / (successes + failures)
    low, high = compute_clopper_pearson(successes, failures, alpha)
    difference = rate[0] - rate[1]
    # The margins of the two rates that lower the difference, and those that raise it.
    downward = np.array([rate[0] - low[0], high[1] - rate[1]])
    upward = np.array([high[0] - rate[0], rate[1] - low[1]])
    for margins, distance in ((downward, difference), (upward, -difference)):
        margins *= _compute_agreement_factor(distance, np.hypot(*margins), p_value, alpha)

    odds_low, odds_high = tables.compute_odds_ratio_interval(alpha)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = Interval(_compute_ratio_low(rate, downward), 1 / _compute_ratio_low(rate[::-1], upward[::-1]))
        odds_ratio = counts[0] * counts[3] / (counts[1] * counts[2])
    return ProportionComparison(
        p_value=p_value,
        difference=Interval(
            (difference - np.hypot(*downward)).clip(-1), (difference + np.hypot(*upward)).clip(max=1)
        ),
        ratio=ratio,
        # Rounding fractional counts can move a limit past the estimate.
        odds_ratio=Interval(np.fmin(odds_low, odds_ratio), np.fmax(odds_high, odds_ratio)),
    )


def _compute_agreement_factor(distance: Floats, margin: Floats, p_value: Floats, alpha: float) -> Floats:
    """The factor that turns `margin` into Miettinen's test-based margin where it contradicts `p_value`; else 1.

    `distance` is the estimate's distance from zero, and is positive if `margin` points toward zero.
    """
    from scipy.special import ndtri

    is_significant = p_value < alpha
    disagrees = (distance > 0) & ((margin < distance) != is_significant)
    relative_margin = ndtri(alpha / 2) / np.minimum(ndtri(p_value / 2), -ROUNDING_TOLERANCE)
    relative_margin[~is_significant] *= 1 + ROUNDING_TOLERANCE
    return np.divide(relative_margin * distance, margin, out=np.ones_like(margin), where=disagrees)


def _compute_ratio_low(rate: Floats, margins: Floats) -> Floats:
    """The ratio R at which the lower MOVER limit of rate[0] - R * rate[1] is zero."""
    constant = (rate[0] ** 2 - margins[0] ** 2).clip(0)
    root = np.sqrt((margins[0] * rate[1]) ** 2 + margins[1] ** 2 * constant)
    return np.where(constant > 0, constant / (rate[0] * rate[1] + root), 0)


def compute_t_margin(variance: Floats, degrees_of_freedom: Floats, alpha: float) -> Floats:
    """The half-width of Student's 1 - `alpha` interval for an estimate with this `variance`."""
    from scipy.special import stdtrit

    return stdtrit(degrees_of_freedom, 1 - alpha / 2) * np.sqrt(variance)


def compute_t_p_value(estimate: Floats, variance: Floats, degrees_of_freedom: Floats) -> Floats:
    """Two-sided, against an `estimate` of zero."""
    from scipy.special import stdtr

    with np.errstate(divide="ignore", invalid="ignore"):
        statistic = np.where(estimate == 0, 0, np.abs(estimate) / np.sqrt(variance))
    return 2 * stdtr(degrees_of_freedom, -statistic)


def compute_welch_degrees(variances: Floats, degrees_of_freedom: Floats) -> Floats:
    """The Welch-Satterthwaite degrees of freedom. Both arguments describe the two means, on the first axis."""
    with np.errstate(invalid="ignore"):
        combined = variances.sum(axis=0) ** 2 / (variances**2 / degrees_of_freedom).sum(axis=0)
    return np.fmax(combined, degrees_of_freedom.min(axis=0))  # `combined` is NaN if both variances are 0
