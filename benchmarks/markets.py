"""The real decisions that accuracy is scored on: one state's applicants at a time, by lender."""

from functools import cache
from pathlib import Path

import pandas as pd
from real_files import REAL

import proxygap

# One fold each. The three small states share a file, and so a fold.
STATE_MARKETS = {
    "CA": ("ca_2024",),
    "CO": ("co_2024",),
    "NJ": ("nj_2017",),
    "NY": ("ny_2022", "ny_2024"),
    "PA": ("pa_purchase_2024", "allegheny_purchase_2018"),
    "DC_VT_WY": ("small_states_50k",),
}
MIN_LENDER_DECISIONS = 1_500


def list_market_files(state: str) -> list[Path]:
    return [REAL / "markets" / f"{market}.parquet" for market in STATE_MARKETS[state]]


def read_decisions(path: Path) -> pd.DataFrame:
    """Return the decisions that have a race and a tract. `lender` is unique across files."""
    loans = pd.read_parquet(path).dropna(subset=["race", "census_tract"])
    loans = loans[loans["action_taken"].isin([1, 2, 3])]
    county = loans["census_tract"].str[:5]
    return loans.assign(
        county_code=county,
        lender=f"{path.stem} " + loans["lei"].fillna(county),
        approved=(loans["action_taken"] != 3).astype(bool),
    )


@cache
def load_applicants(
    state: str, min_decisions: int = MIN_LENDER_DECISIONS, max_decisions: float = float("inf")
) -> pd.DataFrame:
    """Return the decisions of the lenders in a size range, with their tracts' shares in `p_white` and so on."""
    loans = pd.concat(map(read_decisions, list_market_files(state)), ignore_index=True)
    lender_size = loans.groupby("lender")["approved"].transform("size")
    loans = loans[lender_size.between(min_decisions, max_decisions)]
    shares = proxygap.score(loans[["activity_year", "census_tract"]]).filter(regex="^p_")
    return loans.join(shares).dropna(subset="p_white").reset_index(drop=True)
