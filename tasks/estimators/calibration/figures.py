"""Steps 5 and 6: the gap, its sensitivity range, its prediction interval and its test."""

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.estimators.calibration.constants import Constants
from proxygap.tasks.estimators.calibration.effects import Normal, estimate_person_effects
from proxygap.tasks.estimators.calibration.statistics import ModelStatistics
from proxygap.tasks.estimators.gaps import EstimateArrays, convert_range_to_figures
from proxygap.tasks.estimators.rates import SufficientStatistics, compute_gap_variance
from proxygap.tasks.stats.linear_algebra import (
    divide_or_zero,
    multiply_matrices_by_vectors,
)
from proxygap.tasks.stats.normal import CRITICAL_Z


def compute_model_figures(
    statistics: ModelStatistics, reference: int, constants: Constants
) -> EstimateArrays:
    """The figures of `compare_rates`, with the prediction interval and the inputs of the sensitivity table."""
    weighted, effects = statistics.weighted, estimate_person_effects(statistics, constants)
    missed = np.eye(weighted.rate.shape[1]) - weighted.mixing_matrix
    loadings = missed * np.sqrt(weighted.outcome_variance)[:, :, None]
    sampling_variance, membership_variance, design_effect = _compute_variances(weighted, reference)

    def apply_effect(effect: Normal) -> tuple[Floats, Floats]:
        """The corrections to the rates and then the gaps, and their variances, each as (2, segments, groups)."""
        correction = multiply_matrices_by_vectors(loadings, effect.mean)
        variance = _list_variances(loadings @ effect.covariance @ loadings.mT, reference)
        return _append_gaps(correction, reference), design_effect * variance

    def compute_end(correction: Floats, variance: Floats, miscalibration: float) -> tuple[Floats, Floats]:
        """The center, and a margin that suits both the lender's expected gap and its applicants' actual one."""
        # The correction and the weighted rate come from the same outcomes, so their standard errors add.
        variance = np.maximum(
            (np.sqrt(sampling_variance) + np.sqrt(variance)) ** 2, membership_variance + variance
        )
        return uncorrected + correction, CRITICAL_Z * np.sqrt(variance + (miscalibration * correction) ** 2)

    uncorrected = _append_gaps(np.where(weighted.is_identified, weighted.rate, np.nan), reference)
    correction, variance = apply_effect(effects.typical)
    point, sampling_margin = compute_end(correction, 0 * variance, 0)
    prediction_margin = CRITICAL_Z * np.sqrt(np.maximum(sampling_variance, membership_variance) + variance)
    miscalibration = constants.assumptions.miscalibration
    intervals = [
        [*(compute_end(*apply_effect(end), miscalibration) for end in ends), (point, sampling_margin)]
        for ends in effects.ends
    ]
    # The first axis is the estimate of beta, and the second is kappa = 0, kappa = 1 and the point.
    centers, margins = np.moveaxis(np.array(intervals), 2, 0)
    low, high = (centers - margins).min(axis=1).max(axis=0), (centers + margins).max(axis=1).min(axis=0)
    rates, gaps = np.array([point, low, high]).mT.swapaxes(0, 1)
    is_binary = weighted.is_binary
    if is_binary:
        rates = rates.clip(0, 1)
        gaps = gaps.clip(rates[1, reference] - rates[2], rates[2, reference] - rates[1])

    # The intersection-union test: the gap has one sign at both ends and at the point.
    scores = CRITICAL_Z * divide_or_zero(centers[:, :, 1], margins[:, :, 1])
    z = np.maximum(scores.min(axis=1), -scores.max(axis=1)).clip(0)
    end_gaps, end_margins = (
        np.where(z[0] > z[-1], values[0, :, 1], values[-1, :, 1]) for values in (centers, margins)
    )
    figures = {
        "z": z.max(axis=0),
        "prediction_low": np.maximum(gaps[0].T - prediction_margin[1], gaps[1].T),
        "prediction_high": np.minimum(gaps[0].T + prediction_margin[1], gaps[2].T),
        "area_gap": end_gaps[0],
        "area_margin": end_margins[0],
        "person_gap": end_gaps[1],
        "person_margin": end_margins[1],
        "unreported_slope": np.einsum("sgg->sg", missed) - missed[:, reference],
        "prediction_margin": prediction_margin[1],
        "nonresponse_log_odds": np.broadcast_to(effects.nonresponse_log_odds[:, None], point[1].shape),
    }
    return convert_range_to_figures(weighted.applications.T, rates, gaps, reference, is_binary=is_binary) | {
        name: values.T for name, values in figures.items()
    }


def _list_variances(covariance: Floats, reference: int) -> Floats:
    """The variances of the rates and then of the gaps, as (2, segments, groups)."""
    return np.array([np.einsum("sgg->sg", covariance).clip(0), compute_gap_variance(covariance, reference)])


def _append_gaps(rates: Floats, reference: int) -> Floats:
    return np.array([rates, rates[:, [reference]] - rates])


def _compute_variances(weighted: SufficientStatistics, reference: int) -> tuple[Floats, Floats, Floats]:
    """The weighted estimate's variance about its expectation and about the true value, and its gaps' design effect."""
    null, independent, clustered, membership = (
        _list_variances(covariance, reference)
        for covariance in (
            weighted.null_covariance,
            weighted.independent_covariance,
            weighted.clustered_covariance,
            weighted.membership_covariance,
        )
    )
    sampling = np.max([null, independent, clustered], axis=0)
    return sampling, membership, divide_or_zero(sampling[1], null[1]).clip(1)
