"""Recovery from a stop of `serve`: its flow process exits with it, and a restart schedules the missed runs."""

import os
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from threading import Thread
from uuid import UUID

import psutil
from prefect.client.orchestration import get_client
from prefect.client.schemas.filters import FlowRunFilter
from prefect.client.schemas.sorting import FlowRunSort
from prefect.exceptions import ObjectNotFound
from prefect.states import Crashed

SERVE_PID_VARIABLE = "PROXYGAP_SERVE_PID"
POLL_SECONDS = 0.05
BATCH_SIZE = 500  # Prefect generates at most 1,000 dates for each request
SCHEDULER_DELAY = timedelta(minutes=2)  # Prefect's scheduler may take this long to see a deployment


def exit_with_serve_process() -> None:
    """In a flow process that `serve` started, exit as soon as `serve` has. Otherwise do nothing."""
    if SERVE_PID_VARIABLE not in os.environ:
        return

    def wait_and_exit() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(int(os.environ[SERVE_PID_VARIABLE]))
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(POLL_SECONDS)
        os._exit(1)  # no exception handler may run: it would record a failure and advance the checkpoint

    Thread(target=wait_and_exit, daemon=True).start()


def clear_stale_runs(deployment_name: str) -> None:
    """Delete the scheduled runs that a killed `serve` left, and mark its unfinished runs as crashed."""
    with get_client(sync_client=True) as client, suppress(ObjectNotFound):
        deployment_id = client.read_deployment_by_name(deployment_name).id
        # This endpoint deletes overdue auto-scheduled runs. `client.pause_deployment` deletes only future ones.
        client.request("POST", "/deployments/{id}/pause_deployment", path_params={"id": deployment_id})
        unfinished = FlowRunFilter.model_validate(
            {"deployment_id": {"any_": [deployment_id]}, "state": {"type": {"any_": ["PENDING", "RUNNING"]}}}
        )
        for run in client.read_flow_runs(flow_run_filter=unfinished):
            client.set_flow_run_state(run.id, Crashed(message="`serve` stopped during this run."), force=True)


def schedule_missed_runs(deployment_id: UUID, completed_through: datetime) -> None:
    """Create a run for each scheduled time after `completed_through`. Prefect's scheduler skips past times.

    The runs have the scheduler's idempotency keys, so it does not duplicate them.
    """
    end_time = datetime.now(UTC) + SCHEDULER_DELAY
    scheduled = FlowRunFilter.model_validate(
        {
            "deployment_id": {"any_": [deployment_id]},
            "state": {"type": {"any_": ["SCHEDULED"]}},
            "tags": {"all_": ["auto-scheduled"]},
        }
    )
    start_time, run_count = completed_through, 0
    with get_client(sync_client=True) as client:
        while start_time < end_time:
            body = {
                "start_time": (start_time + timedelta(seconds=1)).isoformat(),
                "end_time": end_time.isoformat(),
                "min_runs": BATCH_SIZE,
                "max_runs": BATCH_SIZE,
            }
            client.request("POST", "/deployments/{id}/schedule", path_params={"id": deployment_id}, json=body)
            run_count += BATCH_SIZE
            batch_end = client.read_flow_runs(
                flow_run_filter=scheduled,
                sort=FlowRunSort.EXPECTED_START_TIME_ASC,
                offset=run_count - 1,
                limit=1,
            )
            start_time = (batch_end[0].expected_start_time if batch_end else None) or end_time
