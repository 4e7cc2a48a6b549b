"""Time each feature through each interface, on simulated loans, beside a plain run through the same interface.

python features.py --seed 1
python features.py --seed 1 controls review --rows 3000000 25000000 --interface cli

A cell is the seconds of a whole process, with the ratio to the plain run. With one interface, the table also has the
time per row and the peak memory.
"""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import feature_inputs
from timing import OUT, Command, Cost, build_cli_command, measure_cost, print_table_row

from proxygap.tasks.simulation.applicants import Scenario

ROW_COUNTS = (3_000, 30_000, 300_000)
INTERFACES = {"cli": "CLI", "api": "API", "flow": "flow"}
STUDY_PATH, ROWS_PATH = OUT.with_suffix(".toml"), OUT.with_suffix(".parquet")
CONTROLS = ["credit_score", "income", "loan_to_value_ratio", "debt_to_income_ratio"]
AUDIT = {"model_score": "model_score", "approve_above": 0.8, "defaulted": "defaulted"}
CONTRACT = {"amount": "loan_amount", "term": "term", "rate": "contract_rate", "rate_unit": "percent"}

InputGetter = Callable[[Scenario], Path]


@dataclass(frozen=True, kw_only=True)
class Feature:
    label: str
    settings: Mapping[str, object] = field(default_factory=dict)  # by key of the study file
    get_input: InputGetter = feature_inputs.get_loans
    file_settings: Mapping[str, InputGetter] = field(default_factory=dict)  # those that name another input
    command: str = "run"  # only `run` has a flow


FEATURES = {
    "plain": Feature(label="Plain"),
    "names": Feature(label="Names", get_input=feature_inputs.get_named_loans),
    "controls": Feature(label="Four controls", settings={"controls": CONTROLS}),
    "price": Feature(label="A price", settings={"outcomes": "rate_spread"}),
    "by": Feature(label="`--by`, with the watch list", settings={"by": "lei"}),
    "attributes": Feature(label="Three attributes", settings={"attribute": ["race", "sex", "age"]}),
    "categories": Feature(label="An outcome of three categories", settings={"outcomes": "product"}),
    "audit": Feature(label="Model audit", settings=AUDIT | {"model_inputs": CONTROLS}),
    "comparison": Feature(
        label="Model comparison", settings=AUDIT | {"model_score": ["model_score", "credit_score"]}
    ),
    "redlining": Feature(label="Redlining, with peers", settings={"lender": feature_inputs.LARGEST_LENDER}),
    "derive": Feature(
        label="`--derive` and `--where`",
        settings={"derive.multiple": "loan_amount / income", "conditions": ["multiple < 4"]},
    ),
    "addresses": Feature(
        label="Addresses",
        get_input=feature_inputs.get_addressed_loans,
        file_settings={"addresses": feature_inputs.get_address_index},
    ),
    "page": Feature(label="Page", settings={"page": True}),
    "workbook": Feature(label="Workbook", settings={"excel": True}),
    "score": Feature(label="`score`, with names", get_input=feature_inputs.get_named_loans, command="score"),
    "review": Feature(
        label="`review`", settings={"controls": CONTROLS, "review.match": "product"}, command="review"
    ),
    "remediate": Feature(
        label="`remediate`",
        settings={"outcomes": "rate_spread"} | {f"remediation.{key}": CONTRACT[key] for key in CONTRACT},
        command="remediate",
    ),
}


def measure_feature(feature: Feature, scenario: Scenario, interface: str) -> Cost | None:
    """None if `feature` lacks `interface`."""
    if interface == "flow" and feature.command != "run":
        return None
    settings = {"overwrite": True, "page": False, **feature.settings}
    settings |= {key: str(get_path(scenario)) for key, get_path in feature.file_settings.items()}
    input_path = feature.get_input(scenario)
    STUDY_PATH.write_text("\n".join(f"{key} = {json.dumps(value)}" for key, value in settings.items()))
    return measure_cost(build_command(feature.command, input_path, interface))


def build_command(command: str, input_path: Path, interface: str) -> Command:
    output_path = OUT if command == "run" else ROWS_PATH
    if interface != "api":
        flags = ["--prefect"] if interface == "flow" else []
        return build_cli_command(command, input_path, "--study", STUDY_PATH, "--out", output_path, *flags)
    output_argument = "" if command == "score" else ", out=sys.argv[3]"  # `score` returns its rows
    code = f"import sys, proxygap; proxygap.{command}(sys.argv[1], study=sys.argv[2]{output_argument})"
    return [sys.executable, "-c", code, input_path, STUDY_PATH, output_path]


@contextmanager
def run_prefect_server() -> Iterator[None]:
    """Start a server on loopback, and give its address to the child processes."""
    from proxygap.flows.server import use_prefect_server

    with use_prefect_server():
        from prefect import settings  # only now, with its analytics switched off

        api = settings.get_current_settings().api
        os.environ["PREFECT_API_URL"] = api.url
        if api.auth_string:
            os.environ["PREFECT_API_AUTH_STRING"] = api.auth_string.get_secret_value()
        yield


def format_cells(cost: Cost | None, plain_cost: Cost, row_count: int, *, is_detailed: bool) -> list[str]:
    cells = ["", "", ""]
    if cost:
        cells = [
            f"{cost.seconds:.1f} ({cost.seconds / plain_cost.seconds:.1f})",
            f"{cost.seconds / row_count * 1e6:,.2f}",
            f"{cost.megabytes:,.0f}",
        ]
    return cells if is_detailed else cells[:1]


def print_table(names: Sequence[str], scenarios: Sequence[Scenario], interfaces: Sequence[str]) -> None:
    cases, is_detailed = (
        [(scenario, name) for scenario in scenarios for name in interfaces],
        len(interfaces) == 1,
    )
    headers = []
    for scenario, interface in cases:
        headers.append(f"{scenario.rows:,} rows, {INTERFACES[interface]}")
        headers += ["µs per row", "Peak MB"] if is_detailed else []
    print_table_row("Seconds (ratio to the plain run)", *headers)
    print_table_row(*["---"] * (1 + len(headers)))
    # An untimed run compiles the bytecode and, for a flow, registers it with the server.
    measure_feature(FEATURES["plain"], feature_inputs.make_scenario(ROW_COUNTS[0], 0), interfaces[-1])
    plain_costs = []
    for name in dict.fromkeys(["plain", *names]):
        costs = [measure_feature(FEATURES[name], *case) for case in cases]
        plain_costs, cells = plain_costs or costs, []
        for cost, plain_cost, (scenario, _) in zip(costs, plain_costs, cases, strict=True):
            cells += format_cells(cost, plain_cost, scenario.rows, is_detailed=is_detailed)
        print_table_row(FEATURES[name].label, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "features", nargs="*", metavar="FEATURE", help=f"of {', '.join(FEATURES)}; default: all"
    )
    parser.add_argument("--seed", type=int, required=True, help="of the simulated inputs")
    parser.add_argument("--rows", type=int, nargs="+", default=ROW_COUNTS, metavar="N")
    parser.add_argument("--interface", choices=INTERFACES, action="append", help="default: all")
    arguments = parser.parse_args()
    if unknown_names := [name for name in arguments.features if name not in FEATURES]:
        parser.error(f"unknown feature {unknown_names[0]!r}; choose from {', '.join(FEATURES)}")
    interfaces = [name for name in INTERFACES if name in (arguments.interface or INTERFACES)]
    scenarios = [feature_inputs.make_scenario(row_count, arguments.seed) for row_count in arguments.rows]
    with run_prefect_server() if "flow" in interfaces else nullcontext():
        print_table(arguments.features or list(FEATURES), scenarios, interfaces)


if __name__ == "__main__":
    main()
