"""Flows and scheduled runs, against a real Prefect server."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from datetime import UTC, datetime

import pandas as pd
import pytest
from loopback import make_reply
from prefect.client.orchestration import get_client
from simulated_market import LENDER, make_market
from support import (
    invoke_cli,
    list_report_directories,
    make_loans,
    read_parquet_bytes,
    wait_until,
    write_loan_file,
)

from proxygap import InputError
from proxygap.flows import task_wrappers
from proxygap.flows.monitor import monitor_flow

pytestmark = pytest.mark.usefixtures("server")


@pytest.fixture(autouse=True)
def short_retry_delays(monkeypatch):
    monkeypatch.setitem(task_wrappers.RETRY_OPTIONS, "retry_delay_seconds", [0.01] * 3)


def query_server(path, **query):
    """POST through Prefect's client, which retries if the server is busy, and return the JSON response."""
    with get_client(sync_client=True) as client:
        return client.request("POST", path, json=query).json()


def test_the_flow_gives_the_clis_tables_and_records_its_steps_as_tasks(loans_csv, tmp_path):
    for name, flags in (("flow", ["--prefect"]), ("cli", [])):
        invoke_cli("run", loans_csv, "--by", "branch", "--no-page", "--out", tmp_path / name, *flags)
    assert read_parquet_bytes(tmp_path / "flow") == read_parquet_bytes(tmp_path / "cli") != {}

    run_filter = {"name": {"any_": ["proxygap-study"]}}

    def list_completed_tasks():
        runs = query_server("/task_runs/filter", flows=run_filter)
        return {run["name"].split("-")[0] for run in runs if run["state_type"] == "COMPLETED"}

    wait_until(
        lambda: {"load_applications", "join_census", "run_analyses", "write_report"} <= list_completed_tasks()
    )
    # Other tests run this flow on the same server.
    (flow_run,) = query_server("/flow_runs/filter", flows=run_filter, sort="START_TIME_DESC", limit=1)
    (artifact,) = query_server("/artifacts/filter", flow_runs={"id": {"any_": [flow_run["id"]]}})
    assert "weighted" in artifact["data"]


def test_only_new_inputs_or_settings_make_a_new_report(study, tmp_path):
    output_directory, file = tmp_path / "reports", write_loan_file(tmp_path / "inbox" / "a.csv")
    first = monitor_flow(study())
    before = read_parquet_bytes(first)
    file.touch()
    assert monitor_flow(study()) is None
    second = monitor_flow(study(settings='page = false\nby = "branch"'))
    assert (
        list_report_directories(output_directory) == [first, second] and read_parquet_bytes(first) == before
    )
    history = pd.read_parquet(output_directory / "history.parquet")
    (output_directory / "history.parquet").unlink()
    invoke_cli("history", output_directory)
    assert pd.read_parquet(output_directory / "history.parquet").equals(history)
    assert history["period"].unique().tolist() == [first.name, second.name]
    assert history["settings_changed"].isna().all()

    third = monitor_flow(study(settings='where = { branch = "Main" }\noutcomes = "withdrawal"'))
    for page in (third / "report.html", output_directory / "history.html"):
        assert f"The method changed in {third.name} (outcomes, where)" in page.read_text()
        assert "<caption>Withdrawal rate: the gap in percentage points" in page.read_text()
        assert "from White applicants and its range, by the reported" in page.read_text()


def test_overlapping_runs_make_one_report(study, tmp_path):
    write_loan_file(tmp_path / "inbox" / "a.csv")
    file = study()
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(copy_context().run, monitor_flow, file) for _ in range(2)]
    assert (
        [run.result() for run in runs if run.result()] == list_report_directories(tmp_path / "reports") != []
    )


def test_a_file_is_read_only_once_it_is_written(study, tmp_path):
    lines = make_loans().to_csv(index=False).splitlines(True)
    with ThreadPoolExecutor(1) as pool, (tmp_path / "inbox" / "a.csv").open("w") as file:
        file.writelines(lines[:700])
        file.flush()
        run = pool.submit(copy_context().run, monitor_flow, study())
        time.sleep(3)
        file.writelines(lines[700:])
    assert pd.read_parquet(run.result() / "accounting.parquet")["rows"].sum() == 1500


def test_a_missing_file_is_announced_once_by_each_channel(study, web, tmp_path):
    web.replies["/secret-token"] = [make_reply(status=503), make_reply()]
    file = study(f'[alerts]\nwebhook = "{web.url}/secret-token"', "inbox/{year}.csv", settings="")
    for _ in range(2):
        with pytest.raises(InputError, match=f"No file matches {datetime.now(UTC).year}.csv"):
            monitor_flow(file)
    _, (_, _, body) = web.requests  # the first was answered with 503
    assert [alert["alert"] for alert in json.loads(body)["alerts"]] == ["missing_file"]
    assert "No file matches" in (tmp_path / "reports" / "history.html").read_text()
    event_filter = {"event": {"name": ["proxygap.alert.missing_file"]}}
    assert len(wait_until(lambda: query_server("/events/filter", filter=event_filter)["events"])) == 1
    assert "secret-token" not in json.dumps(
        [query_server(f"/{kind}/filter") for kind in ("logs", "flow_runs")]
    )


def test_a_gap_past_the_tolerance_goes_on_the_page_and_to_the_webhook(study, web, tmp_path):
    web.replies["/hook"] = [make_reply()]
    write_loan_file(tmp_path / "inbox" / "a.csv", rows=10_000)
    directory = monitor_flow(study(f'[alerts]\nwebhook = "{web.url}/hook"', settings=""))
    ((_, _, body),) = web.requests
    (alert,) = json.loads(body)["alerts"]
    assert (alert["alert"], alert["applicant_group"]) == ("tolerance", "black")
    assert alert["message"] in (directory / "report.html").read_text()


def test_bad_input_fails_at_once_and_its_values_stay_out_of_prefect(study, web, tmp_path):
    web.replies["/hook"] = [make_reply()]
    make_loans().assign(action_taken="MARKER7").to_csv(tmp_path / "inbox" / "a.csv", index=False)
    state = monitor_flow(study(f'[alerts]\nwebhook = "{web.url}/hook"'), return_state=True)
    assert state.is_failed() and "decision values that are not understood" in state.message
    run_filter = {"id": {"any_": [str(state.state_details.flow_run_id)]}}

    def list_failed_tasks():
        return [
            run
            for run in query_server("/task_runs/filter", flow_runs=run_filter)
            if run["state_type"] == "FAILED"
        ]

    wait_until(lambda: len(list_failed_tasks()) == 2)
    assert {run["run_count"] for run in list_failed_tasks()} == {1}
    assert "MARKER7" not in json.dumps([list_failed_tasks(), query_server("/logs/filter"), state.message])
    ((_, _, body),) = web.requests
    assert [alert["alert"] for alert in json.loads(body)["alerts"]] == ["failed_run"]
    assert b"MARKER7" not in body


def test_the_named_hmda_is_fetched_and_a_failure_is_retried(web, tmp_path):
    from proxygap.tasks.fetching.download import MAX_ATTEMPTS

    loans = make_loans(year=2023).to_csv(index=False).encode()
    address = "/v2/data-browser-api/view/csv?years=2023&states=IL"
    web.replies[address] = [*[make_reply(status=503)] * MAX_ATTEMPTS, make_reply(loans)]
    (tmp_path / "study.toml").write_text('out = "reports"\npage = false\n[hmda]\nyears = 2023\nstates = "IL"')
    directory = monitor_flow(tmp_path / "study.toml")
    assert pd.read_parquet(directory / "accounting.parquet")["rows"].sum() == 1500


def test_the_latest_published_market_is_fetched_and_a_shortfall_goes_to_the_webhook(study, web, tmp_path):
    address = "/v2/data-browser-api/view/csv?years={}&states=IL"
    web.replies["/hook"] = [make_reply()]
    web.replies[address.format(2025)] = [make_reply(status=400)]
    web.replies[address.format(2024)] = [make_reply(make_market(2024).to_csv(index=False).encode())]
    # A part of the year, which is too small for volume peers: they follow the lender's volume in 2024.
    make_market(2025, row_count=200).query("lei == @LENDER").to_csv(tmp_path / "inbox" / "a.csv", index=False)
    study_file = study(
        f'[public_market]\nstates = "IL"\nyears = 2025\n[alerts]\nwebhook = "{web.url}/hook"',
        settings=f'page = false\nlender = "{LENDER}"',
    )
    directory = monitor_flow(study_file)
    assert monitor_flow(study_file) is None
    assert [path for path, *_ in web.requests].count(address.format(2024)) == 1
    assert pd.read_parquet(directory / "peers.parquet")["lei"].nunique() == 11
    (message,) = pd.read_parquet(directory / "issues.parquet").query("code == 'earlier_market_year'")[
        "message"
    ]
    assert "in 2025 are compared with the market in 2024" in message
    (body,) = [json.loads(body) for path, _, body in web.requests if path == "/hook"]
    assert ("shortfall", "market_area=16984", "majority_minority") in {
        (alert["alert"], alert["segment"], alert["outcome"]) for alert in body["alerts"]
    }

    web.replies[address.format(2025)] = [make_reply(make_market(2025).to_csv(index=False).encode())]
    directory = monitor_flow(study_file)
    assert "earlier_market_year" not in set(pd.read_parquet(directory / "issues.parquet")["code"])
    alerts = pd.read_parquet(directory / "alerts.parquet").query("outcome == 'majority_minority'")
    assert list(alerts["is_new"]) == [False]
