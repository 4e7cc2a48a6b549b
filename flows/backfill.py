"""`proxygap backfill`: a task for each file, then a report for each period and a pooled one."""

import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock
from prefect import flow, get_run_logger, task
from prefect.task_runners import ThreadPoolTaskRunner

from proxygap.flows.distributed import MAX_TASK_ROWS, require_dask
from proxygap.flows.fetching import fetch_study_hmda, fetch_study_market
from proxygap.flows.file_tasks import list_setting_files, read_files, submit_to_flow_runner, wait_for_results
from proxygap.flows.history import rebuild_history
from proxygap.flows.monitor import load_scheduled_study
from proxygap.flows.pipeline import analyze_applications
from proxygap.flows.report_writing import write_report
from proxygap.flows.server import use_prefect_server
from proxygap.flows.steps import wrap_with_logging
from proxygap.flows.study_flow import publish_summary
from proxygap.flows.task_wrappers import PRIVATE_TASK_OPTIONS, redact_exceptions
from proxygap.tasks.common.checksums import compute_sha256
from proxygap.tasks.common.database import open_database
from proxygap.tasks.common.errors import InputError, NothingToCompareError, translate_write_errors
from proxygap.tasks.common.logs import attach_verbose_handler
from proxygap.tasks.common.paths import make_short_names
from proxygap.tasks.domain.minimum_counts import MIN_PROXY_APPLICATIONS
from proxygap.tasks.ingestion.input_checksums import validate_unique_files
from proxygap.tasks.ingestion.partitions import Partition, merge_partitions
from proxygap.tasks.monitoring import history
from proxygap.tasks.monitoring.arrivals import replace_placeholders_with_wildcards
from proxygap.tasks.report.directory import (
    MANIFEST_FILE,
    Report,
    read_manifest,
    read_report,
    validate_output_directory,
    verify_checksums,
)
from proxygap.tasks.report.manifest import is_report_of
from proxygap.tasks.study import Dask, Study

if TYPE_CHECKING:
    from proxygap.flows.distributed.cluster import Cluster

POOLED = "pooled"
PARTITION_DIRECTORY = ".backfill"


@task(task_run_name="report {report_directory.name}", **PRIVATE_TASK_OPTIONS)
def report_partitions(
    partitions: Sequence[Partition],
    study: Study,
    report_directory: Path,
    periods: Sequence[str] = (),
    cluster: "Cluster | None" = None,
) -> bool:
    """Write the report of `partitions`, and return whether there is one. `periods` are the pooled report's trend."""
    attach_verbose_handler()
    with redact_exceptions():
        entries = [partition.manifest_entry for partition in partitions]
        validate_unique_files(entries)
        if _is_report_current(report_directory, study, (entry["sha256"] for entry in entries)):
            return True
        validate_output_directory(report_directory, overwrite=study.overwrite)
        try:
            if cluster:
                from proxygap.flows.distributed.analysis import analyze_partitions

                report = analyze_partitions(cluster, partitions, study)
            else:
                with open_database() as database:
                    applications = wrap_with_logging(merge_partitions)(database, partitions)
                    report = analyze_applications(applications, lambda: entries, study)
        except InputError as error:
            if isinstance(error, NothingToCompareError) and report_directory.name != POOLED:
                # A small period may lack one by chance. If it is too large for that, the pooled run fails.
                get_run_logger().warning(
                    "%s lacks approvals or denials. Its rows are in %s.", report_directory.name, POOLED
                )
                return False
            raise InputError(f"For {report_directory.name}: {error}", error.details) from None
        if report_directory.name == POOLED:
            reports = [
                earlier
                for earlier in history.read_period_reports(report_directory.parent)
                if earlier.manifest.period in periods
            ]
            report = replace(report, tables={**report.tables, "history": history.build_history(reports)})
        else:
            report = report.replace_manifest_fields(period=report_directory.name)
        wrap_with_logging(write_report)(report, study.model_copy(update={"out": report_directory}))
        return True


def _is_report_current(report_directory: Path, study: Study, digests: Iterable[str]) -> bool:
    return (
        (report_directory / MANIFEST_FILE).exists()
        and is_report_of(read_manifest(report_directory), study, digests)
        and not verify_checksums(report_directory)
    )


def _group_by_period(
    partitions: Sequence[Partition], names: Sequence[str], study: Study
) -> dict[str, tuple[list[Partition], Study]]:
    """Return each period's partitions and settings. `names` are the files' short names, in the same order."""
    is_by_year = study.backfill.period == "year"
    periods: dict[str, list[Partition]] = defaultdict(list)
    for partition, name in zip(partitions, names, strict=True):
        years = [year for year in partition.decided_count_by_year if year and is_by_year]
        for period in list(map(str, years)) or [f"{name}-file" if name == POOLED else name]:
            periods[period].append(partition)
    for year in _list_sparse_years(partitions) if is_by_year else ():
        del periods[str(year)]
        get_run_logger().warning("%s has too few decisions for a report. Its rows are in %s.", year, POOLED)

    def make_period_study(period: str) -> Study:
        has_other_years = is_by_year and any(
            len(partition.decided_count_by_year) > 1 for partition in periods[period]
        )
        return study.model_copy(update={"only_year": int(period)}) if has_other_years else study

    return {period: (periods[period], make_period_study(period)) for period in sorted(periods)}


def _list_sparse_years(partitions: Sequence[Partition]) -> list[int]:
    """Return the years with too few decisions for an estimate, unless that is every year."""
    years = sorted({year for partition in partitions for year in partition.decided_count_by_year if year})
    sparse_years = [
        year
        for year in years
        if sum(partition.decided_count_by_year[year] for partition in partitions) < MIN_PROXY_APPLICATIONS
    ]
    return sparse_years if sparse_years != years else []


@flow(name="proxygap-backfill", persist_result=False)
def backfill_flow(study_file: Path, overwrite: bool = False) -> Report:
    """Report on each period of a study's files, and on all of them pooled."""
    with redact_exceptions():
        study, output_directory = load_scheduled_study(study_file)
        study = study.model_copy(
            update={
                "inputs": replace_placeholders_with_wildcards(study.inputs),
                "overwrite": overwrite or study.overwrite,
            }
        )
        study = fetch_study_market(study, date.today().year)
        files = fetch_study_hmda(study) + (study.list_input_files() if study.inputs else [])
        with FileLock(output_directory / ".lock"):
            digests = (compute_sha256(path) for path in files if path.is_file())
            if not _is_report_current(output_directory / POOLED, study, digests):
                validate_output_directory(output_directory / POOLED, overwrite=study.overwrite)
                _write_reports(files, study, output_directory)
            shutil.rmtree(output_directory / PARTITION_DIRECTORY, ignore_errors=True)
            rebuild_history(output_directory, page=study.page)
        report = read_report(output_directory / POOLED)
    publish_summary(report)
    return report


def _write_reports(files: Sequence[Path], study: Study, output_directory: Path) -> None:
    partition_directory = output_directory / PARTITION_DIRECTORY
    with translate_write_errors(output_directory):
        partition_directory.mkdir(mode=0o700, exist_ok=True)  # it holds applicant rows
    with _open_optional_cluster(study, output_directory, [partition_directory, *files]) as cluster:
        submit = cluster.submit_task if cluster else submit_to_flow_runner
        partitions = read_files(submit, files, study, partition_directory)
        periods = _group_by_period(partitions, make_short_names(files), study)

        def make_parameters(period: str) -> dict[str, Any]:
            parameters = {"partitions": periods[period][0], "study": periods[period][1]}
            return parameters | {"report_directory": output_directory / period}

        # A period that one worker can hold is a single task. This process coordinates each larger one.
        futures = {
            period: submit(report_partitions, make_parameters(period))
            for period, (period_partitions, _) in periods.items()
            if not cluster or sum(partition.row_count for partition in period_partitions) <= MAX_TASK_ROWS
        }
        has_report = dict(zip(futures, wait_for_results(list(futures.values())), strict=True))
        for period in periods:
            if period not in has_report:
                has_report[period] = report_partitions(**make_parameters(period), cluster=cluster)
        reported_periods = list(filter(has_report.get, periods))
        report_partitions(partitions, study, output_directory / POOLED, reported_periods, cluster)


def _open_optional_cluster(
    study: Study, output_directory: Path, shared_paths: Sequence[Path]
) -> AbstractContextManager["Cluster | None"]:
    settings = study.dask
    if not settings and study.backfill.runner == "dask":
        settings = Dask(workers=study.backfill.workers, address=study.backfill.dask_address or None)
    if not settings:
        return nullcontext()
    require_dask()
    from proxygap.flows.distributed.cluster import open_cluster

    return open_cluster(settings, output_directory, [*shared_paths, *list_setting_files(study)])


def run_backfill(study_file: Path, *, overwrite: bool) -> Report:
    """Run `backfill_flow`, starting a Prefect server if none is configured."""
    study = load_scheduled_study(study_file)[0]
    runner: Any = ThreadPoolTaskRunner(max_workers=study.backfill.workers)
    with use_prefect_server(host=study.dask.prefect_host if study.dask else None):
        return backfill_flow.with_options(task_runner=runner)(study_file.resolve(), overwrite)
