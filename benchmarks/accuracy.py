"""Each estimator's error and coverage by lender, on real applicants, leaving one state out at a time."""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import accuracy_markets
import pandas as pd
from accuracy_adjusted import measure_adjusted_cutoffs, measure_adjusted_prices
from accuracy_alerts import measure_alerts
from accuracy_tables import print_tables
from fit_constants import write_constants
from markets import STATE_MARKETS

MARKET_PARTS = {
    "geography": accuracy_markets.measure_geography,
    "names": accuracy_markets.measure_names,
    "nonresponse": accuracy_markets.measure_nonresponse,
    "planted_prices": accuracy_markets.measure_planted_prices,
    "counties": accuracy_markets.measure_counties,
    "small_lenders": accuracy_markets.measure_small_lenders,
    "missing_tracts": accuracy_markets.measure_missing_tracts,
    "real_prices": accuracy_markets.measure_real_prices,
}
# These count findings and alerts on simulated lenders, and have no per-gap results.
RATE_PARTS = {"adjusted_cutoffs": measure_adjusted_cutoffs, "alerts": measure_alerts}
PARTS = [*MARKET_PARTS, "adjusted_prices", *RATE_PARTS]


def fit_without_state(state: str, fold_directory: Path) -> Path:
    """Return the path of the parameters fitted on every other state. An existing file is reused."""
    path = fold_directory / f"without_{state}.json"
    if not path.exists():
        fold_directory.mkdir(parents=True, exist_ok=True)
        write_constants([other for other in STATE_MARKETS if other != state], path)
    return path


def measure_part(part: str, fold_directory: Path | None) -> pd.DataFrame:
    """Return the per-gap results of `part`. With no `fold_directory`, the bundled parameters are used."""
    if part == "adjusted_prices":
        return measure_adjusted_prices().assign(part=part)
    results = []
    for state in STATE_MARKETS:
        constants = fit_without_state(state, fold_directory) if fold_directory else None
        results += [gaps.assign(part=part, state=state) for gaps in MARKET_PARTS[part](state, constants)]
    return pd.concat(results)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)}; all by default")
    parser.add_argument("--bundled", action="store_true", help="use the bundled parameters, and fit none")
    parser.add_argument(
        "--folds", type=Path, metavar="DIRECTORY", help="keep and reuse each fold's parameters"
    )
    parser.add_argument("--save", type=Path, metavar="FILE", help="write the per-gap results as Parquet")
    parser.add_argument(
        "--load", type=Path, metavar="FILE", help="print the tables of saved results, and exit"
    )
    arguments = parser.parse_args()
    if unknown_parts := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown parts {sorted(unknown_parts)}: choose from {', '.join(PARTS)}")
    return arguments


def run_benchmark(parts: list[str], fold_directory: Path | None, output_path: Path | None) -> None:
    results = []
    for part in parts:
        start_seconds = time.process_time()
        if part in RATE_PARTS:
            print(f"\n== {part} ==")
            RATE_PARTS[part]()
        else:
            results.append(measure_part(part, fold_directory))
            if output_path:
                pd.concat(results).to_parquet(output_path, index=False)
            print_tables(results[-1])
        print(f"{part}: {time.process_time() - start_seconds:.0f} CPU seconds", file=sys.stderr)


if __name__ == "__main__":
    arguments = parse_arguments()
    if arguments.load:
        print_tables(pd.read_parquet(arguments.load))
    else:
        with tempfile.TemporaryDirectory() as temporary_directory:
            fold_directory = None if arguments.bundled else arguments.folds or Path(temporary_directory)
            run_benchmark(arguments.parts or PARTS, fold_directory, arguments.save)
