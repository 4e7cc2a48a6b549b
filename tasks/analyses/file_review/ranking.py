"""Rank the denials of a file review, from the best qualified."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from proxygap.tasks.analyses.file_review.applications import ReviewChunk, select_first_rows
from proxygap.tasks.analyses.file_review.factors import Factor
from proxygap.tasks.analyses.file_review.predictions import RowModel, compute_percentiles, predict_denials
from proxygap.tasks.outcomes.external_sort import Columns
from proxygap.tasks.stats.chunks import Chunks

RANKING_DECIMALS = 9  # predictions that differ only by rounding error are ties
RANKING_KEYS = ("rounded_probability", "weakness", "row")
MAX_BATCH_DENIALS = 1 << 18


@dataclass(frozen=True, kw_only=True)
class RankedDenials:
    """Denials by increasing predicted probability, and then by decreasing mean percentile on directed factors."""

    chunks: Chunks[Columns]  # those of `ReviewChunk.take_columns`, `group`, `is_outlier` and RANKING_KEYS

    def iterate_batches(self, groups: Sequence[int], first_size: int) -> Iterator[Columns]:
        """The denials of `groups` in rank order. Each batch is one pass, so the batches grow from `first_size`."""
        size, last_keys = first_size, [-np.inf] * len(RANKING_KEYS)
        while True:
            batch = self._select_batch(groups, last_keys, size)
            if len(batch["row"]):
                yield batch
            if len(batch["row"]) < size:
                return
            size, last_keys = min(8 * size, MAX_BATCH_DENIALS), [batch[key][-1] for key in RANKING_KEYS]

    def _select_batch(self, groups: Sequence[int], last_keys: Sequence[float], size: int) -> Columns:
        def list_rows(denials: Columns) -> Columns:
            is_later = np.zeros(len(denials["row"]), bool)
            for key, last in reversed(list(zip(RANKING_KEYS, last_keys, strict=True))):
                is_later = (denials[key] > last) | ((denials[key] == last) & is_later)
            indices = np.flatnonzero(is_later & np.isin(denials["group"], groups))
            return {name: values[indices] for name, values in denials.items()}

        return select_first_rows(self.chunks, list_rows, RANKING_KEYS, size)


def rank_denials(
    chunks: Chunks[ReviewChunk], model: RowModel | None, factors: Sequence[Factor], outlier_probability: float
) -> RankedDenials:
    """A denial is an outlier if `model` gives it a probability under `outlier_probability`."""

    def list_denials(chunk: ReviewChunk) -> Columns:
        indices = np.flatnonzero(chunk.is_denied)
        denials, strengths = chunk.take_columns(indices), np.zeros(len(indices))
        for factor in factors:
            if factor.sign:
                amounts = factor.compute_amounts(denials)
                percentiles = compute_percentiles(amounts, factor.distribution.sampled_amounts)
                strengths += np.where(np.isnan(amounts), 0, factor.sign * (percentiles - 0.5))
        probabilities = predict_denials(model, denials, chunk.status[indices])
        return {
            **denials,
            "group": chunk.group[indices],
            "is_outlier": probabilities < outlier_probability,
            "rounded_probability": np.nan_to_num(probabilities).round(RANKING_DECIMALS),
            "weakness": -strengths,
        }

    return RankedDenials(chunks=chunks.map(list_denials).persist())
