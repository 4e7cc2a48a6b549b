"""Every estimator, by name. To add one, write a module in `methods/` and list its `ESTIMATOR` here."""

from proxygap.tasks.estimators.estimate import Estimator
from proxygap.tasks.estimators.methods import (
    bounds,
    calibrated,
    combined,
    linear,
    maximum_a_posteriori,
    reported,
    threshold,
    weighted,
)

# In the order of the tables' rows.
ESTIMATORS: dict[str, Estimator] = {
    estimator.name: estimator
    for estimator in (
        reported.ESTIMATOR,
        maximum_a_posteriori.ESTIMATOR,
        threshold.ESTIMATOR,
        weighted.ESTIMATOR,
        linear.ESTIMATOR,
        bounds.ESTIMATOR,
        calibrated.ESTIMATOR,
        combined.ESTIMATOR,
    )
}


def list_estimators(*, has_reported: bool, has_proxy: bool) -> list[Estimator]:
    """The estimators whose inputs are available, in the order of the tables' rows."""
    return [
        estimator
        for estimator in ESTIMATORS.values()
        if (has_reported or not estimator.needs_reported) and (has_proxy or not estimator.needs_proxy)
    ]
