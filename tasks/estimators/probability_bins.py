"""Rows binned by one group's probability, since a single tract has too few applications for a stable mean."""

import numpy as np

from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.stats.grouped_sums import sum_by_key

PROBABILITY_BIN_COUNT = 24


def assign_probability_bins(probabilities: Floats) -> Integers:
    """The bin index of each probability. Bins are narrowest near 0, where most of a small group's rows are."""
    return (np.sqrt(probabilities) * (PROBABILITY_BIN_COUNT - 1e-9)).astype(np.int8)


def sum_by_probability_bin(
    probabilities: Floats, segment: Integers, segment_count: int, counts: Floats, *row_sums: Floats
) -> Floats:
    """The sums of expected members, `counts` and each of `row_sums`, as (sums, groups, segments, bins).

    `probabilities` has shape (groups, rows).
    """
    first_keys = segment.astype(np.intp) * PROBABILITY_BIN_COUNT
    key_count = segment_count * PROBABILITY_BIN_COUNT
    sums = np.empty((2 + len(row_sums), len(probabilities), key_count))
    for group, group_probabilities in enumerate(probabilities):
        keys = first_keys + assign_probability_bins(group_probabilities)
        members = group_probabilities * counts
        sums[:, group] = [sum_by_key(keys, values, key_count) for values in (members, counts, *row_sums)]
    return sums.reshape(-1, len(probabilities), segment_count, PROBABILITY_BIN_COUNT)
