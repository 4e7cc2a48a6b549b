"""One lender against a 3-million-row market, beside a plain run on that file. Run as: python speed_market.py"""

import pyarrow as pa
import pyarrow.parquet as pq
from inputs import INPUT_DIRECTORY
from real_files import REAL
from timing import build_run_command, measure_costs, print_table_row

COPY_COUNT = 8
LENDER = "KB1H1DSPRFMYMCUFXT09"

if __name__ == "__main__":
    path = INPUT_DIRECTORY / "market.parquet"
    if not path.exists():
        INPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
        pq.write_table(
            pa.concat_tables([pq.read_table(REAL / "markets" / "ny_2024.parquet")] * COPY_COUNT), path
        )
    commands = {"Plain": build_run_command(path), "`--lender`": build_run_command(path, "--lender", LENDER)}
    costs = measure_costs(commands, rounds=3)
    print_table_row("Run", "Seconds", "Ratio", "Peak MB")
    print_table_row(*["---"] * 4)
    for name, cost in costs.items():
        print_table_row(
            name,
            f"{cost.seconds:.1f}",
            f"{cost.seconds / costs['Plain'].seconds:.2f}",
            f"{cost.megabytes:.0f}",
        )
