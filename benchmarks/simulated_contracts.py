"""A simulated indirect-auto portfolio with known gaps."""

import numpy as np
import pandas as pd

from proxygap.tasks.domain.groups import RACES
from proxygap.tasks.simulation.auto_contracts import draw_dealers

PROBABILITY_COLUMNS = [f"p_{race}" for race in RACES]


def make_contracts(dealer_gaps, *, seed=0, mean_size=150, is_reported=False):
    """Each dealer adds its element of `dealer_gaps` to Black buyers' markup. The probabilities are calibrated.

    `true_group` is not a recognized header. With `is_reported`, `race` replaces the probabilities.
    """
    random, dealer_count = np.random.default_rng(seed), len(dealer_gaps)
    sizes = (mean_size * random.lognormal(-0.32, 0.8, dealer_count)).astype(int) + 3
    dealer = np.arange(dealer_count).repeat(sizes)
    dealer_mix = random.dirichlet([6, 2.5, 2], dealer_count)
    probabilities = np.zeros((len(dealer), len(RACES)))
    draws = random.gamma(0.3 * dealer_mix[dealer]) + 1e-300
    probabilities[:, :3] = draws / draws.sum(axis=1, keepdims=True)
    group_indices = (random.random((len(dealer), 1)) > probabilities.cumsum(axis=1)).sum(axis=1)
    groups = np.array(RACES)[group_indices]
    dealers = draw_dealers(random, np.asarray(dealer_gaps))
    markup = dealers.draw_markups(random, dealer, groups == "black")
    contracts = pd.DataFrame(
        {
            "loan_id": [f"{number:06}" for number in range(len(dealer))],
            "dealer": dealer,
            "true_group": groups,
            "markup": markup,
            "contract_rate": random.uniform(5, 12, len(dealer)) + markup,
            "financed": random.uniform(10_000, 40_000, len(dealer)).round(2),
            "months": random.choice([48, 60, 72], len(dealer)),
        }
    )
    if is_reported:
        return contracts.assign(race=groups)
    return contracts.assign(**dict(zip(PROBABILITY_COLUMNS, probabilities.T, strict=True)))
