"""`reported`: each group's mean outcome among the applicants who report their group."""

from dataclasses import replace

from proxygap.tasks.domain.notes import Note
from proxygap.tasks.estimators.estimate import Estimate, Estimator
from proxygap.tasks.estimators.group_terms import GroupTerms
from proxygap.tasks.estimators.inputs import EstimatorInputs


def estimate_reported(inputs: EstimatorInputs) -> list[Estimate]:
    """Where reporting depends on the outcome, the estimate has a note, or is suppressed if there is no proxy."""
    estimate = Estimate(estimator=ESTIMATOR.name, figures=inputs.compute_figures(inputs.reported_rates))
    is_biased = inputs.samples.missingness.is_report_coverage_insufficient
    if inputs.config.has_proxy:
        return [replace(estimate, notes=[(is_biased, Note.one_sided_reports)])]
    return [replace(estimate, suppression_reasons=[(is_biased, Note.one_sided_reports_suppressed)])]


ESTIMATOR = Estimator(
    name="reported",
    description="Rates by the group that applicants reported.",
    assumption="Those who report are like those who do not.",
    display_order=3,
    compute_estimates=estimate_reported,
    needs_proxy=False,
    needs_reported=True,
    regression_terms=GroupTerms.reported,
)
