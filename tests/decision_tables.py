"""Loan files with exact counts of applications and denials by reported group."""

import numpy as np
import pandas as pd


def make_decisions(**counts_by_race):
    """Each keyword is a race, with (applications, denials). The rows have no geography."""
    return pd.concat(
        [
            pd.DataFrame(
                {"race": race, "action_taken": np.where(np.arange(application_count) < denial_count, 3, 1)}
            )
            for race, (application_count, denial_count) in counts_by_race.items()
        ],
        ignore_index=True,
    )
