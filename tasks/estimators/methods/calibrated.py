"""`calibrated`: the weighted gap with a correction for its attenuation. See `calibration/`."""

from proxygap.tasks.domain.notes import Note
from proxygap.tasks.estimators.estimate import Estimate, Estimator
from proxygap.tasks.estimators.inputs import EstimatorInputs


def estimate_calibrated(inputs: EstimatorInputs) -> list[Estimate]:
    return [
        Estimate(
            estimator=ESTIMATOR.name,
            figures=inputs.calibrated_figures,
            notes=[(inputs.is_weakly_identified, Note.weak_proxy), *inputs.reweighting_notes],
            suppression_reasons=inputs.reweighting_suppression_reasons,
        )
    ]


ESTIMATOR = Estimator(
    name="calibrated",
    description="The weighted gap, corrected for the part that it misses.",
    assumption="Its range spans a gap due wholly to the area and one due wholly to the person. Names narrow it.",
    display_order=2,
    compute_estimates=estimate_calibrated,
)
