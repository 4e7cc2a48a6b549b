"""Map a column to levels: amounts to quantile bands, and each category and "missing" to a level of its own."""

from dataclasses import dataclass

import numpy as np

from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.domain.column_spec import MAX_CATEGORY_CODE
from proxygap.tasks.estimators.assignment import count_exceeded_thresholds
from proxygap.tasks.stats.summaries import KeyedSums, truncate_significand
from proxygap.tasks.validation.column_values import COMMON_SENTINELS, MAX_DISCRETE_VALUES

MIN_TAIL_COUNT = 25
MISSING_CATEGORY = 2 * MAX_CATEGORY_CODE
AMOUNT_BITS = 12  # kept of each amount, in a column with too many distinct ones to count exactly


def count_values(values: Floats, *weights: Floats) -> KeyedSums:
    """Return the sum of each of `weights` for each distinct value, with `MISSING_CATEGORY` for NaN."""
    return KeyedSums.from_rows(np.fmax(values, MISSING_CATEGORY), *weights, round_keys=_round_amounts)


def _round_amounts(values: Floats) -> Floats:
    is_code = (values <= MAX_CATEGORY_CODE) | np.isin(np.abs(values), COMMON_SENTINELS)
    return np.where(is_code, values, truncate_significand(values, AMOUNT_BITS))


@dataclass(frozen=True, kw_only=True)
class Discretizer:
    starts: Floats  # each level holds the values from its start up to the next

    @classmethod
    def fit_bins(
        cls,
        value_counts: KeyedSums,
        band_count: int,
        *,
        max_distinct_values: float = MAX_DISCRETE_VALUES,
        tail_split_count: int = 0,
    ) -> "Discretizer":
        """Return `band_count` bands of equal weight, or a level per amount if there are at most `max_distinct_values`.

        The outer bands are the widest, so each is halved up to `tail_split_count` times.
        `value_counts` is a result of `count_values`.
        """
        is_amount = value_counts.keys > MAX_CATEGORY_CODE
        starts, ends = value_counts.keys[is_amount], np.cumsum(value_counts.sums[0, is_amount])
        if len(starts) > max_distinct_values:
            count = round(ends[-1])
            tail_sizes = count // band_count // 2 ** np.arange(1, tail_split_count + 1)
            tail_sizes = tail_sizes[tail_sizes >= MIN_TAIL_COUNT]
            ranks = np.r_[np.arange(band_count) * count // band_count, tail_sizes, count - tail_sizes]
            starts = np.unique(starts[np.searchsorted(ends, ranks, side="right")])
        return cls(starts=np.concatenate([value_counts.keys[~is_amount], starts]))

    def __len__(self) -> int:
        return len(self.starts)

    def assign_levels(self, values: Floats) -> Integers:
        """Return the level index of each value."""
        if len(self) <= 2 * MAX_DISCRETE_VALUES:  # a few comparisons are faster than a binary search
            return count_exceeded_thresholds(values, np.nextafter(self.starts[1:], -np.inf).tolist())
        return np.searchsorted(self.starts[1:], np.fmax(values, MISSING_CATEGORY), side="right")
