"""What the page and the workbook add to a 10,000-row run. Run as: python speed_page.py [hmda|lender|controls]"""

import sys

from inputs import get_hmda_csv, get_named_export
from timing import OUT, build_cli_command, measure_cost, measure_costs, print_table_row

ROW_COUNT = 10_000
CONTROLS = ("credit_score", "income", "loan_to_value_ratio", "branch")
STUDIES = {
    "hmda": (get_hmda_csv, []),
    "lender": (get_named_export, []),
    "controls": (get_named_export, [*(f"--control={name}" for name in CONTROLS), "--outcome=rate_spread"]),
}
# No setting omits only the maps. This runs the CLI with a stub that returns what a report with no tracts gets.
RUN_WITHOUT_MAPS = """
import runpy, sys
from types import SimpleNamespace
no_maps = SimpleNamespace(section=None, files=[])
sys.modules["proxygap.tasks.rendering.maps"] = SimpleNamespace(build_maps=lambda report, boundaries: no_maps)
runpy.run_module("proxygap", run_name="__main__")
"""

if __name__ == "__main__":
    get_input, options = STUDIES[sys.argv[1] if len(sys.argv) > 1 else "hmda"]
    arguments = ["run", get_input(ROW_COUNT), "--out", OUT, "--overwrite", *options]
    commands = {
        "No page": build_cli_command(*arguments, "--no-page"),
        "Page without maps": [sys.executable, "-c", RUN_WITHOUT_MAPS, *arguments],
        "Page": build_cli_command(*arguments),
        "Workbook": build_cli_command(*arguments, "--no-page", "--excel"),
        "Page and workbook": build_cli_command(*arguments, "--excel"),
    }
    measure_cost(commands["Page and workbook"])  # compiles the bytecode and fills the page cache
    seconds = {name: cost.seconds for name, cost in measure_costs(commands, rounds=3).items()}
    added = {name: value - seconds["No page"] for name, value in seconds.items()}
    print_table_row("Run", "Seconds", "Added seconds", "Ratio to no page")
    print_table_row(*["---"] * 4)
    for name, value in seconds.items():
        print_table_row(name, f"{value:.2f}", f"{added[name]:.2f}", f"{value / seconds['No page']:.2f}")
    print(
        f"\nThe page without maps, over no page: {seconds['Page without maps'] / seconds['No page']:.2f} (target 1.5)"
    )
    workbook_seconds = {
        "beside the page": added["Page and workbook"] - added["Page"],
        "alone": added["Workbook"],
    }
    for label, value in workbook_seconds.items():
        print(f"The workbook's added time {label}, over the page's: {value / added['Page']:.2f} (target 1)")
