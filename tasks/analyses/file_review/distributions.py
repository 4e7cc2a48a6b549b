"""The distribution of each control's amounts over every chunk of a file review."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from proxygap.tasks.analyses.file_review.applications import ReviewChunk
from proxygap.tasks.analyses.file_review.predictions import MAX_TREND_ROWS
from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.domain.column_spec import MAX_CATEGORY_CODE
from proxygap.tasks.outcomes.external_sort import Columns
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.summaries import KeyedSums

INITIAL_QUANTILE_MARGIN = 0.02  # around a quartile of the sample, within which the exact one is sought first


@dataclass(frozen=True, kw_only=True)
class Distribution:
    has_values: bool
    has_categories: bool  # or bands
    sampled_amounts: Floats  # evenly spaced among the rows that have an amount
    scale: float  # the amounts' interquartile range or, if that is 0, their standard deviation


def describe_distribution(
    chunks: Chunks[ReviewChunk], column: str, compute_amounts: Callable[[Columns], Floats]
) -> Distribution:
    """`compute_amounts` gives the amounts of `column`, with NaN for a row that has none."""

    def select_amounts(chunk: ReviewChunk) -> Floats:
        amounts = compute_amounts(chunk.columns)
        return amounts[~np.isnan(amounts)]

    def count_values(chunk: ReviewChunk) -> tuple[int, int, int]:
        values = chunk.columns[column]
        return (~np.isnan(values)).sum(), (values <= MAX_CATEGORY_CODE).sum(), len(select_amounts(chunk))

    value_count, category_count, amount_count = chunks.sum(count_values)
    amounts = chunks.map(select_amounts)
    (sample,) = amounts.sample_rows(
        lambda values: np.arange(len(values)), lambda values, rows: [values[rows]], MAX_TREND_ROWS
    )
    return Distribution(
        has_values=bool(value_count),
        has_categories=bool(category_count),
        sampled_amounts=sample,
        scale=_compute_scale(amounts, amount_count, sample) if amount_count else np.nan,
    )


def _compute_scale(amounts: Chunks[Floats], count: int, sample: Floats) -> float:
    low, high = (compute_quantile(amounts, count, sample, share) for share in (0.25, 0.75))
    if high > low:
        return high - low
    mean = amounts.sum(np.sum) / count
    return float(np.sqrt(amounts.sum(lambda values: ((values - mean) ** 2).sum()) / count) or 1)


def compute_quantile(amounts: Chunks[Floats], count: int, sample: Floats, share: float) -> float:
    """As `np.quantile` of all `count` amounts. Only those near the quantile of `sample` are held in memory."""
    position = share * (count - 1)
    ranks, margin = np.array([np.floor(position), np.ceil(position)]), INITIAL_QUANTILE_MARGIN
    while True:
        low = np.quantile(sample, share - margin) if margin < share else -np.inf
        high = np.quantile(sample, share + margin) if margin < 1 - share else np.inf

        def count_amounts(values: Floats, low: float = low, high: float = high) -> tuple[int, KeyedSums]:
            near_values = values[(values >= low) & (values <= high)]
            return (values < low).sum(), KeyedSums.from_rows(near_values, np.ones(len(near_values)))

        lower_count, near_counts = amounts.sum(count_amounts)
        if lower_count <= ranks[0] and ranks[1] < lower_count + near_counts.sums.sum():
            indices = np.searchsorted(lower_count + np.cumsum(near_counts.sums[0]), ranks, "right")
            return float(np.quantile(near_counts.keys[indices], position - ranks[0]))
        margin *= 4
