"""Each speed target, as a ratio to a baseline in the same run. Run as: python speed.py [--rounds N] [PART]...

The baselines need: pip install polars pyfixest surgeo
"""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import inputs
from timing import (
    OUT,
    Cost,
    build_baseline_command,
    build_cli_command,
    build_run_command,
    measure_costs,
    print_table_row,
)

MILLION = 1_000_000
LENDER_OPTIONS = [
    *(f"--control={name}" for name in ("credit_score", "income", "loan_to_value_ratio", "branch")),
    "--outcome=rate_spread",
]


def print_ratio(work: str, cost: Cost, against: str, seconds: float, target: str) -> None:
    ratio = f"{cost.seconds / seconds:.2f}"
    print_table_row(
        work,
        f"{cost.seconds:.2f}",
        f"{cost.megabytes:,.0f}" if cost.megabytes else "",
        against,
        f"{seconds:.2f}",
        ratio,
        target,
    )


def measure_plain(rounds: int) -> None:
    path = inputs.get_hmda_csv(3 * MILLION)
    commands = {
        "polars": build_baseline_command("stream_three_estimators", path),
        "pandas": build_baseline_command("compute_three_estimators", path),
        "csv": build_run_command(path),
        "parquet": build_run_command(inputs.get_hmda_parquet(3 * MILLION)),
        "lenders": build_run_command(path, "--by", "lei"),
    }
    results = measure_costs(commands, rounds)
    pandas = results["pandas"].seconds
    print_ratio("3 million rows, CSV", results["csv"], "Polars script", results["polars"].seconds, "1.2")
    print_ratio("3 million rows, CSV", results["csv"], "pandas script", pandas, "0.5")
    print_ratio("3 million rows, Parquet", results["parquet"], "pandas script on the CSV", pandas, "0.33")
    print_ratio("`--by lei`, 4,500 lenders", results["lenders"], "the plain run", results["csv"].seconds, "2")


def measure_lender(rounds: int) -> None:
    path = inputs.get_named_export(3 * MILLION)
    commands = {
        "script": build_baseline_command("fit_two_regressions", path),
        "study": build_run_command(path, *LENDER_OPTIONS),
    }
    results = measure_costs(commands, rounds)
    work = "3 million rows, names, 4 controls and a price"
    print_ratio(work, results["study"], "Polars and pyfixest", results["script"].seconds, "0.5")


def measure_encodings(rounds: int) -> None:
    archive = inputs.get_zipped_file(3 * MILLION)
    commands = {
        "csv": build_run_command(inputs.get_hmda_csv(3 * MILLION)),
        "unzip": build_baseline_command("read_archive", archive),
        "zip": build_run_command(archive),
        "windows": build_run_command(inputs.get_windows_1252_file(3 * MILLION)),
    }
    results = measure_costs(commands, rounds)
    seconds = results["csv"].seconds
    print_ratio(
        "Zipped", results["zip"], "the plain run, and unzipping", seconds + results["unzip"].seconds, "1.5"
    )
    print_ratio("Windows-1252", results["windows"], "the plain run", seconds, "1.5")


def measure_scaling(work: str, get_path: Callable[[int], Path], rounds: int, *options: str) -> None:
    commands = {str(size): build_run_command(get_path(size * MILLION), *options) for size in (3, 25)}
    results = measure_costs(commands, rounds)
    seconds = results["3"].seconds * 25 / 3
    print_ratio(f"25 million rows, {work}", results["25"], "3 million, per row", seconds, "1.1")


def measure_growth(rounds: int) -> None:
    measure_scaling("HMDA", inputs.get_hmda_parquet, rounds)
    measure_scaling("names, 4 controls and a price", inputs.get_named_export, rounds, *LENDER_OPTIONS)
    measure_scaling("8 controls", inputs.get_hmda_parquet, rounds, "--control", "hmda")


def measure_controls(rounds: int) -> None:
    path = inputs.get_hmda_csv(3 * MILLION)
    results = measure_costs(
        {
            "logit": build_baseline_command("fit_logit", path),
            "ours": build_run_command(path, "--control", "hmda"),
        },
        rounds,
    )
    print_ratio(
        "3 million rows, 8 controls",
        results["ours"],
        "pandas and statsmodels",
        results["logit"].seconds,
        "0.5",
    )


def measure_names(rounds: int) -> None:
    path, scores = inputs.get_surnames_and_zips(MILLION), OUT.with_suffix(".parquet")
    commands = {
        "surgeo": build_baseline_command("score_with_surgeo", path, scores),
        "score": build_cli_command("score", path, "--out", scores, "--overwrite"),
        "run": build_run_command(path),
    }
    results = measure_costs(commands, rounds)
    print_ratio(
        "`score`, a million surnames and ZIP codes",
        results["score"],
        "surgeo",
        results["surgeo"].seconds,
        "0.5",
    )
    print_ratio("`run` on those rows", results["run"], "surgeo's scoring", results["surgeo"].seconds, "1")


def measure_coordinates(rounds: int) -> None:
    path = inputs.get_coordinates_file(MILLION)
    commands = {
        "sjoin": build_baseline_command("join_spatially", path, inputs.BOUNDARIES),
        "ours": build_run_command(path, "--boundaries", inputs.BOUNDARIES),
    }
    results = measure_costs(commands, rounds)
    print_ratio("A million coordinates", results["ours"], "geopandas' sjoin", results["sjoin"].seconds, "2")


def measure_small(rounds: int) -> None:
    commands = {
        "import": [sys.executable, "-c", "import pandas, duckdb"],
        "run": build_run_command(inputs.get_hmda_csv(10_000)),
        "help": build_cli_command("--help"),
    }
    results = measure_costs(commands, rounds)
    print_ratio("10,000 rows", results["run"], "`import pandas, duckdb`", results["import"].seconds, "2")
    print_ratio("`--help`", results["help"], "`import pandas, duckdb`", results["import"].seconds, "0.5")


if __name__ == "__main__":
    print_table_row("Work", "Seconds", "Peak MB", "Baseline", "Seconds", "Ratio", "Target")
    print_table_row(*["---"] * 7)
    parts = {
        part.__name__.removeprefix("measure_"): part
        for part in (
            measure_plain,
            measure_lender,
            measure_encodings,
            measure_growth,
            measure_controls,
            measure_names,
            measure_coordinates,
            measure_small,
        )
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(parts)}; default: all")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    for part in arguments.parts or parts:
        parts[part](arguments.rounds)
