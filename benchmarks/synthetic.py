"""Simulated decisions, surnames and nonresponse for real applicants, so that the cause of a gap is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from proxygap import data


@dataclass(frozen=True, kw_only=True)
class PlantedGap:
    """After a shuffle, `removed_share` of approvals are removed for `groups`, or in majority-minority tracts."""

    removed_share: float
    groups: tuple[str, ...] = ()


PLANTED_GAPS = {
    "shuffled": PlantedGap(removed_share=0),
    "black_hispanic_15": PlantedGap(removed_share=0.15, groups=("black", "hispanic")),
    "area_15": PlantedGap(removed_share=0.15),
    "api_15": PlantedGap(removed_share=0.15, groups=("api",)),
    "black_15": PlantedGap(removed_share=0.15, groups=("black",)),
    "black_30": PlantedGap(removed_share=0.30, groups=("black",)),
}
DECISION_KINDS = ("real", *PLANTED_GAPS)


def shuffle_within_lender(loans: pd.DataFrame, column: str, random: np.random.Generator) -> pd.Series:
    return loans.groupby("lender")[column].transform(random.permutation)


def simulate_decisions(loans: pd.DataFrame, kind: str, random: np.random.Generator) -> pd.Series:
    """Return whether each application is approved, for a `kind` in DECISION_KINDS."""
    if kind == "real":
        return loans["approved"]
    planted = PLANTED_GAPS[kind]
    is_affected = loans["race"].isin(planted.groups) if planted.groups else loans["p_white"] < 0.5
    is_removed = is_affected & (random.random(len(loans)) < planted.removed_share)
    return shuffle_within_lender(loans, "approved", random) & ~is_removed


def draw_surnames(loans: pd.DataFrame, random: np.random.Generator, *, is_dependent: bool) -> np.ndarray:
    """Draw surnames from the census list by race.

    With `is_dependent`, a lower income or a higher own-group tract share makes a distinctive surname more
    likely, which violates BISG's independence assumption.
    """
    table = pd.read_parquet(data.FOLDER / "surnames_2010.parquet").fillna(0)
    names = table["name"].replace("ALL OTHER NAMES", "UNLISTEDNAME").to_numpy()
    income_rank = loans["income"].rank(pct=True).fillna(0.5)
    surnames = np.empty(len(loans), object)
    for race, rows in loans.groupby("race").indices.items():
        race_share = table[f"pct_{race}"].to_numpy()
        bearer_count = table["count"].to_numpy() * race_share
        pairs = random.choice(len(table), (2, len(rows)), p=bearer_count / bearer_count.sum())
        if is_dependent:
            pairs = np.take_along_axis(pairs, race_share[pairs].argsort(axis=0), axis=0)
            probability = (1 - income_rank.iloc[rows] + loans[f"p_{race}"].iloc[rows].rank(pct=True)) / 2
            pairs[0] = np.where(random.random(len(rows)) < probability, pairs[1], pairs[0])
        surnames[rows] = names[pairs[0]]
    return surnames


def simulate_nonresponse(loans: pd.DataFrame, random: np.random.Generator) -> dict[str, pd.DataFrame]:
    """Return a copy of `loans` for each nonresponse pattern, with `reported_race` null where it is unreported."""
    is_denied = ~loans["approved"]
    is_denied_minority = is_denied & (loans["race"] != "white")
    product_size = loans.groupby(["lender", "loan_purpose", "loan_type"], dropna=False)["race"].transform(
        "size"
    )
    probabilities = {
        "30% at random": 0.3,
        "90% at random": 0.9,
        "30% of denied minorities, 15% of the rest": np.where(is_denied_minority, 0.3, 0.15),
        "60% of denied minorities, 30% of the rest": np.where(is_denied_minority, 0.6, 0.3),
        "60% of denied Black, 20% of the rest": np.where(is_denied & (loans["race"] == "black"), 0.6, 0.2),
        "all but the largest product": product_size < product_size.groupby(loans["lender"]).transform("max"),
        "half, with an area gap of their own": 0.5,
    }
    patterns = {
        pattern: loans.assign(reported_race=loans["race"].where(random.random(len(loans)) >= probability))
        for pattern, probability in probabilities.items()
    }
    half = patterns["half, with an area gap of their own"]
    is_removed = half["reported_race"].isna() & (half["p_white"] < 0.5) & (random.random(len(half)) < 0.15)
    half["approved"] &= ~is_removed
    return patterns
