"""Run the registered estimators on one outcome."""

from dataclasses import replace

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.estimators.estimate import Estimate
from proxygap.tasks.estimators.inputs import EstimationConfig, EstimatorInputs
from proxygap.tasks.estimators.registry import list_estimators
from proxygap.tasks.stats.linear_algebra import divide_or_zero

ROUNDING_TOLERANCE = 1e-10  # relative to a segment's mean outcome
GAP_FIGURES = {"gap", "gap_low", "gap_high", "prediction_low", "prediction_high", "area_gap", "person_gap"}


def run_estimators(inputs: EstimatorInputs, *, is_backtest: bool = False) -> list[Estimate]:
    """The estimates of every selected estimator whose inputs are available, in registry order.

    Every row of a backtest has a reported group, so it omits the estimators that impute only unreported groups.
    """
    sample, config, estimates = inputs.samples.unweighted, inputs.config, []
    for estimator in list_estimators(has_reported=config.has_reported, has_proxy=config.has_proxy):
        is_selected = config.estimator_names is None or estimator.name in config.estimator_names
        if is_selected and not (is_backtest and estimator.imputes_unreported):
            estimates += estimator.compute_estimates(inputs)

    if sample.adjustment:
        return [_note_missing_model(estimate, config) for estimate in estimates]
    if sample.is_binary:
        return estimates
    means = divide_or_zero(sample.totals.outcome, sample.totals.applications)
    return [_zero_rounding_errors(estimate, ROUNDING_TOLERANCE * np.abs(means)) for estimate in estimates]


def _zero_rounding_errors(estimate: Estimate, tolerance: Floats) -> Estimate:
    """Set gaps under `tolerance` to 0. A constant outcome has no variance, so rounding error would be significant."""
    figures = dict(estimate.figures)
    if "z" in figures:
        figures["z"] = np.where(np.abs(figures["gap"]) < tolerance, 0, figures["z"])
    for name in figures.keys() & GAP_FIGURES:
        figures[name] = np.where(np.abs(figures[name]) < tolerance, 0, figures[name])
    return replace(estimate, figures=figures)


def _note_missing_model(estimate: Estimate, config: EstimationConfig) -> Estimate:
    """Add the reason for each null gap of an adjusted outcome."""
    note = Note.unfitted_threshold if estimate.threshold in config.unfitted_thresholds else Note.unidentified
    return replace(estimate, notes=[(np.isnan(estimate.figures["gap_low"]), note), *estimate.notes])
