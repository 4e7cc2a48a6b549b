"""Restarts of `proxygap serve`, against the suite's Prefect server."""

import json
import os
import signal
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial

import pandas as pd
import psutil
import pytest
from filelock import FileLock, Timeout
from loopback import make_reply
from prefect.client.orchestration import SyncPrefectClient, get_client
from support import build_command, list_report_directories, make_loans, wait_until, write_loan_file

from proxygap.flows import monitor, recovery
from proxygap.flows.serving import build_deployment
from proxygap.flows.task_wrappers import RETRY_OPTIONS
from proxygap.tasks.common.errors import UnavailableError
from proxygap.tasks.monitoring import delivery, history
from proxygap.tasks.monitoring.checkpoint import initialize_checkpoint, read_checkpoint, write_checkpoint


@contextmanager
def start_serve(study_file, server):
    log_path = study_file.with_suffix(".log")
    environment = os.environ | server | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}
    with log_path.open("w") as log:
        process = psutil.Popen(build_command("serve", study_file), env=environment, stdout=log, stderr=log)
    try:
        wait_until(lambda: "Serving" in log_path.read_text() or process.poll() is not None, 120)
        assert process.poll() is None, log_path.read_text()
        yield process
    finally:
        with suppress(psutil.Error):
            process.kill()


def list_due_runs(deployment_name):
    """The (scheduled time, state type) of each run that is due, in order of scheduled time."""
    query = {"deployments": {"name": {"any_": [deployment_name]}}, "sort": "EXPECTED_START_TIME_ASC"}
    with get_client(sync_client=True) as client:
        response = client.request("POST", "/flow_runs/filter", json=query).json()
    runs = [(datetime.fromisoformat(run["expected_start_time"]), run["state_type"]) for run in response]
    return [run for run in runs if run[0] <= datetime.now(UTC)]


def is_locked(path):
    try:
        with FileLock(path, timeout=0):
            return False
    except Timeout:
        return True


def have_exited(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            # The main thread becomes a zombie before the other threads exit and the files are closed.
            if process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
                return False
    return True


@pytest.mark.slow
def test_missed_periods_run_once_in_order_after_a_clean_stop_and_a_kill(study, server, web, tmp_path):
    web.replies["/hook"] = [make_reply()]
    study_file = study(
        f'[alerts]\nwebhook = "{web.url}/hook"',
        "inbox/{previous}.csv",
        settings='page = false\nattribute = ["race", "sex"]',
    )
    study_file.write_text(study_file.read_text().replace("* * * * *", "0 0 1 * *"))
    output_directory, deployment_name = tmp_path / "reports", build_deployment(study_file).name
    months = pd.period_range(end=f"{datetime.now(UTC):%Y-%m}", periods=3, freq="M")
    due_times = [month.start_time.to_pydatetime().replace(tzinfo=UTC) for month in months[1:]]
    input_files = [tmp_path / "inbox" / f"{month}.csv" for month in months[:-1]]
    for seed, path in enumerate(input_files):
        make_loans(seed=seed).assign(sex=["female", "male"] * 750).to_csv(path, index=False)

    with start_serve(study_file, server) as process:
        assert list_due_runs(deployment_name) == []  # a first start does not run the past
        process.terminate()
        process.wait(60)

    # Equivalent to two months of downtime.
    checkpoint = read_checkpoint(output_directory)
    checkpoint = checkpoint.model_copy(update={"completed_through": due_times[0] - timedelta(days=1)})
    write_checkpoint(output_directory, checkpoint)
    # The first run holds the lock for as long as its input is open for writing.
    for stop_signal, timeout in ((signal.SIGTERM, 60), (signal.SIGKILL, 5)):
        with input_files[0].open("a"), start_serve(study_file, server) as process:
            wait_until(lambda: is_locked(output_directory / ".lock"), 120)
            children = process.children(recursive=True)
            process.send_signal(stop_signal)
            wait_until(partial(have_exited, [process, *children]), timeout)
        assert children and not is_locked(output_directory / ".lock")
        assert read_checkpoint(output_directory) == checkpoint
        assert not (output_directory / delivery.SENT_ALERTS_FILE).exists() and not web.requests

    with start_serve(study_file, server) as process:
        wait_until(lambda: (due_times[1], "COMPLETED") in list_due_runs(deployment_name), 180)
        process.terminate()
        assert process.wait(60) == 0
    runs = list_due_runs(deployment_name)
    assert [time for time, state in runs if state == "COMPLETED"] == due_times
    assert {state for _, state in runs} <= {"COMPLETED", "CANCELLED", "CRASHED"}
    assert read_checkpoint(output_directory).completed_through == due_times[1]
    assert history.read_missed_alerts(output_directory) == []
    reports = list_report_directories(output_directory)
    assert [report.name for report in reports] == [f"{time:%Y-%m-%dT%H%M}" for time in due_times]
    for report, path in zip(reports, input_files, strict=True):
        assert [entry["name"] for entry in json.loads((report / "manifest.json").read_text())["inputs"]] == [
            path.name
        ]
    # The second report's trend includes the first, so they ran in order.
    trend = pd.read_parquet(reports[1] / "history.parquet")
    assert trend.groupby("attribute")["period"].nunique().to_dict() == {"race": 2, "sex": 2}


@pytest.mark.usefixtures("server")
def test_a_backlog_larger_than_one_batch_is_scheduled_in_full(study, monkeypatch):
    monkeypatch.setattr(recovery, "BATCH_SIZE", 4)
    deployment = build_deployment(study())
    completed_through = datetime.now(UTC).replace(second=0, microsecond=0) - timedelta(minutes=10)
    deployment_id = deployment.apply()
    recovery.schedule_missed_runs(deployment_id, completed_through)
    expected = [(completed_through + timedelta(minutes=offset), "SCHEDULED") for offset in range(1, 11)]
    assert list_due_runs(deployment.name)[:10] == expected
    recovery.clear_stale_runs(deployment.full_name)
    assert list_due_runs(deployment.name) == []


def test_a_changed_schedule_starts_from_the_current_time(tmp_path):
    first_start = initialize_checkpoint(tmp_path, cron="0 0 1 * *", timezone="UTC")
    assert initialize_checkpoint(tmp_path, cron="0 0 1 * *", timezone="UTC") == first_start
    assert initialize_checkpoint(tmp_path, cron="0 0 * * *", timezone="UTC") > first_start


@pytest.mark.usefixtures("server")
def test_an_event_that_the_server_did_not_accept_stays_pending(study, web, tmp_path, monkeypatch):
    write_loan_file(tmp_path / "inbox" / "a.csv", rows=10_000)
    monkeypatch.setitem(RETRY_OPTIONS, "retry_delay_seconds", [0.01] * 3)
    with monkeypatch.context() as patch, pytest.raises(UnavailableError, match="did not accept"):
        patch.setattr(monitor, "get_client", lambda sync_client: SyncPrefectClient(f"{web.url}/api"))
        monitor.monitor_flow(study())
    sent_file = tmp_path / "reports" / delivery.SENT_ALERTS_FILE
    assert '"event ' not in sent_file.read_text()
    assert monitor.monitor_flow(study()) is None
    assert '"event ' in sent_file.read_text() and history.read_missed_alerts(tmp_path / "reports") == []
