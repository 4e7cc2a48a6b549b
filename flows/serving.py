"""A study on its schedule: served by this process, or deployed to a work pool."""

import _thread
import asyncio
import hashlib
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path
from threading import Event, Thread
from typing import Any, cast
from uuid import UUID

from prefect import settings
from prefect.client.orchestration import get_client
from prefect.client.schemas.schedules import CronSchedule
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound, TerminationSignal
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType

from proxygap.flows.monitor import load_scheduled_study, monitor_flow
from proxygap.flows.recovery import SERVE_PID_VARIABLE, clear_stale_runs, schedule_missed_runs
from proxygap.flows.server import Server, check_server, use_prefect_server
from proxygap.tasks.common.errors import InputError, UnavailableError
from proxygap.tasks.monitoring.checkpoint import initialize_checkpoint

HEALTH_CHECK_SECONDS = 5
UNHEALTHY_TIMEOUT_SECONDS = 60  # for which a server may fail to answer, as in a restart


def build_deployment(file: Path, **options: Any) -> RunnerDeployment:
    """Build the deployment of `monitor_flow` for the study `file`. `options` go to Prefect's `from_flow`."""
    study, _ = load_scheduled_study(file)
    if study.schedule is None:
        raise InputError(
            f'{file.name} has no schedule. Add [schedule], with a line such as cron = "0 6 1 * *".'
        )
    try:
        schedule = CronSchedule(cron=study.schedule.cron, timezone=study.schedule.timezone)
    except ValueError:
        raise InputError(
            f'The schedule in {file.name} is not valid. `cron` takes five fields, such as "0 6 1 * *", and '
            '`timezone` a name such as "America/Chicago".'
        ) from None
    # Two studies may have files of the same name.
    path_digest = hashlib.sha256(bytes(file.resolve())).hexdigest()[:6]
    name = f"{re.sub(r'[^A-Za-z0-9_-]', '-', file.stem)}-{path_digest}"
    return RunnerDeployment.from_flow(
        monitor_flow,
        name,
        schedules=[schedule],
        parameters={"study_file": str(file.resolve())},
        entrypoint_type=EntrypointType.MODULE_PATH,
        **options,
    )


def serve_study(file: Path, port: int, print_message: Callable[[str], object]) -> None:
    """Run the study `file` on its schedule until interrupted. Raise UnavailableError if the server fails."""
    deployment = build_deployment(file)
    study, output_directory = load_scheduled_study(file)
    assert study.schedule is not None  # checked by build_deployment
    with use_prefect_server(port) as server:
        completed_through = initialize_checkpoint(
            output_directory, cron=study.schedule.cron, timezone=study.schedule.timezone
        )
        os.environ[SERVE_PID_VARIABLE] = str(os.getpid())
        clear_stale_runs(deployment.full_name)
        runner = Runner(limit=1)  # one run at a time, in order of scheduled time
        schedule_missed_runs(cast(UUID, runner.add_deployment(deployment)), completed_through)
        print_message(f"Serving {file} on its schedule. Stop it with Ctrl-C.\nPrefect's UI: {server.ui_url}")
        print_message(
            f"Every run that is due after {completed_through:%Y-%m-%d %H:%M} UTC will run, in order."
        )
        if server.password_file:
            print_message(f"The UI's password is the entire line in {server.password_file}")
        problems: list[str] = []
        stop_event = Event()
        health_monitor = Thread(
            target=copy_context().run,
            args=(_monitor_health, server, deployment, problems, stop_event),
            daemon=True,
        )
        health_monitor.start()
        try:
            try:
                with suppress(KeyboardInterrupt, TerminationSignal):
                    asyncio.run(runner.start())
            finally:
                stop_event.set()
                health_monitor.join()  # so that its interrupt, if one is pending, is raised here
        except (KeyboardInterrupt, Exception):
            problem = problems[0] if problems else check_server()
            if problem is None:
                raise
            problems.append(problem)
        if problems:
            raise UnavailableError(
                f"The Prefect server {problems[0]}, so the schedule cannot fire. Serving has stopped."
            )


def _monitor_health(
    server: Server, deployment: RunnerDeployment, problems: list[str], stop_event: Event
) -> None:
    """Append to `problems` and interrupt the main thread on a failure, which Prefect's runner would ignore."""
    last_healthy_time = time.monotonic()
    while not stop_event.wait(HEALTH_CHECK_SECONDS):
        has_exited = server.process is not None and server.process.poll() is not None
        problem = "has stopped" if has_exited else check_server() or _check_deployment(deployment)
        if problem is None:
            last_healthy_time = time.monotonic()
        elif has_exited or time.monotonic() - last_healthy_time > UNHEALTHY_TIMEOUT_SECONDS:
            problems.append(problem)
            _thread.interrupt_main()
            return


def _check_deployment(deployment: RunnerDeployment) -> str | None:
    try:
        with get_client(sync_client=True) as client:
            stored = client.read_deployment_by_name(deployment.full_name)
    except Exception:
        return "has lost the deployment"
    is_active = not stored.paused and any(schedule.active for schedule in stored.schedules)
    return None if is_active else "has the schedule paused"


def deploy_study(file: Path, pool: str) -> str:
    """Deploy to `pool`, and return the deployment's name. Workers need proxygap, and `file` at the same path."""
    deployment = build_deployment(file, work_pool_name=pool)
    if not settings.get_current_settings().api.url:
        raise InputError("A work pool needs a Prefect server. Set its URL in PREFECT_API_URL.")
    with use_prefect_server(), get_client(sync_client=True) as client:
        try:
            client.read_work_pool(pool)
        except ObjectNotFound:
            raise InputError(
                f"There is no work pool {pool!r}. Create it with: prefect work-pool create NAME --type process"
            ) from None
        deployment.apply()
    return deployment.full_name
