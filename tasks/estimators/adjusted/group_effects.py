"""The adjusted effect of each group in one segment, and its sampling variance.

An effect is the group's mean outcome less the mean that the model expects of the same applications had they been
in the reference group. That is the least-squares coefficient, or the logit's average marginal effect.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from proxygap.tasks.common.arrays import Flags, Floats
from proxygap.tasks.estimators.adjusted.cells import Cells
from proxygap.tasks.estimators.adjusted.group_model import GroupFit
from proxygap.tasks.estimators.adjusted.scores import ScoreSums
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.design import list_blocks
from proxygap.tasks.stats.linear_algebra import divide_or_zero
from proxygap.tasks.stats.normal import CRITICAL_Z
from proxygap.tasks.stats.regression import invert_gram, select_columns

MAX_LOG_ODDS_ERROR = 5  # past this, the interval spans over eight orders of magnitude, as under separation


@dataclass(frozen=True, kw_only=True)
class GroupEffects:
    """One-dimensional arrays are by group, and matrices are groups by groups. An effect that is not identified is 0."""

    effects: Floats
    is_identified: Flags
    independent_covariance: Floats
    clustered_covariance: Floats
    membership_covariance: Floats  # of the effects by true group about these, due to unknown membership
    sensitivity: Floats  # the change in each effect per unit of outcome that is attributed to each group
    log_odds: Floats  # a logit's group coefficients; NaN if not estimated
    log_odds_errors: Floats

    @classmethod
    def make_unidentified(cls, group_count: int) -> Self:
        matrix, missing = np.zeros((group_count, group_count)), np.full(group_count, np.nan)
        return cls(
            effects=np.zeros(group_count),
            is_identified=np.zeros(group_count, bool),
            independent_covariance=matrix,
            clustered_covariance=matrix,
            membership_covariance=matrix,
            sensitivity=matrix,
            log_odds=missing,
            log_odds_errors=missing,
        )


class IndicatorEffects:
    """The model with an indicator per group, for reported groups, assigned groups and probability weights."""

    def __init__(self, fit: GroupFit, cells: Chunks[Cells]) -> None:
        self.fit, groups = fit, fit.group_columns
        assert fit.null_hessian is not None
        differences, slope_gram = cells.sum(self._sum_cells)
        null_gram = fit.null_hessian
        if slope_gram is None:
            slope_gram, null_gram = null_gram, null_gram * fit.model.residual_variance
        self._null_variances, self._is_identified = _compute_null_variances(fit, null_gram)
        self._is_compared = self._is_identified & (np.arange(len(fit.applications)) != fit.reference)
        self._effects = divide_or_zero(differences[groups], fit.applications) * self._is_compared
        # The delta method: an effect is a mean of the outcome less a function of the controls' coefficients.
        loadings = -slope_gram[groups, : groups.start] @ fit.regression.inverse_hessian[: groups.start]
        loadings[:, groups] += np.eye(len(loadings))
        self.loadings = divide_or_zero(loadings, fit.applications[:, None]) * self._is_compared[:, None]

    def _sum_cells(self, cells: Cells) -> tuple[Floats, Floats | None]:
        """The outcome less its expectation by column and, for a logit, the Gram matrix of the link's slope."""
        fit, design = self.fit, cells.design
        rows, expected = (
            cells.zero_determined_rows(fit.model),
            fit.regression.apply_link(fit.predict_as_reference(cells)),
        )
        differences = design.sum_columns(rows.totals - rows.counts * expected)
        if not fit.regression.is_logit:
            return differences, None
        return differences, design.compute_gram(rows.counts * expected * (1 - expected))

    def estimate_effects(self, scores: ScoreSums, *, has_customers: bool) -> GroupEffects:
        fit, sensitivity = self.fit, self.loadings[:, self.fit.group_columns]
        independent, clustered = (
            fit.dof_correction * scores.independent,
            fit.dof_correction * scores.clustered,
        )
        membership_covariance = sensitivity @ scores.membership @ sensitivity.T
        # A small group with one outcome has no residuals, so its variance is at least that under no gap.
        variances = np.diag(independent + membership_covariance)
        sampling_share = 1 - divide_or_zero(np.diag(membership_covariance), variances)
        independent += np.diag(
            (self._null_variances - variances).clip(0) * sampling_share * self._is_compared
        )
        degrees = (np.minimum(fit.applications, fit.applications[fit.reference]) - 1).clip(1)
        t_correction = stdtrit(degrees, 0.975) / CRITICAL_Z
        log_odds, log_odds_errors = _compute_log_odds(
            fit, independent, clustered, has_customers=has_customers
        )
        return GroupEffects(
            effects=self._effects,
            is_identified=self._is_identified,
            independent_covariance=independent * np.outer(t_correction, t_correction),
            clustered_covariance=clustered * np.outer(t_correction, t_correction),
            membership_covariance=membership_covariance,
            sensitivity=sensitivity,
            log_odds=log_odds,
            log_odds_errors=log_odds_errors,
        )


class RegressorEffects:
    """The model with probabilities as regressors, evaluated at a probability of 1 against one of 0."""

    def __init__(self, fit: GroupFit, cells: Chunks[Cells]) -> None:
        self.fit, self._cells = fit, cells
        self.loadings = fit.regression.inverse_hessian[fit.group_columns]

    def estimate_effects(self, scores: ScoreSums, *, has_customers: bool) -> GroupEffects:
        fit, regression = self.fit, self.fit.regression
        variances = np.maximum(np.diag(scores.independent), np.diag(scores.clustered))
        margins = CRITICAL_Z * np.sqrt(fit.dof_correction * variances)
        # The coefficient's interval is carried through the link, which is flat where an extrapolation saturates it.
        limits = regression.coefficients[fit.group_columns] + np.outer((-1, 0, 1), margins)

        def sum_effects(cells: Cells) -> tuple[Floats, Floats]:
            counts, predictors = cells.zero_determined_rows(fit.model).counts, fit.predict_as_reference(cells)
            expected = regression.apply_link(predictors[0])
            totals = [
                (counts * (regression.apply_link(predictors + limit[:, None]) - expected)).sum(axis=1)
                for limit in limits
            ]
            return counts.sum(axis=1), np.array(totals)

        fitted_counts, totals = self._cells.sum(sum_effects)
        is_identified = regression.columns.is_identified[fit.group_columns] | (fitted_counts == 0)
        is_identified[fit.reference] = True
        low, effects, high = divide_or_zero(totals, fit.applications) * is_identified
        covariance = np.diag((np.maximum(high - effects, effects - low) / CRITICAL_Z) ** 2)
        log_odds, log_odds_errors = _compute_log_odds(
            fit, scores.independent, scores.clustered, has_customers=has_customers
        )
        return GroupEffects(
            effects=effects,
            is_identified=is_identified,
            independent_covariance=covariance,
            clustered_covariance=covariance,
            membership_covariance=np.zeros_like(covariance),
            sensitivity=np.zeros_like(covariance),
            log_odds=log_odds,
            log_odds_errors=log_odds_errors,
        )


def _compute_null_variances(fit: GroupFit, null_gram: Floats) -> tuple[Floats, Flags]:
    """Each effect's variance if no group has one, as in a score test, and whether the effect is identified."""
    groups, scale = fit.group_columns, null_gram[0, 0] / max(fit.fitted_count, 1) or 1
    blocks = list_blocks([1, *fit.model.level_counts, len(fit.applications)])
    columns = select_columns(null_gram / scale, blocks, groups.start + fit.reference)
    inverse = np.diag(invert_gram(null_gram / scale, columns.is_estimated))[groups] / scale
    mean_variances = divide_or_zero(np.diag(null_gram)[groups], fit.applications)
    is_identified = columns.is_identified[groups] | (mean_variances == 0)
    is_identified[fit.reference] = True
    return mean_variances**2 * inverse, is_identified & (fit.applications > 0)


def _compute_log_odds(
    fit: GroupFit, independent: Floats, clustered: Floats, *, has_customers: bool
) -> tuple[Floats, Floats]:
    """The logit's group coefficients, and model-based standard errors that allow for repeat customers."""
    regression, columns = fit.regression, fit.group_columns
    is_estimated = regression.columns.is_identified[columns] & regression.is_logit
    errors = np.sqrt(np.diag(regression.inverse_hessian)[columns])
    if has_customers:
        errors *= np.sqrt(divide_or_zero(np.diag(clustered), np.diag(independent)).clip(1))
    is_estimated &= errors < MAX_LOG_ODDS_ERROR
    return np.where(is_estimated, regression.coefficients[columns], np.nan), np.where(
        is_estimated, errors, np.nan
    )
