"""`threshold`: an application is assigned to its most probable group if that probability exceeds a threshold."""

from proxygap.tasks.estimators.estimate import ErrorDecomposition, Estimate, Estimator
from proxygap.tasks.estimators.inputs import EstimatorInputs


def estimate_threshold(inputs: EstimatorInputs) -> list[Estimate]:
    """One estimate for each configured threshold."""
    return [
        Estimate(
            estimator=ESTIMATOR.name, threshold=threshold, figures=inputs.figures_by_threshold[threshold]
        )
        for threshold in inputs.config.thresholds
    ]


ESTIMATOR = Estimator(
    name="threshold",
    description="As map, keeping only confident rows.",
    assumption="Those kept are typical. It tends to overstate a gap.",
    display_order=5,
    compute_estimates=estimate_threshold,
    error_decomposition=ErrorDecomposition.assignment,
)
