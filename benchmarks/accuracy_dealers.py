"""The watch list on simulated portfolios of 80 dealers, against each dealer's true gap."""

import numpy as np
import pandas as pd
from simulated_contracts import make_contracts

import proxygap

PORTFOLIO_COUNT, DEALER_COUNT, OUTLIER_COUNT = 10, 80, 5
SCENARIOS = {
    "No gap": lambda random: np.zeros(DEALER_COUNT),
    "Five outliers": lambda random: 0.5 * (np.arange(DEALER_COUNT) < OUTLIER_COUNT),
    "Normal gaps": lambda random: random.normal(0.2, 0.15, DEALER_COUNT),
}


def measure_portfolio(dealer_gaps, seed, *, is_reported):
    contracts = make_contracts(dealer_gaps, seed=seed, mean_size=250, is_reported=is_reported)
    watch_list = proxygap.run(contracts, by="dealer", outcomes="markup").watch_list
    is_black = watch_list["applicant_group"] == "black"
    true_gap = -dealer_gaps[watch_list["dealer"].astype(int)] * is_black
    is_covered = (watch_list["gap_low"] <= true_gap) & (true_gap <= watch_list["gap_high"])
    is_outlier, is_flagged = true_gap == -0.5, watch_list["flagged"]
    return {
        "coverage": is_covered[is_black].mean(),
        "false discovery rate": (is_flagged & (true_gap >= 0)).sum() / max(is_flagged.sum(), 1),
        "outliers in the top five": (watch_list["rank"][is_outlier] <= OUTLIER_COUNT).mean(),
        "outliers flagged": is_flagged[is_outlier].mean(),
        "outliers covered": is_covered[is_outlier].mean(),
    }


if __name__ == "__main__":
    means = {
        (name, "reported" if is_reported else "proxy"): pd.DataFrame(
            measure_portfolio(draw_gaps(np.random.default_rng([1, seed])), seed, is_reported=is_reported)
            for seed in range(PORTFOLIO_COUNT)
        ).mean()
        for name, draw_gaps in SCENARIOS.items()
        for is_reported in (True, False)
    }
    print(pd.DataFrame(means).T.round(2).to_string())
