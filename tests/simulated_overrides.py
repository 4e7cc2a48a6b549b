"""Simulated applications under a group-blind policy, with denials injected against qualified Black applicants."""

import numpy as np
import pandas as pd

CONTROLS = ["credit_score", "dti", "ltv", "income"]


def simulate_overrides(row_count=6000, override_count=60, seed=0, noise=0.3):
    """Return the applications, with the truth in `is_override`. `noise` scales the policy's logistic error."""
    generator = np.random.default_rng(seed)
    race = generator.choice(["White", "Black", "Hispanic"], row_count, p=[0.7, 0.18, 0.12])
    loans = pd.DataFrame(
        {
            "loan_id": [f"{number:08}" for number in generator.permutation(row_count)],
            "race": race,
            "channel": generator.choice(["retail", "broker"], row_count),
            "credit_score": generator.normal(np.where(race == "White", 715, 690), 55).round(),
            "dti": generator.normal(36, 8, row_count).round(1),
            "ltv": generator.normal(78, 12, row_count).round(1),
            "income": generator.lognormal(11.3, 0.45, row_count).round(-2),
        }
    )
    strength = 2.5 + (loans.credit_score - 700) / 30 - (loans.dti - 36) / 8 - (loans.ltv - 78) / 20
    is_approved = strength + noise * generator.logistic(size=row_count) > 0
    eligible = np.flatnonzero(is_approved & (race == "Black") & (strength > 2))
    loans["is_override"] = loans.index.isin(generator.choice(eligible, override_count, replace=False))
    is_approved &= ~loans.is_override
    rate = 6.5 - (loans.credit_score - 700) / 200 + generator.normal(0, 0.1, row_count)
    return loans.assign(
        decision=np.where(is_approved, "approved", "denied"),
        denial_reason=np.where(is_approved, "", "Credit history"),
        note_rate=rate.round(3).where(is_approved),
    )
