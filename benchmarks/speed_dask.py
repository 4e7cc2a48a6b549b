"""A study of four files with controls, in one process and on Dask. Run as: python speed_dask.py [ROW_COUNT]

It needs Linux. The times include the start of the local cluster, and not that of the Prefect server.
"""

import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import pyarrow.parquet as pq
from inputs import get_named_export
from timing import build_cli_command, print_table_row

from proxygap.flows.server import use_prefect_server

FILE_COUNT = 4
STUDY = """
inputs = "loans-*.parquet"
controls = ["credit_score", "income", "loan_to_value_ratio", "branch"]
outcomes = "rate_spread"
page = false
"""
RUNS = {"One process": "", "One worker": "[dask]\nworkers = 1", "Two workers": "[dask]\nworkers = 2"}


class Usage(NamedTuple):
    cpu_seconds: float
    peak_megabytes: float


def write_input_files(directory: Path, row_count: int) -> None:
    loans = pq.read_table(get_named_export(row_count))
    file_row_count = -(-row_count // FILE_COUNT)
    for index in range(FILE_COUNT):
        pq.write_table(
            loans.slice(index * file_row_count, file_row_count), directory / f"loans-{index}.parquet"
        )


def measure_processes(study_file: Path, environment: dict[str, str]) -> tuple[float, list[Usage]]:
    """Return the elapsed seconds, and the usage of the driver and of each worker, which is polled."""
    command = build_cli_command("run", "--study", study_file, "--out", study_file.with_suffix(""))
    start_time, usages = time.perf_counter(), {}
    with subprocess.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL) as process:
        driver = psutil.Process(process.pid)
        while process.poll() is None:
            with suppress(psutil.Error, OSError):
                for member in [driver, *driver.children()]:
                    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{member.pid}/status").read_text())
                    if peak and "resource_tracker" not in " ".join(member.cmdline()):
                        usages[member.pid] = Usage(sum(member.cpu_times()[:2]), int(peak[1]) / 1000)
            time.sleep(0.1)
    if process.returncode:
        sys.exit(process.returncode)
    return time.perf_counter() - start_time, list(usages.values())


def read_table_bytes(directory: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in directory.glob("*.parquet")}


def print_benchmark(directory: Path, environment: dict[str, str]) -> None:
    print_table_row(
        "Run", "Seconds", "CPU seconds: driver, workers", "Peak MB: driver, workers", "Same bytes"
    )
    print_table_row(*["---"] * 5)
    seconds = {}
    for index, (name, settings) in enumerate(RUNS.items()):
        (study_file := directory / f"{index}.toml").write_text(STUDY + settings)
        seconds[name], usages = measure_processes(study_file, environment)
        print_table_row(
            name,
            f"{seconds[name]:.1f}",
            *(", ".join(f"{value:.0f}" for value in values) for values in zip(*usages, strict=True)),
            "yes" if read_table_bytes(directory / str(index)) == read_table_bytes(directory / "0") else "no",
        )
    for baseline in ("One worker", "One process"):
        print(
            f"Speed-up of two workers over {baseline.lower()}: {seconds[baseline] / seconds['Two workers']:.2f}"
        )


if __name__ == "__main__":
    from prefect.settings import get_current_settings

    with tempfile.TemporaryDirectory() as directory_name, use_prefect_server():
        write_input_files(Path(directory_name), int(sys.argv[1]) if sys.argv[1:] else 3_000_000)
        api = get_current_settings().api
        prefect_environment = {
            "PREFECT_API_URL": api.url,
            "PREFECT_API_AUTH_STRING": api.auth_string.get_secret_value() if api.auth_string else "",
            "PREFECT_LOGGING_LEVEL": "WARNING",
        }
        print_benchmark(Path(directory_name), os.environ | prefect_environment)
