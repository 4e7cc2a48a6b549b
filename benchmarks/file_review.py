"""`review` on simulated loans: its recall of injected denials, and its time. Run as: python file_review.py"""

import sys
from pathlib import Path

from inputs import INPUT_DIRECTORY
from timing import OUT, build_cli_command, build_run_command, measure_costs, print_table_row

import proxygap

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from simulated_overrides import CONTROLS, simulate_overrides

SIZES = (250_000, 1_000_000)
OVERRIDE_COUNT, SEED_COUNT = 100, 5


def print_recall() -> None:
    print_table_row("Policy noise", "Listed", "In a pair", f"In the first {OVERRIDE_COUNT} ranks")
    print_table_row(*["---"] * 4)
    for noise in (0, 0.3, 1):
        counts = [0, 0, 0]
        for seed in range(SEED_COUNT):
            loans = simulate_overrides(20_000, OVERRIDE_COUNT, seed, noise)
            rows = proxygap.review(loans, controls=CONTROLS, match="channel").query("role == 'target'")
            rows = rows[rows.application_id.isin(loans.loan_id[loans.is_override])].drop_duplicates(
                "application_id"
            )
            counts[0] += len(rows)
            counts[1] += rows.pair_id.count()
            counts[2] += (rows["rank"] <= OVERRIDE_COUNT).sum()
        print_table_row(noise, *(f"{count / OVERRIDE_COUNT / SEED_COUNT:.1%}" for count in counts))


def print_times() -> None:
    print_table_row(
        "Applications", "Adjusted run", "`review` to CSV", "To xlsx", "To CSV, with calipers of 0"
    )
    print_table_row(*["---"] * 5)
    INPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    flags = [f"--control={name}" for name in CONTROLS]
    for row_count in SIZES:
        path = INPUT_DIRECTORY / f"overrides_{row_count}.csv"
        simulate_overrides(row_count, OVERRIDE_COUNT).to_csv(path, index=False)
        review = build_cli_command("review", path, *flags, "--overwrite", "--out")
        commands = {
            "run": build_run_command(path, *flags),
            "csv": [*review, OUT.with_suffix(".csv")],
            "xlsx": [*review, OUT.with_suffix(".xlsx")],
            # Almost no denial has a comparator, so every one is searched.
            "exhaustive": [*review, OUT.with_suffix(".csv"), *(f"--caliper={name}=0" for name in CONTROLS)],
        }
        costs = measure_costs(commands, rounds=1).values()
        print_table_row(
            f"{row_count:,}", *(f"{cost.seconds:.1f} s, {cost.megabytes:.0f} MB" for cost in costs)
        )


if __name__ == "__main__":
    print_recall()
    print_times()
