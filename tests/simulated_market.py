"""A simulated market of twelve lenders in Cook County and St. Clair County, Illinois."""

import numpy as np
import pandas as pd

from proxygap.tasks.geography.tract_attributes import load_tract_attributes

LENDER, LENDER_NAME = "7H6GLXDRUGQFU57RNE97", "JPMorgan Chase Bank, NA"
LENDER_IDS = [LENDER, *(f"SIMULATED{number:011}" for number in range(11))]
# By county: the lender's share of applications in majority-minority tracts. Its peers' is 0.4.
LENDER_SHARES = {17031: 0.15, 17163: 0.45}


def make_market(year, row_count=500):
    """`row_count` applications for each lender and county. Risk decides denials, and is higher in minority tracts.

    Only the lender prices those tracts higher, by 0.4.
    """
    random, attributes = np.random.default_rng(year), load_tract_attributes(year)
    frames = []
    for county, lender_share in LENDER_SHARES.items():
        shares = np.where(attributes["tract"] // 10**6 == county, attributes["minority_share"], np.nan)
        lei = np.repeat(LENDER_IDS, row_count)
        is_minority = random.random(len(lei)) < np.where(lei == LENDER, lender_share, 0.4)
        minority_tracts, other_tracts = (
            random.choice(attributes["tract"][mask], len(lei)) for mask in (shares > 0.5, shares <= 0.5)
        )
        is_risky = random.random(len(lei)) < np.where(is_minority, 0.7, 0.2)
        is_denied = random.random(len(lei)) < np.where(is_risky, 0.5, 0.1)
        rate_spread = random.normal(0.4 * (is_minority & (lei == LENDER)), 0.2).round(3)
        columns = {
            "activity_year": year,
            "lei": lei,
            "census_tract": np.where(is_minority, minority_tracts, other_tracts).astype(str),
            "action_taken": np.where(is_denied, 3, 1),
            "race": np.where(random.random(len(lei)) < np.where(is_minority, 0.6, 0.2), "black", "white"),
            "rate_spread": np.where(is_denied, np.nan, rate_spread),
            "risk": np.where(is_risky, "high", "low"),
            "is_minority_tract": is_minority,
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)
