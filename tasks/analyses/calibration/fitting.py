"""Collect the statistics of loans with reported race, and fit the model's parameters to them."""

from dataclasses import replace
from functools import partial

import numpy as np

from proxygap.tasks.common.arrays import Flags, Floats
from proxygap.tasks.estimators.assignment import compute_reported_rates
from proxygap.tasks.estimators.calibration.constants import Constants
from proxygap.tasks.estimators.calibration.parameter_fitting import (
    LabeledSegments,
    fit_effect_parameters,
    fit_share_parameters,
)
from proxygap.tasks.estimators.calibration.statistics import compute_model_statistics
from proxygap.tasks.estimators.sample import Sample, SampleChunk
from proxygap.tasks.outcomes.batch_reader import BatchReader
from proxygap.tasks.outcomes.batches import Batch, build_sample
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.grouped_sums import sum_by_key

MIN_SEGMENT_DECISIONS = 1500


def fit_constants(reader: BatchReader, start: Constants) -> tuple[Constants, int]:
    """Return `start` with its parameters refitted, and the number of gaps that they are fitted to.

    The gaps are those of the segments, or of all the rows if no segment is large enough.
    """
    all_rows, fitted = reader.read_all_rows(), start.fitted
    sample = _build_labeled_sample(all_rows)
    if sample.has_census:
        shares, counts = map(np.hstack, zip(*sample.chunks.apply(_count_by_area), strict=True))
        fitted = fit_share_parameters(shares, counts, fitted)
    cases = []
    for segment_ranges in (reader.iterate_segment_ranges(), [all_rows]):
        for batches in segment_ranges:
            sample = _build_labeled_sample(batches)
            is_large = sample.totals.applications >= MIN_SEGMENT_DECISIONS
            if is_large.any():
                sample = Sample.from_chunks(sample.chunks.map(partial(_select_segments, is_large)))
                statistics = compute_model_statistics(sample.without_reported_groups, fitted)
                cases.append(
                    LabeledSegments(statistics=statistics, reported=compute_reported_rates(sample, 0))
                )
        if cases:
            break
    return fit_effect_parameters(cases, Constants(fitted=fitted, assumptions=start.assumptions))


def _build_labeled_sample(batches: Chunks[Batch]) -> Sample:
    return build_sample(batches, lambda batch: batch.approved, is_binary=True).labeled_rows


def _count_by_area(chunk: SampleChunk) -> tuple[Floats, Floats]:
    """Return the census shares and the applications of the areas that have any, each as (groups, areas)."""
    shares = chunk.census_shares
    assert shares is not None
    keys = chunk.reported.astype(int) * shares.shape[1] + chunk.area_index
    counts = sum_by_key(keys, chunk.n, shares.size).reshape(shares.shape)
    return shares[:, counts.any(axis=0)], counts[:, counts.any(axis=0)]


def _select_segments(is_kept: Flags, chunk: SampleChunk) -> SampleChunk:
    chunk = chunk.filter_rows(is_kept[chunk.segment])
    return replace(chunk, segment=is_kept.cumsum()[chunk.segment] - 1, segment_count=int(is_kept.sum()))
