"""Hide race, run proxygap by lender, and join each estimate to the gap by reported race."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

import proxygap

SCORED_GROUPS = ("black", "hispanic", "api")
MIN_GROUP_SIZE = 150
GEOGRAPHY_COLUMNS = ("activity_year", "census_tract")
KEYS = ["lender", "outcome", "applicant_group"]
ESTIMATE_COLUMNS = ["estimator", "gap", "gap_low", "gap_high", "prediction_low", "prediction_high"]


def compute_true_gaps(loans: pd.DataFrame, outcome: str) -> pd.DataFrame:
    """Return each lender's White-minus-group gaps in the column `outcome`, by the column `race`.

    `chance_error` is sqrt(2 / pi) times the gap's standard error: the expected absolute error of an oracle
    that knows each group's expected outcome, but not which applicants had which outcome.
    """
    moments = (
        loans[outcome].astype(float).groupby([loans["lender"], loans["race"]]).agg(["mean", "var", "count"])
    )
    white = moments.xs("white", level="race").reindex(moments.index, level="lender")
    variance = white["var"] / white["count"] + moments["var"] / moments["count"]
    gaps = pd.DataFrame(
        {
            "outcome": outcome,
            "truth": white["mean"] - moments["mean"],
            "group_size": np.minimum(white["count"], moments["count"]),
            "chance_error": np.sqrt(2 / np.pi * variance),
        }
    )
    return gaps.rename_axis(["lender", "applicant_group"]).reset_index()


def select_estimates(disparities: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Return the scored groups' rows, with `threshold` at 0.6 only. A column that the report lacks is null."""
    is_scored = disparities["applicant_group"].isin(SCORED_GROUPS) & (
        disparities["threshold"].fillna(0.6) == 0.6
    )
    return disparities[is_scored].reindex(columns=[*keys, *ESTIMATE_COLUMNS])


def score_outcomes(
    loans: pd.DataFrame,
    outcomes: Sequence[str],
    constants: Path | None,
    visible: Sequence[str] = GEOGRAPHY_COLUMNS,
    *,
    controls: Sequence[str] = (),
    min_group_size: int = MIN_GROUP_SIZE,
) -> pd.DataFrame:
    """Return one row per lender, outcome, group and estimator, from a run that sees no race but `reported_race`.

    The outcome `approved` is the decision. The true adjusted gap is `reported`, from a run with `race`.
    """
    settings = {
        "by": "lender",
        "outcomes": [outcome for outcome in outcomes if outcome != "approved"],
        "controls": list(controls),
    }
    columns = ["lender", *outcomes, *controls]
    inputs = loans[[*columns, *visible]].rename(columns={"reported_race": "race"})
    report = proxygap.run(inputs, constants=constants, **settings)
    estimates = select_estimates(report.disparities, KEYS).replace({"outcome": {"approval": "approved"}})
    truth = pd.concat([compute_true_gaps(loans, outcome) for outcome in outcomes])
    if controls:
        reported = select_estimates(proxygap.run(loans[[*columns, "race"]], **settings).disparities, KEYS)
        adjusted = truth[[*KEYS, "group_size"]].assign(outcome=truth["outcome"] + "_adjusted")
        adjusted = adjusted.merge(reported[[*KEYS, "gap"]].rename(columns={"gap": "truth"}))
        truth = pd.concat([truth, adjusted.dropna(subset="truth")])
    return estimates.merge(truth[truth["group_size"] >= min_group_size], on=KEYS)
