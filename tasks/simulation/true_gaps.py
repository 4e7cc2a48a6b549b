"""The gaps among one simulated lender's applicants, by their true groups, whether reported or not."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from proxygap.tasks.domain.groups import RACES
from proxygap.tasks.domain.statuses import ApplicationStatus
from proxygap.tasks.simulation.applicants import Applicants
from proxygap.tasks.simulation.population import WHITE


def compute_true_gaps(chunks: Sequence[Applicants], lender_index: int) -> list[dict[str, Any]]:
    """The rows of `true_gaps`: White applicants' mean less each group's, for `approval` and `rate_spread`."""
    is_lender = np.concatenate([chunk.lender for chunk in chunks]) == lender_index
    race = np.concatenate([chunk.race for chunk in chunks])
    status = np.concatenate([chunk.status for chunk in chunks])
    rate_spread = np.concatenate([chunk.credit.rate_spread for chunk in chunks])
    is_originated = status == ApplicationStatus.originated
    is_approved = is_originated | (status == ApplicationStatus.approved_not_accepted)
    rows = []
    for outcome, values, has_outcome in (
        ("approval", is_approved, is_approved | (status == ApplicationStatus.denied)),
        ("rate_spread", rate_spread, is_originated),
    ):
        is_counted = is_lender & has_outcome
        means = {index: values[is_counted & (race == index)].mean() for index in np.unique(race[is_counted])}
        rows += [
            {"outcome": outcome, "applicant_group": RACES[index], "gap": float(means[WHITE] - mean)}
            for index, mean in means.items()
            if index != WHITE
        ]
    return rows
