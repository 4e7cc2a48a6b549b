"""`map`: each application is assigned to its most probable group. A tie is assigned to none."""

from proxygap.tasks.estimators.estimate import ErrorDecomposition, Estimate, Estimator
from proxygap.tasks.estimators.inputs import EstimatorInputs


def estimate_map(inputs: EstimatorInputs) -> list[Estimate]:
    """The same as `threshold` at a threshold of 0."""
    return [Estimate(estimator=ESTIMATOR.name, figures=inputs.figures_by_threshold[0])]


ESTIMATOR = Estimator(
    name="map",
    description="Maximum a posteriori (MAP): each applicant is assigned to the most probable group.",
    assumption="The applicants assigned to a group are typical of the group.",
    display_order=4,
    compute_estimates=estimate_map,
    error_decomposition=ErrorDecomposition.assignment,
    regression_terms=0,
)
