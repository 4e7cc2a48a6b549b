"""The rule that names a challenger as less discriminatory. A missing figure is NaN."""

import math
from collections.abc import Collection
from enum import StrEnum, auto

from proxygap.tasks.stats.normal import ALPHA


class RatioChange(StrEnum):
    better = auto()
    worse = auto()
    possibly_worse = auto()
    not_established = auto()


class Conclusion(StrEnum):
    less_discriminatory = auto()
    insufficient_data = auto()
    no_improvement = auto()
    other_group_worse = auto()
    accuracy_unknown = auto()
    accuracy_loss = auto()
    accuracy_uncertain = auto()


def classify_ratio_change(
    *, ratio: float, difference: float, q_value: float, tolerance: float
) -> RatioChange | None:
    """Only the part of a change below parity counts. `ratio` is the challenger's."""
    if math.isnan(difference):
        return None
    gain = min(ratio, 1) - min(ratio - difference, 1)
    if gain > tolerance and q_value < ALPHA:
        return RatioChange.better
    if gain < -tolerance:
        return RatioChange.worse if q_value < ALPHA else RatioChange.possibly_worse
    return RatioChange.not_established


def classify_challenger(
    changes: Collection[RatioChange | None],
    *,
    auc_difference: float,
    auc_difference_low: float,
    tolerance: float,
) -> Conclusion:
    """The first condition that the challenger fails, or `less_discriminatory`."""
    failures = {
        Conclusion.insufficient_data: not any(changes),
        Conclusion.no_improvement: RatioChange.better not in changes,
        Conclusion.other_group_worse: RatioChange.worse in changes,
        Conclusion.accuracy_unknown: math.isnan(auc_difference),
        Conclusion.accuracy_loss: auc_difference < -tolerance,
        Conclusion.accuracy_uncertain: auc_difference_low < -tolerance,
    }
    return next((code for code, has_failed in failures.items() if has_failed), Conclusion.less_discriminatory)
