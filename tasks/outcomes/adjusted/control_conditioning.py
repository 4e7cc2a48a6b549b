"""Group probabilities conditioned on the controls.

A credit score or a branch says something about an applicant's group. A regression on probabilities that ignore
this lets the controls absorb part of the gap.
"""

from dataclasses import dataclass, replace

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.stats.design import Design
from proxygap.tasks.stats.latent_classes import compute_class_odds, fit_class_coefficients

MAX_FITTED_ROWS = 100_000  # evenly spaced
RAKING_ROUNDS = 20


@dataclass(frozen=True, kw_only=True)
class ControlOdds:
    """The factor on each group's odds, within `max_factor` of its geometric mean. Arrays have groups first."""

    coefficients: Floats  # (groups, columns)
    geometric_means: Floats
    max_factor: float
    scales: Floats

    def compute_factors(self, design: Design) -> Floats:
        """Shape (groups, rows)."""
        odds = compute_class_odds(design, self.coefficients) / self.geometric_means[:, None]
        return odds.clip(1 / self.max_factor, self.max_factor) * self.scales[:, None]


def estimate_control_odds(
    design: Design, priors: Floats, posteriors: Floats, counts: Floats, max_factor: float
) -> ControlOdds:
    """Fit the factors to rows of `design`, so that each group's expected count of applications stays as it was.

    `priors` (groups by rows) are the area's probabilities, and `posteriors` add what is known of the person. Only
    their difference identifies the factors, so a control that follows from the area, such as its county, gets none.
    """
    coefficients = fit_class_coefficients(design, priors, posteriors, counts)
    log_odds, scales = np.log(compute_class_odds(design, coefficients)), np.ones(len(priors))
    odds = ControlOdds(
        coefficients=coefficients,
        geometric_means=np.exp(np.average(log_odds, axis=1, weights=counts)),
        max_factor=max_factor,
        scales=scales,
    )
    conditioned = priors * odds.compute_factors(design)
    for _ in range(RAKING_ROUNDS):
        scales = (
            scales * (priors @ counts + 1) / (scales * (conditioned @ (counts / (scales @ conditioned))) + 1)
        )
    return replace(odds, scales=scales)
