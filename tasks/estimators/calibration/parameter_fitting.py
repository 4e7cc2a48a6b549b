"""Maximum-likelihood estimates of the model's parameters, from applications with reported race."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from proxygap.tasks.common.arrays import Flags, Floats
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.estimators.calibration.constants import Constants, FittedParameters
from proxygap.tasks.estimators.calibration.figures import compute_model_figures
from proxygap.tasks.estimators.calibration.probabilities import SHARE_OFFSET
from proxygap.tasks.estimators.calibration.statistics import ModelStatistics
from proxygap.tasks.estimators.rates import Rates
from proxygap.tasks.stats.normal import CRITICAL_Z

MIN_GROUP_SIZE = 150
MIN_GAPS = 2
MIN_GAPS_FOR_DEVIATIONS = 40  # ten per parameter; with fewer, only `person_share` is refitted
DECIMALS = 3
# Each parameter's starting value and limits.
EFFECT_PARAMETERS = {
    "person_share": (0.5, 0, 1),
    "shared_effect_deviation": (0.2, 0.01, 2),
    "group_effect_deviation": (0.2, 0.01, 2),
    "residual_deviation": (0.05, 0.01, 2),
}


@dataclass(frozen=True, kw_only=True)
class LabeledSegments:
    """The same applications with race hidden, and by reported race."""

    statistics: ModelStatistics
    reported: Rates

    @property
    def is_scored(self) -> Flags:
        """The gaps with the first group that are used, as (groups, segments)."""
        is_large = self.reported.applications >= MIN_GROUP_SIZE
        has_variance = self.statistics.weighted.outcome_variance[:, 0] > 0
        return is_large & is_large[0] & has_variance & (np.arange(len(is_large)) > 0)[:, None]


def fit_share_parameters(census_shares: Floats, counts: Floats, start: FittedParameters) -> FittedParameters:
    """The multinomial logit of step 1. `counts` has the applications by reported group and area, as `census_shares`.

    A standard normal prior about no recalibration identifies the intercepts, and holds for a group with no members.
    """
    is_used = counts.any(axis=0)
    counts, log_shares = counts[:, is_used], np.log(census_shares[:, is_used] + SHARE_OFFSET)

    def compute_loss(changes: Floats) -> tuple[float, Floats]:
        intercepts, slope_changes = changes.reshape(2, -1, 1)
        log_probabilities = log_softmax(intercepts + (1 + slope_changes) * log_shares, axis=0)
        residuals = np.exp(log_probabilities) * counts.sum(axis=0) - counts
        gradient = np.r_[residuals.sum(axis=1), (residuals * log_shares).sum(axis=1)] + changes
        return changes @ changes / 2 - (counts * log_probabilities).sum(), gradient

    intercepts, slope_changes = minimize(compute_loss, np.zeros(2 * len(counts)), jac=True).x.reshape(2, -1)
    return start.model_copy(
        update={
            "share_intercepts": tuple((intercepts - intercepts[0]).round(DECIMALS).tolist()),
            "share_slopes": tuple((1 + slope_changes).round(DECIMALS).tolist()),
        }
    )


def fit_effect_parameters(cases: Sequence[LabeledSegments], start: Constants) -> tuple[Constants, int]:
    """The parameters under which the reported gaps are likeliest, and the number of those gaps.

    A gap's error has a Laplace distribution with the prediction interval's variance, so that no one lender dominates.
    """
    gap_count = int(sum(case.is_scored.sum() for case in cases))
    if gap_count < MIN_GAPS:
        raise InputError(
            f"Too little to fit on. It takes {MIN_GAPS} gaps or more, each between groups of {MIN_GROUP_SIZE} among "
            "1,500 decisions with reported race. Add files, or segments with --by."
        )
    if not any(
        (compute_model_figures(case.statistics, 0, start)["z"] > CRITICAL_Z)[case.is_scored].sum()
        > case.is_scored.sum() / 10
        for case in cases
    ):
        raise InputError(
            "These loans show too little of a gap to fit a correction on, so it would follow chance. "
            "Keep the bundled constants, or add files with larger gaps."
        )
    names = list(EFFECT_PARAMETERS)[: None if gap_count >= MIN_GAPS_FOR_DEVIATIONS else 1]

    def replace_parameters(values: Floats) -> Constants:
        fitted = start.fitted.model_copy(update=dict(zip(names, values.tolist(), strict=True)))
        return start.model_copy(update={"fitted": fitted})

    def compute_loss(values: Floats) -> float:
        loss = 0.0
        for case in cases:
            figures = compute_model_figures(case.statistics, 0, replace_parameters(values))
            errors = (case.reported.rate[0] - case.reported.rate - figures["gap"])[case.is_scored]
            scales = figures["prediction_margin"][case.is_scored] / CRITICAL_Z / np.sqrt(2)
            loss += (np.abs(errors) / scales + np.log(scales)).sum()
        return loss

    settings = np.array([EFFECT_PARAMETERS[name] for name in names])
    result = minimize(compute_loss, settings[:, 0], method="Nelder-Mead", bounds=settings[:, 1:])
    return replace_parameters(result.x.round(DECIMALS)), gap_count
