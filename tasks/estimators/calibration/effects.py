"""Steps 3 and 4: each group's total effect (theta), and the part of it that comes from the person (beta).

Effects are in standard deviations of the outcome. Segments are on the first axis, and groups on the others.
"""

from dataclasses import dataclass

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.estimators.calibration.constants import Constants
from proxygap.tasks.estimators.calibration.statistics import ModelStatistics
from proxygap.tasks.stats.linear_algebra import (
    compute_outer_products,
    divide_or_zero,
    multiply_matrices_by_vectors,
)

MIN_RESIDUAL_SHARE = 1e-9  # of the outcome's variance; controls that leave none would give infinite precision


@dataclass(frozen=True, kw_only=True)
class Normal:
    """A multivariate normal distribution per segment."""

    mean: Floats
    covariance: Floats


@dataclass(frozen=True, kw_only=True)
class Update:
    """An estimate of beta that is `intercept + prior_weight @ m` for a prior mean m."""

    intercept: Floats
    prior_weight: Floats
    covariance: Floats  # of the estimate's error, if m is right

    def apply_to_prior(self, prior: Normal) -> Normal:
        return Normal(
            mean=self.intercept + multiply_matrices_by_vectors(self.prior_weight, prior.mean),
            covariance=self.covariance + self.prior_weight @ prior.covariance @ self.prior_weight.mT,
        )


@dataclass(frozen=True, kw_only=True)
class PersonEffects:
    """Beta among the applicants with no reported group."""

    typical: Normal  # if the lender resembles those that the parameters were fitted on
    ends: list[
        tuple[Normal, Normal]
    ]  # at kappa = 0 and 1: from the areas alone, and then updated if there is an update
    nonresponse_log_odds: Floats  # (segments,): that beta differs between the reported and the unreported


def estimate_person_effects(statistics: ModelStatistics, constants: Constants) -> PersonEffects:
    fitted, assumptions = constants.fitted, constants.assumptions
    identity = np.eye(statistics.weighted.rate.shape[1])
    precision, score = _standardize_products(statistics)

    def fit_total_effects(prior_deviations: Floats | float) -> Normal:
        covariance = np.linalg.inv(
            precision[:, : len(identity), : len(identity)] + identity / prior_deviations**2
        )
        return Normal(
            mean=multiply_matrices_by_vectors(covariance, score[:, : len(identity)]), covariance=covariance
        )

    total = fit_total_effects(assumptions.total_effect_deviation)
    typical_total = fit_total_effects(
        np.where(identity[0], fitted.shared_effect_deviation, fitted.group_effect_deviation)
    )
    typical = Normal(
        mean=fitted.person_share * typical_total.mean,
        covariance=fitted.person_share**2 * typical_total.covariance
        + fitted.residual_deviation**2 * identity,
    )

    reported_share = 1 - statistics.unreported_share[:, None, None]
    no_effect = Normal(mean=np.zeros_like(total.mean), covariance=np.zeros_like(total.covariance))
    unreported_covariance = (reported_share * assumptions.unreported_person_deviation) ** 2 * identity
    updates = [
        Update(intercept=no_effect.mean, prior_weight=identity[None], covariance=unreported_covariance)
    ]
    log_odds = np.full(len(score), -np.inf)
    if statistics.block_count > 1:
        update, log_odds = _average_updates(precision, score, total, statistics, constants)
        updates.append(update)
    return PersonEffects(
        typical=updates[-1].apply_to_prior(typical),
        ends=[(update.apply_to_prior(no_effect), update.apply_to_prior(total)) for update in updates],
        nonresponse_log_odds=log_odds,
    )


def _standardize_products(statistics: ModelStatistics) -> tuple[Floats, Floats]:
    """The likelihood's precision matrix and score vector, for coefficients in standard deviations of the outcome."""
    variance = statistics.weighted.outcome_variance
    residual_share = divide_or_zero(statistics.weighted.overall_moments[1], variance).clip(MIN_RESIDUAL_SHARE)
    precision = statistics.products[:, :-1, :-1] / residual_share[:, :, None]
    return precision, divide_or_zero(statistics.products[:, :-1, -1], residual_share * np.sqrt(variance))


def _average_updates(
    precision: Floats, score: Floats, total: Normal, statistics: ModelStatistics, constants: Constants
) -> tuple[Update, Floats]:
    """The update, averaged over whether beta differs among the unreported, and the posterior log odds that it does."""
    assumptions, identity = constants.assumptions, np.eye(total.mean.shape[1])
    relative_total = total.mean - total.mean[:, :1]
    priors = [
        assumptions.total_effect_deviation**2 * identity,
        constants.fitted.residual_deviation**2 * identity
        + assumptions.person_share_deviation**2 * compute_outer_products(relative_total),
        1
        + assumptions.unreported_area_deviation**2
        * identity,  # the 1 lets the unreported differ by a constant
        assumptions.unreported_person_deviation**2 * identity,
    ][: statistics.block_count]
    same, same_evidence = _fit_update(precision, score, priors[:3], statistics.unreported_share)
    if len(priors) == 2:
        return same, np.full(len(score), -np.inf)
    different, evidence = _fit_update(precision, score, priors, statistics.unreported_share)
    prior_probability = assumptions.nonresponse_probability
    log_odds = evidence - same_evidence + np.log(prior_probability / (1 - prior_probability))
    weight = np.exp(-np.logaddexp(0, -log_odds))[:, None, None]
    shift = different.intercept - same.intercept
    return Update(
        intercept=same.intercept + weight[:, 0] * shift,
        prior_weight=same.prior_weight + weight * (different.prior_weight - same.prior_weight),
        covariance=weight * different.covariance
        + (1 - weight) * (same.covariance + weight * compute_outer_products(shift)),
    ), log_odds


def _fit_update(
    precision: Floats, score: Floats, priors: list[Floats], unreported_share: Floats
) -> tuple[Update, Floats]:
    """The Bayesian regression on the first blocks of terms, and its log marginal likelihood up to a constant.

    `priors` has the prior covariance of each block that is used.
    """
    identity, share = np.eye(priors[0].shape[-1]), unreported_share[:, None, None]
    blocks = [slice(index * len(identity), (index + 1) * len(identity)) for index in range(len(priors))]
    # With u centered, the first two blocks' coefficients are averages over the reported and the unreported.
    centering = np.tile(np.eye(blocks[-1].stop, score.shape[1]), (len(score), 1, 1))
    for row, column in ((2, 0), (3, 0), (3, 1)):
        if row < len(blocks):
            centering[:, blocks[row], blocks[column]] = -share * identity
    precision, score = centering @ precision @ centering.mT, multiply_matrices_by_vectors(centering, score)
    selection = np.zeros_like(precision[:, blocks[1]])
    selection[:, :, blocks[1]] = identity
    if len(blocks) > 3:
        selection[:, :, blocks[3]] = (1 - share) * identity

    prior = np.zeros_like(precision)
    for block, block_prior in zip(blocks, priors, strict=True):
        prior[:, block, block] = block_prior
    shrinkage = np.linalg.inv(np.eye(blocks[-1].stop) + prior @ precision)
    covariance = shrinkage @ prior
    mean = multiply_matrices_by_vectors(covariance, score)
    prior_weight = selection @ shrinkage[:, :, blocks[1]]
    update = Update(
        intercept=multiply_matrices_by_vectors(selection, mean),
        prior_weight=prior_weight,
        covariance=selection @ covariance @ selection.mT - prior_weight @ priors[1] @ prior_weight.mT,
    )
    return update, ((mean * score).sum(axis=1) + np.linalg.slogdet(shrinkage).logabsdet) / 2
