"""`combined`: reported groups where they exist, and the proxy elsewhere. See `calibration/`."""

import numpy as np

from proxygap.tasks.domain.notes import Note
from proxygap.tasks.estimators.calibration.figures import compute_model_figures
from proxygap.tasks.estimators.calibration.statistics import compute_model_statistics
from proxygap.tasks.estimators.estimate import Estimate, Estimator
from proxygap.tasks.estimators.inputs import EstimatorInputs

MIN_REPORTS_TO_DETECT_ONE_GROUP = 30
MIN_ODDS_FOR_NOTE = 100  # that the unreported fare differently


def estimate_combined(inputs: EstimatorInputs) -> list[Estimate]:
    """Equals `calibrated` in a segment where only one outcome, or only one side of the comparison, is reported."""
    samples, config = inputs.samples, inputs.config
    group_counts = inputs.reported_rates.applications
    reported_count, reference_count = group_counts.sum(axis=0), group_counts[config.reference]
    is_one_group = (
        (reported_count < samples.unweighted.totals.applications / 2)
        & (reported_count >= MIN_REPORTS_TO_DETECT_ONE_GROUP)
        & ((reference_count == 0) | (reference_count == reported_count))
    )
    is_one_outcome = samples.missingness.is_report_coverage_insufficient
    notes = [(is_one_outcome, Note.one_sided_reports_fallback), (is_one_group, Note.one_group_reports)]
    is_fallback = is_one_outcome | is_one_group

    sample = samples.for_combined.map_chunks(
        lambda chunk: chunk.filter_rows(chunk.is_reported | chunk.has_probabilities)
    )
    statistics = compute_model_statistics(sample, config.constants.fitted)
    figures = compute_model_figures(statistics, config.reference, config.constants)
    figures = {
        name: np.where(is_fallback, inputs.calibrated_figures[name], values)
        for name, values in figures.items()
    }
    notes.append((figures["nonresponse_log_odds"] > np.log(MIN_ODDS_FOR_NOTE), Note.unlike_reports))
    reasons = [(mask & is_fallback, note) for mask, note in inputs.reweighting_suppression_reasons]
    return [Estimate(estimator=ESTIMATOR.name, figures=figures, notes=notes, suppression_reasons=reasons)]


ESTIMATOR = Estimator(
    name="combined",
    description="The reported group where there is one, and the proxy for the rest.",
    assumption="It allows for those who do not report faring differently.",
    display_order=1,
    compute_estimates=estimate_combined,
    needs_reported=True,
)
