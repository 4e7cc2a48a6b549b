"""Fit the parameters of `calibrated` and `combined` on public HMDA, and write data/calibration.json."""

import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from markets import STATE_MARKETS, list_market_files


def write_constants(states: Iterable[str], output_path: Path) -> None:
    """Run `proxygap calibrate` on the market files of `states`. A segment is a lender in one year."""
    paths = sorted(path for state in states for path in list_market_files(state))
    arguments = [
        "calibrate",
        *paths,
        "--by",
        "lei",
        "--by",
        "activity_year",
        "--out",
        output_path,
        "--overwrite",
    ]
    subprocess.run([sys.executable, "-m", "proxygap", *arguments], check=True, stdout=sys.stderr)


if __name__ == "__main__":
    write_constants(STATE_MARKETS, Path(__file__).parents[1] / "data" / "calibration.json")
