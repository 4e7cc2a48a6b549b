"""`bounds`: the range of rates and gaps that is consistent with the data. See `rate_bounds.py`."""

import numpy as np

from proxygap.tasks.estimators.estimate import Estimate, Estimator
from proxygap.tasks.estimators.inputs import EstimatorInputs
from proxygap.tasks.estimators.rate_bounds import compute_bounds


def estimate_bounds(inputs: EstimatorInputs) -> list[Estimate]:
    statistics = inputs.reweighted_statistics
    figures = {"applications": statistics.applications.T}
    for name, limit in zip(
        ("rate_low", "rate_high", "gap_low", "gap_high"),
        compute_bounds(
            inputs.samples.reweighted.without_reported_groups, statistics, inputs.config.reference
        ),
        strict=True,
    ):
        figures[name] = np.where(statistics.is_identified, limit, np.nan).T
    return [
        Estimate(
            estimator=ESTIMATOR.name,
            figures=figures,
            notes=inputs.reweighting_notes,
            suppression_reasons=inputs.reweighting_suppression_reasons,
        )
    ]


ESTIMATOR = Estimator(
    name="bounds",
    description="All that the data allow.",
    assumption="Nothing about group and outcome within an area.",
    display_order=8,
    compute_estimates=estimate_bounds,
    has_point_estimate=False,
)
