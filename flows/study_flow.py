"""A single run of a study as a Prefect flow."""

from prefect import flow
from prefect.artifacts import create_markdown_artifact

from proxygap.flows.distributed import require_dask
from proxygap.flows.file_tasks import list_setting_files, make_paths_absolute, read_files
from proxygap.flows.pipeline import run_study
from proxygap.flows.report_writing import write_report
from proxygap.flows.server import use_prefect_server
from proxygap.flows.summary import render_summary
from proxygap.flows.task_wrappers import redact_exceptions, wrap_as_task
from proxygap.tasks.ingestion.input_checksums import validate_unique_files
from proxygap.tasks.report.directory import Report, validate_output_directory
from proxygap.tasks.study import Dask, Study


@flow(name="proxygap-study", persist_result=False)
def study_flow(study: Study) -> Report:
    """Estimate the gaps in a study's loan files and write its report."""
    with redact_exceptions():
        if study.dask:
            report = _run_on_cluster(study, study.dask)
        else:
            report = run_study(study, study.list_input_files(), step=wrap_as_task)
    publish_summary(report)
    return report


def _run_on_cluster(study: Study, settings: Dask) -> Report:
    require_dask()
    from proxygap.flows.distributed.analysis import analyze_partitions
    from proxygap.flows.distributed.cluster import open_cluster

    study = make_paths_absolute(study)
    files = [file.absolute() for file in study.list_input_files()]
    if study.out:
        validate_output_directory(study.out, overwrite=study.overwrite)
    shared_paths = [*files, *list_setting_files(study)]
    with open_cluster(settings, study.out.parent if study.out else None, shared_paths) as cluster:
        partitions = read_files(cluster.submit_task, files, study, cluster.directory)
        validate_unique_files([partition.manifest_entry for partition in partitions])
        report = analyze_partitions(cluster, partitions, study, wrap_as_task)
    return wrap_as_task(write_report)(report, study) if study.out else report


def publish_summary(report: Report) -> None:
    """Attach the terminal summary to the current flow run, as an artifact."""
    # Indented, it is a code block that no segment's name can close.
    markdown = "\n".join(f"    {line}" for line in render_summary(report).splitlines())
    create_markdown_artifact(markdown, key="proxygap-summary", description="The gaps under each estimator")


def run_on_server(study: Study) -> Report:
    """Run `study_flow`, starting a Prefect server if none is configured."""
    with use_prefect_server(host=study.dask.prefect_host if study.dask else None):
        return study_flow(study)
