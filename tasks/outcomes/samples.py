"""Build an outcome's sample under each weighting that the estimators need."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.domain.groups import UNREPORTED
from proxygap.tasks.estimators.outcome_samples import OutcomeSamples
from proxygap.tasks.estimators.sample import Sample
from proxygap.tasks.outcomes.batches import ValueFunction
from proxygap.tasks.outcomes.differential_missingness import MissingnessByOutcome

SampleBuilder = Callable[[ValueFunction | None], Sample]  # takes the nonresponse weights, if any


@dataclass(frozen=True, kw_only=True)
class SampleBuilders:
    """A builder for each version of the group probabilities. One that would equal `corrected` is None."""

    corrected: SampleBuilder  # corrected for one-sided names and for the outcome's subset
    uncorrected: SampleBuilder | None = None  # for the standard estimators
    with_reports: SampleBuilder | None = None  # conditioned on the controls using the reported groups too


def build_outcome_samples(
    builders: SampleBuilders,
    missingness: MissingnessByOutcome,
    *,
    design_effect: Floats | float,
    is_adjusted_binary: bool,
) -> OutcomeSamples:
    """Return the four samples. Equal samples are built once, so they share their cached sums."""
    needs_weights = missingness.flags.in_proxy.any()
    reweighted = builders.corrected(
        missingness.fit_nonresponse_weights(lambda batch: True) if needs_weights else None
    )

    if builders.uncorrected:
        unweighted = builders.uncorrected(None)
    elif needs_weights:
        unweighted = builders.corrected(None)
    else:
        unweighted = reweighted

    for_combined = for_backtest = reweighted
    if needs_weights and unweighted.totals.reported.any():
        build_combined = builders.with_reports or builders.corrected
        for_combined = build_combined(
            missingness.fit_nonresponse_weights(lambda batch: batch.reported_group == UNREPORTED)
        )
        for_backtest = builders.corrected(
            missingness.fit_nonresponse_weights(
                lambda batch: batch.is_reported & ~np.isnan(batch.get_probabilities()[0])
            )
        )
    elif builders.with_reports:
        for_combined = builders.with_reports(None)

    return OutcomeSamples(
        unweighted=unweighted,
        reweighted=reweighted,
        for_combined=for_combined,
        for_backtest=for_backtest,
        missingness=missingness.flags,
        design_effect=design_effect,
        is_adjusted_binary=is_adjusted_binary,
    )
