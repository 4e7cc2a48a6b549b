"""One scheduled run of a study: a new report if anything is new, the history, and alerts."""

import tempfile
from dataclasses import replace
from datetime import datetime
from functools import partial
from itertools import count
from pathlib import Path
from zoneinfo import ZoneInfo

import httpx
from filelock import FileLock
from prefect import flow, get_run_logger
from prefect.client.orchestration import get_client
from prefect.events import Event
from prefect.runtime import deployment, flow_run

from proxygap.flows.fetching import fetch_study_hmda, fetch_study_market
from proxygap.flows.history import rebuild_history
from proxygap.flows.pipeline import run_study
from proxygap.flows.recovery import exit_with_serve_process
from proxygap.flows.server import check_server
from proxygap.flows.study_flow import publish_summary
from proxygap.flows.task_wrappers import make_retrying_task, redact_exceptions, wrap_as_task
from proxygap.tasks.common.checksums import compute_sha256
from proxygap.tasks.common.errors import InputError, UnavailableError, translate_write_errors
from proxygap.tasks.common.logs import attach_verbose_handler
from proxygap.tasks.common.temporary_files import remove_stale_directories
from proxygap.tasks.monitoring import delivery, history
from proxygap.tasks.monitoring.alerts import compute_alerts
from proxygap.tasks.monitoring.arrivals import MissingFileError, wait_for_stable_files
from proxygap.tasks.monitoring.checkpoint import advance_checkpoint
from proxygap.tasks.monitoring.consecutive_flags import add_consecutive_flags
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.manifest import is_report_of
from proxygap.tasks.report.schema import build_table
from proxygap.tasks.study import Schedule, Study, make_study

# Without the error's own text, which may name directories and columns, since an alert can leave this machine.
FAILED_RUN_MESSAGE = "The run failed, so there is no report. Its page in Prefect gives the cause."


def load_scheduled_study(file: Path) -> tuple[Study, Path]:
    """Load and validate a study that runs unattended. Return it and its output directory, which is created."""
    study = make_study(file)
    if study.out is None or not (study.inputs or study.hmda):
        raise InputError(f"{file.name} needs `out`, the directory for its reports, and `inputs` or [hmda].")
    delivery.get_webhook_url(study.alerts.webhook)
    with translate_write_errors(study.out):
        study.out.mkdir(parents=True, exist_ok=True)
    return study, study.out


@flow(name="proxygap-monitor", persist_result=False)
def monitor_flow(study_file: Path) -> Path | None:
    """Report on a study's files for the scheduled time. Returns the new directory, if there is one."""
    # The parameter is a path, so each run reads the settings again, and Prefect never stores the webhook.
    exit_with_serve_process()
    attach_verbose_handler()
    with redact_exceptions():
        study, output_directory = load_scheduled_study(study_file)
        schedule = study.schedule or Schedule(cron="")
        scheduled_time = datetime.fromtimestamp(
            flow_run.scheduled_start_time.timestamp(), ZoneInfo(schedule.timezone)
        )
        with FileLock(output_directory / ".lock"):  # overlapping runs are serialized
            for directory in (output_directory, Path(tempfile.gettempdir())):
                remove_stale_directories(directory)
            try:
                report = _run_period(study, output_directory, scheduled_time, schedule.settle_seconds)
            except Exception as error:
                if check_server() is None:  # otherwise the run was interrupted, and a restart repeats it
                    period = _make_period_name(output_directory, scheduled_time)
                    _record_missed_run(output_directory, period, error)
                    _finish_run(study, output_directory, study_file.stem, scheduled_time)
                raise
            _finish_run(study, output_directory, study_file.stem, scheduled_time)
        if report:
            publish_summary(report)
        return report.directory if report else None


def _make_period_name(output_directory: Path, scheduled_time: datetime) -> str:
    """Return the scheduled time as an unused directory name, with a numeric suffix if it needs one."""
    timestamp = scheduled_time.strftime("%Y-%m-%dT%H%M")
    names = (timestamp if number == 1 else f"{timestamp}_{number:02}" for number in count(1))
    return next(name for name in names if not (output_directory / name).exists())


def _run_period(
    study: Study, output_directory: Path, scheduled_time: datetime, settle_seconds: float
) -> Report | None:
    """Write the report for `scheduled_time`. Return None if one has the same inputs and settings already."""
    fetched_files = fetch_study_hmda(study)
    study = fetch_study_market(study, scheduled_time.year)
    existing_reports = history.read_period_reports(output_directory)
    period = _make_period_name(output_directory, scheduled_time)

    def add_history_and_alerts(report: Report) -> Report:
        report = report.replace_manifest_fields(period=period)
        earlier_reports = [existing for existing in existing_reports if existing.manifest.period < period]
        report = add_consecutive_flags(report, earlier_reports)
        last_period = earlier_reports[-1].manifest.period if earlier_reports else ""
        alerts = [row for row in history.read_missed_alerts(output_directory) if row["period"] >= last_period]
        alerts += compute_alerts(report, earlier_reports, study.alerts.tolerance)
        tables = {
            "history": history.build_history([*earlier_reports, report]),
            "alerts": build_table("alerts", alerts),
        }
        return replace(report, tables={**report.tables, **tables})

    def report_if_new() -> Report | None:
        files = list(fetched_files)
        if study.inputs:
            files += wait_for_stable_files(study.inputs, scheduled_time, settle_seconds)
        digests = [compute_sha256(path) for path in files if path.is_file()]
        for existing in existing_reports:
            if is_report_of(existing.manifest, study, digests):
                get_run_logger().info(
                    "The inputs and settings are those of %s, so there is no new report.",
                    existing.manifest.period,
                )
                return None
        period_study = study.model_copy(update={"out": output_directory / period, "overwrite": False})
        return run_study(period_study, files, step=wrap_as_task, amend=add_history_and_alerts)

    return make_retrying_task(report_if_new)()


def _record_missed_run(output_directory: Path, period: str, error: Exception) -> None:
    """Store one alert for each cause, however many runs fail on it before the next report."""
    rows = history.read_missed_alerts(output_directory)
    reports = history.read_period_reports(output_directory)
    last_period = max((report.manifest.period for report in reports), default="")
    alert: dict[str, object] = {"alert": "failed_run", "code": "failed_run", "message": FAILED_RUN_MESSAGE}
    if isinstance(error, MissingFileError):
        alert = {"alert": "missing_file", "code": error.code, "message": str(error)}
    if not any(row.get("code") == alert["code"] and row["period"] >= last_period for row in rows):
        alert |= {"period": period, "is_new": True}
        history.write_table(
            build_table("alerts", [*rows, alert]), output_directory / history.MISSED_ALERTS_FILE
        )


def _finish_run(study: Study, output_directory: Path, study_name: str, scheduled_time: datetime) -> None:
    """Rebuild the history, deliver the pending alerts and advance the checkpoint."""
    reports = wrap_as_task(rebuild_history)(output_directory, page=study.page)
    alerts = history.collect_alerts(output_directory, reports)
    post_to_webhook = partial(
        delivery.post_alerts, delivery.get_webhook_url(study.alerts.webhook), study_name
    )
    delivery_error = None
    for channel, send in (("event", partial(_post_events, study_name)), ("webhook", post_to_webhook)):
        try:
            make_retrying_task(delivery.deliver_alerts)(output_directory, alerts, channel, send)
        except (InputError, UnavailableError) as error:  # the alerts stay pending for the next run
            delivery_error = error
    if "auto-scheduled" in flow_run.tags:  # a manual run does not replace a scheduled one
        advance_checkpoint(output_directory, scheduled_time)
    if delivery_error:
        raise delivery_error


def _post_events(study_name: str, alerts: delivery.Alerts) -> None:
    """Unlike `emit_event`, which only enqueues, this raises unless the server accepts the events."""
    related_ids = {"flow-run": flow_run.id, "deployment": deployment.id}
    related = [
        {"prefect.resource.id": f"prefect.{role}.{resource_id}", "prefect.resource.role": role}
        for role, resource_id in related_ids.items()
        if resource_id
    ]
    events = []
    for alert in alerts:
        get_run_logger().warning("%s", alert["message"])
        event = {
            "event": f"proxygap.alert.{alert['alert']}",
            "resource": {"prefect.resource.id": f"proxygap.study.{study_name}"},
            "related": related,
            "payload": dict(alert),
        }
        events.append(Event.model_validate(event).model_dump(mode="json"))
    try:
        with get_client(sync_client=True) as client:
            client.request("POST", "/events", json=events).raise_for_status()
    except httpx.HTTPError as error:
        raise UnavailableError(
            f"The Prefect server did not accept the alerts ({type(error).__name__}). The next run sends again."
        ) from None
