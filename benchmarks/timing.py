"""Whole processes, timed in turn, so that a busy machine slows each alike."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from inputs import INPUT_DIRECTORY

Command = Sequence[object]
OUT = INPUT_DIRECTORY / "out"
# A launcher of its cost, since a child's peak memory starts from its parent's.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def build_cli_command(*arguments: object) -> Command:
    return [sys.executable, "-m", "proxygap", *arguments]


def build_run_command(path: Path, *options: object) -> Command:
    return build_cli_command("run", path, "--out", OUT, "--overwrite", "--no-page", *options)


def build_baseline_command(*arguments: object) -> Command:
    return [sys.executable, Path(__file__).with_name("baselines.py"), *arguments]


def measure_cost(command: Command) -> Cost:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    done = subprocess.run(
        [sys.executable, "-c", MEASURE, *map(str, command)], env=environment, capture_output=True
    )
    if done.returncode:
        sys.exit(done.stderr.decode())
    seconds, kilobytes = map(float, done.stdout.split())
    return Cost(seconds, kilobytes / 1000)


def measure_costs(commands: Mapping[str, Command], rounds: int) -> dict[str, Cost]:
    """The median time and the peak memory of each."""
    results = [[measure_cost(command) for command in commands.values()] for _ in range(rounds)]
    return {
        name: Cost(median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))
        for name, costs in zip(commands, zip(*results, strict=True), strict=True)
    }


def print_table_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
