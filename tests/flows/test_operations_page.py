"""The study and the commands of docs/operations.md, on a real Prefect server."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from datetime import UTC, datetime

import psutil
from manual import list_code_blocks, list_page_commands
from prefect.client.orchestration import get_client
from prefect.deployments import run_deployment
from support import invoke_cli, list_report_directories, wait_until, write_loan_file

PAGE = "docs/operations.md"


def is_served(study):
    with get_client(sync_client=True) as client:
        served = [deployment for deployment in client.read_deployments() if deployment.status == "READY"]
    return any(deployment.parameters["study_file"] == str(study.resolve()) for deployment in served)


def test_each_command_in_turn(server, tmp_path, monkeypatch):
    def start_module(command):
        return subprocess.Popen([sys.executable, "-m", *command], env=os.environ | server)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "study.toml").write_text(list_code_blocks(PAGE)[0][1])
    (tmp_path / "inbox").mkdir()
    write_loan_file(tmp_path / "inbox" / "loans-2019-12.csv", year=2019)
    serve, create_pool, deploy, start_worker, backfill = list_page_commands(PAGE)[:5]  # the rest start Dask

    with start_module(serve) as process:
        try:
            wait_until(lambda: is_served(tmp_path / "study.toml"), 90)
        finally:
            process.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                process.wait(90)
            process.kill()  # no effect once it has exited
    assert process.returncode == 0

    assert start_module(create_pool).wait() == 0
    name = invoke_cli(*deploy[1:]).stdout.split()[-1]
    run_deployment(name, scheduled_time=datetime(2020, 1, 5, 12, tzinfo=UTC), timeout=0)
    assert start_module([*start_worker, "--run-once"]).wait() == 0
    # The period is the scheduled time's, however late the run starts.
    assert [directory.name for directory in list_report_directories(tmp_path / "reports")] == [
        "2020-01-05T0600"
    ]

    assert invoke_cli(*backfill[1:]).exit_code == 0
    assert [directory.name for directory in list_report_directories(tmp_path / "reports")] == [
        "2019",
        "2020-01-05T0600",
        "pooled",
    ]


def test_an_idle_server_does_not_busy_wait(server):
    (process,) = [
        child for child in psutil.Process().children() if "server_process" in " ".join(child.cmdline())
    ]
    # A busy-waiting server never uses under 10% of a core for a second.
    wait_until(lambda: process.status() == psutil.STATUS_SLEEPING and process.cpu_percent(1) < 10, 60)
