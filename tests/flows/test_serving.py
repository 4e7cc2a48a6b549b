"""`proxygap serve`, as a subprocess, with the server that it starts."""

import ipaddress
import os
import re
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager, suppress

import httpx
import pandas as pd
import psutil
from support import (
    build_command,
    find_files_containing,
    get_cli_error,
    invoke_cli,
    list_report_directories,
    wait_until,
    write_loan_file,
)


@contextmanager
def start_serve(study, home):
    log = home.with_suffix(".log")
    environment = os.environ | {"PREFECT_HOME": str(home), "PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    with log.open("w") as file:
        process = psutil.Popen(
            build_command("serve", study, "--port", 0), env=environment, stdout=file, stderr=file
        )
    try:
        yield process, wait_until(lambda: re.search(r"UI: (\S+)", log.read_text()), 120)[1]
    finally:
        with suppress(psutil.Error):
            process.kill()


def list_socket_addresses(process):
    addresses = set()
    for member in [process, *process.children(recursive=True)]:
        with suppress(psutil.Error):
            for connection in member.net_connections():
                addresses |= {endpoint.ip for endpoint in (connection.laddr, connection.raddr) if endpoint}
    return addresses


def test_a_schedule_fires_twice_privately_and_the_server_stops_with_it(study, tmp_path):
    output_directory, home, observed_addresses = tmp_path / "reports", tmp_path / "prefect", set()
    first = write_loan_file(tmp_path / "inbox" / "a.csv")
    first.write_text(first.read_text() + "MARKER7,MARKER7\n2017,MARKER7,1,white,MARKER7\n")
    study_file = study(settings="")
    # A sixth cron field gives the seconds, so that the test need not wait for two full minutes.
    study_file.write_text(study_file.read_text().replace("* * * * *", "* * * * * */10"))
    with start_serve(study_file, home) as (process, address):

        def has_reports(count):
            time.sleep(0.5)
            observed_addresses.update(list_socket_addresses(process))
            history = output_directory / "history.parquet"
            if not history.exists():
                return False
            with history.open("rb") as file:  # pandas opens a path twice, and a run may replace it in between
                return pd.read_parquet(file)["period"].nunique() == count

        with httpx.Client(base_url=f"{address}/api", trust_env=False) as client:
            assert client.post("/flows/filter").status_code == 401
            password = tuple((home / "proxygap-password").read_text().split(":"))
            assert client.post("/flows/filter", auth=password).status_code == 200
        wait_until(lambda: has_reports(1), 150)
        write_loan_file(tmp_path / "inbox" / "b.csv", seed=1)
        wait_until(lambda: has_reports(2), 150)
        children = process.children(recursive=True)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert not psutil.wait_procs(children, 30)[1]

    first_report, second_report = list_report_directories(output_directory)
    assert (
        invoke_cli("verify", first_report, first).exit_code
        == invoke_cli("verify", second_report, *first.parent.iterdir()).exit_code
        == 0
    )
    assert 'id="trend"' in (second_report / "report.html").read_text()
    assert observed_addresses and all(ipaddress.ip_address(ip).is_loopback for ip in observed_addresses)
    assert find_files_containing("MARKER7", tmp_path) == [first]
    with closing(sqlite3.connect(home / "prefect.db")) as database:
        assert database.execute("SELECT count(*) FROM artifact").fetchone()[0] >= 1

    # Restarted, it has its earlier runs. When its server is killed, it exits with an error.
    with start_serve(study_file, home) as (process, address):
        runs = httpx.post(f"{address}/api/flow_runs/filter", auth=password, trust_env=False).json()
        assert any(run["state_type"] == "COMPLETED" for run in runs)
        next(child for child in process.children() if "server_process" in " ".join(child.cmdline())).kill()
        assert process.wait(90) == 1
    assert "cannot fire" in home.with_suffix(".log").read_text()


def test_a_study_that_could_never_fire_is_rejected_at_once(study):
    file = study()
    file.write_text(file.read_text().replace("* * * * *", "monthly"))
    assert "five fields" in get_cli_error("serve", file)
    file.write_text('inputs = "a.csv"\nout = "reports"')
    assert "has no schedule" in get_cli_error("serve", file)


def test_a_configured_server_that_does_not_answer_is_rejected(study, web):
    environment = os.environ | {"PREFECT_API_URL": f"{web.url}/api"}
    result = subprocess.run(build_command("serve", study()), env=environment, capture_output=True, text=True)
    assert result.returncode == 2 and "answers 404" in result.stderr
