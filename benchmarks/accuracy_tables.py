"""The tables of the accuracy benchmark, computed from per-gap results alone."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scoring import KEYS
from synthetic import DECISION_KINDS, PLANTED_GAPS

PRICE_PARTS = ("planted_prices", "adjusted_prices", "real_prices")


def print_table(title: str, table: pd.DataFrame | pd.Series) -> None:
    print(f"\n{title}\n{table.round(2).to_string()}", flush=True)


def add_measures(results: pd.DataFrame) -> pd.DataFrame:
    """Add each gap's measures, in percentage points or basis points. Shares are percentages."""
    truth, low, high = results["truth"], results["gap_low"], results["gap_high"]
    is_predicted = truth.between(results["prediction_low"], results["prediction_high"])
    planted_groups = [
        PLANTED_GAPS[kind].groups if kind in PLANTED_GAPS else () for kind in results["outcome"]
    ]
    measures = {
        "true_gap": truth,
        "bias": results["gap"] - truth,
        "error": (results["gap"] - truth).abs(),
        "chance": results.get("chance_error", np.nan),
        "coverage": truth.between(low, high).astype(float).where(low.notna()),
        "width": high - low,
        # No tolerance or false-discovery control is applied, so this is an upper bound on adverse findings.
        "adverse": np.where(results["part"].isin(PRICE_PARTS), high < 0, low > 0),
        "prediction_coverage": is_predicted.astype(float).where(results["prediction_low"].notna()),
        "prediction_width": results["prediction_high"] - results["prediction_low"],
    }
    return results.assign(
        **{name: 100.0 * values for name, values in measures.items()},
        has_planted_groups=list(map(bool, planted_groups)),
        is_planted=[
            group in groups for group, groups in zip(results["applicant_group"], planted_groups, strict=True)
        ],
    )


def summarize_gaps(results: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    return results.groupby(list(keys), sort=False).agg(
        gaps=("truth", "size"),
        suppressed=("gap", lambda gaps: gaps.isna().sum()),
        true_gap=("true_gap", "mean"),
        bias=("bias", "mean"),
        error=("error", "mean"),
        chance=("chance", "mean"),
        coverage=("coverage", "mean"),
        median_width=("width", "median"),
        adverse=("adverse", "mean"),
        prediction_coverage=("prediction_coverage", "mean"),
        prediction_width=("prediction_width", "mean"),
    )


def compare_estimators(results: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Return each estimator's mean absolute error, over the gaps that it does not suppress."""
    return results[results["estimator"] != "bounds"].pivot_table("error", list(keys), "estimator", sort=False)


def print_geography_tables(results: pd.DataFrame) -> None:
    real = results[results["outcome"] == "real"]
    calibrated = real[real["estimator"] == "calibrated"]
    # Standard estimators suppress some gaps, so each is compared with `calibrated` on the gaps that it gives.
    paired = real.dropna(subset="gap").merge(
        calibrated[[*KEYS, "error"]], on=KEYS, suffixes=("", "_calibrated")
    )
    errors = paired.groupby("estimator")[["error", "error_calibrated"]].mean()
    table = summarize_gaps(real, ["estimator"]).loc[:, :"median_width"].join(errors["error_calibrated"])
    print_table(
        "Real decisions, by estimator", table.assign(ratio=table["error_calibrated"] / table["error"])
    )
    for key in ("state", "applicant_group"):
        table = summarize_gaps(calibrated, [key]).join(
            compare_estimators(real, [key])["map"].rename("map_error")
        )
        print_table(f"Real decisions, by {key}", table)
    large = calibrated[calibrated["truth"] > 0.1]
    print(
        f"\nReal gaps over 10 points whose range excludes zero: {large['adverse'].mean():.1f}% of {len(large)}"
    )


def print_part_tables(part: str, results: pd.DataFrame) -> None:
    print(f"\n== {part} ==")
    if part == "geography":
        print_geography_tables(results)
    estimator = "combined" if part == "nonresponse" else "calibrated"
    modeled = results[results["estimator"] == estimator]
    keys = ["scenario", "outcome"]
    if part in ("planted_prices", "adjusted_prices"):
        is_black = modeled["applicant_group"] == "black"
        print_table(f"{estimator}: the Black gap", summarize_gaps(modeled[is_black], keys))
        if not is_black.all():
            print_table(f"{estimator}: the other groups", summarize_gaps(modeled[~is_black], keys))
        results = results[results["applicant_group"] == "black"]
    else:
        print_table(f"{estimator}: all groups", summarize_gaps(modeled, keys))
    if modeled["outcome"].isin(DECISION_KINDS).all():
        print_table(f"{estimator}: all kinds of decision", summarize_gaps(modeled, ["scenario"]))
    if part == "nonresponse":
        reported = results[results["estimator"] == "reported"]
        print_table("reported: all kinds of decision", summarize_gaps(reported, ["scenario"]))
    elif modeled["is_planted"].any():
        others = modeled[modeled["has_planted_groups"] & ~modeled["is_planted"]]
        print_table(f"{estimator}: the planted groups", summarize_gaps(modeled[modeled["is_planted"]], keys))
        other_keys = [*keys, "applicant_group"] if part == "geography" else keys
        print_table(f"{estimator}: the other groups", summarize_gaps(others, other_keys))
    print_table("Mean absolute error", compare_estimators(results, keys))


def print_tables(results: pd.DataFrame) -> None:
    for part, part_results in add_measures(results.reset_index(drop=True)).groupby("part", sort=False):
        print_part_tables(part, part_results)
