"""Area probabilities for a proxy that uses no census: the mean over the applicants of a tract.

They give the geographic component of supplied probabilities, whichever geography those were computed from.
"""

from dataclasses import replace

import numpy as np

from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.domain.statuses import ApplicationStatus
from proxygap.tasks.outcomes.batches import Batch
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.grouped_sums import sum_by_key
from proxygap.tasks.stats.summaries import KeyedSums

# Of the applications with any one status. If only closed loans have a tract, the tract would predict the outcome.
MAX_SHARE_WITHOUT_TRACT = 0.1
TRACT_ID_LIMIT = 10**12


def attach_tract_means(batches: Chunks[Batch]) -> Chunks[Batch]:
    """Return `batches` with an area per row, whose probabilities are the mean over its segment and `stated_tract`.

    A row keeps its own if it has no tract, or if its segment exceeds `MAX_SHARE_WITHOUT_TRACT`.
    """
    tract_sums, (totals, without_tract) = batches.sum(_sum_probabilities)
    if not (tract_sums.keys % TRACT_ID_LIMIT).any():
        return batches
    is_complete = (without_tract <= MAX_SHARE_WITHOUT_TRACT * totals).all(axis=1)

    def attach_means(batch: Batch) -> Batch:
        has_mean = is_complete[batch.segment] & (batch.stated_tract != 0)
        sums = np.where(has_mean, tract_sums.get_sums(_get_keys(batch)), batch.get_probabilities())
        with np.errstate(invalid="ignore"):
            return replace(
                batch,
                area_index=np.arange(batch.row_count),
                area_probabilities=sums / sums.sum(axis=0),
                area_counties=np.zeros(batch.row_count, np.int8),
            )

    return batches.map(attach_means).persist()


def _get_keys(batch: Batch) -> Integers:
    assert batch.stated_tract is not None
    return batch.segment.astype(np.int64) * TRACT_ID_LIMIT + batch.stated_tract


def _sum_probabilities(batch: Batch) -> tuple[KeyedSums, Floats]:
    """The sums by tract, and the applications with a proxy and those of them with no tract: (2, segments, statuses)."""
    probabilities, shape = batch.get_probabilities(), (len(batch.segments), len(ApplicationStatus))
    weight, stratum = batch.weight * ~np.isnan(probabilities[0]), shape[1] * batch.segment + batch.status
    counts = [
        sum_by_key(stratum, weight * flag, shape[0] * shape[1]) for flag in (1, batch.stated_tract == 0)
    ]
    tract_sums = KeyedSums.from_rows(_get_keys(batch), *np.nan_to_num(probabilities) * weight)
    return tract_sums, np.reshape(counts, (2, *shape))
