"""`weighted`: each group's mean outcome, with the probabilities of that group as weights."""

from proxygap.tasks.estimators.estimate import ErrorDecomposition, Estimate, Estimator
from proxygap.tasks.estimators.group_terms import GroupTerms
from proxygap.tasks.estimators.inputs import EstimatorInputs


def estimate_weighted(inputs: EstimatorInputs) -> list[Estimate]:
    rates = inputs.statistics.compute_rates(inputs.config.reference)
    return [Estimate(estimator=ESTIMATOR.name, figures=inputs.compute_figures(rates))]


ESTIMATOR = Estimator(
    name="weighted",
    description="Each applicant counts toward every group, by probability.",
    assumption="Within an area, outcomes do not differ by group. It tends to understate a gap.",
    display_order=6,
    compute_estimates=estimate_weighted,
    error_decomposition=ErrorDecomposition.weighting,
    regression_terms=GroupTerms.weights,
)
