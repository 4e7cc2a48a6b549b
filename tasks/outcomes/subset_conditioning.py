"""Group probabilities that allow for the subset that a row is in, such as originated loans or defaults.

A subset is not a random draw from its tracts. Membership of it is itself an outcome, so `calibrated` estimates each
group's rate of it, and the subset's probabilities are reweighted until they agree with that.
"""

from dataclasses import replace

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.estimators.calibration.figures import compute_model_figures
from proxygap.tasks.estimators.calibration.probabilities import reweight_probabilities
from proxygap.tasks.estimators.calibration.statistics import compute_model_statistics
from proxygap.tasks.estimators.inputs import EstimationConfig
from proxygap.tasks.estimators.sample import SampleChunk
from proxygap.tasks.outcomes.batches import Batch, ValueFunction, build_sample
from proxygap.tasks.stats.chunks import Chunks

RAKING_ROUNDS = 10
MAX_ODDS_FACTOR = 5


def estimate_subset_odds(
    batches: Chunks[Batch], flag_subset: ValueFunction, config: EstimationConfig
) -> Floats:
    """Return the factor on each group's odds, shape (groups,). `flag_subset` is 1, 0, or NaN for an ineligible row."""
    sample = build_sample(batches, flag_subset, is_binary=True).without_reported_groups
    statistics = compute_model_statistics(sample, config.constants.fitted)
    rates = compute_model_figures(statistics, config.reference, config.constants)["rate"][:, 0]
    target_counts = rates * sample.chunks.sum(lambda chunk: chunk.group_probabilities @ chunk.n)
    target_counts = target_counts * sample.totals.outcome.sum() / (target_counts.sum() or 1) + 1
    odds = np.ones(len(config.groups))

    def count_members(chunk: SampleChunk) -> Floats:
        return odds * (chunk.group_probabilities @ (chunk.total / (odds @ chunk.group_probabilities)))

    for _ in range(RAKING_ROUNDS):
        expected_counts = sample.chunks.sum(count_members) + 1
        odds = (odds * target_counts / expected_counts).clip(1 / MAX_ODDS_FACTOR, MAX_ODDS_FACTOR)
    return odds


def apply_subset_odds(probabilities: Floats, subset_odds: Floats | None) -> Floats:
    return (
        probabilities if subset_odds is None else reweight_probabilities(probabilities, subset_odds[:, None])
    )


def condition_on_subset(batch: Batch, subset_odds: Floats | None) -> Batch:
    """Return `batch` with the odds of each group multiplied by `subset_odds`, if there are any."""

    def apply_odds(probabilities: Floats | None) -> Floats | None:
        return None if probabilities is None else apply_subset_odds(probabilities, subset_odds)

    return replace(
        batch,
        area_probabilities=apply_odds(batch.area_probabilities),
        group_probabilities=apply_odds(batch.group_probabilities),
    )
