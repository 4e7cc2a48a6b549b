"""A Prefect task for each input file, which reads it into a partition."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from prefect import Task, task
from prefect.futures import PrefectFuture

from proxygap.flows.steps import wrap_with_logging
from proxygap.flows.task_wrappers import PRIVATE_TASK_OPTIONS, RETRY_OPTIONS, redact_exceptions
from proxygap.tasks.common.checksums import get_file_state
from proxygap.tasks.common.logs import attach_verbose_handler
from proxygap.tasks.domain.options import FILE_LIST_SETTINGS, FILE_SETTINGS
from proxygap.tasks.geography.address_files import list_address_files
from proxygap.tasks.geography.geocoder_factory import make_geocoder
from proxygap.tasks.ingestion.partitions import Partition, read_partition
from proxygap.tasks.study import Study

TaskSubmitter = Callable[[Task[..., Any], dict[str, Any]], PrefectFuture[Any]]


def submit_to_flow_runner(prefect_task: Task[..., Any], parameters: dict[str, Any]) -> PrefectFuture[Any]:
    return prefect_task.submit(**parameters)


def wait_for_results(futures: Sequence[PrefectFuture[Any]]) -> list[Any]:
    """Wait for every future before raising a failure, so that a retry has less to do."""
    for future in futures:
        future.wait()
    return [future.result() for future in futures]


def make_paths_absolute(study: Study) -> Study:
    """`study`, for a process with another working directory. `inputs` is unchanged."""
    paths = {name: path.absolute() for name in ("out", *FILE_SETTINGS) if (path := getattr(study, name))}
    path_lists = {name: [path.absolute() for path in getattr(study, name)] for name in FILE_LIST_SETTINGS}
    return study.model_copy(update=paths | path_lists)


def list_setting_files(study: Study) -> list[Path]:
    """The existing files that the settings name, other than the inputs and the market."""
    paths = [getattr(study, name) for name in FILE_SETTINGS] + list_address_files(study.addresses)
    return [path for path in paths if path and path.is_file()]


@task(task_run_name="read {file.name}", **PRIVATE_TASK_OPTIONS, **RETRY_OPTIONS)
def read_file(file: Path, study: Study, partition_directory: Path) -> Partition:
    """Ingest `file` into a partition in `partition_directory`, unless an earlier attempt has."""
    attach_verbose_handler()
    with redact_exceptions():
        settings_key = [study.get_recorded_settings(), list(map(get_file_state, list_setting_files(study)))]
        return wrap_with_logging(read_partition)(
            file, study, partition_directory, settings_key=settings_key, make_geocoder=make_geocoder
        )


def read_files(
    submit: TaskSubmitter, files: Sequence[Path], study: Study, partition_directory: Path
) -> list[Partition]:
    parameters = {"study": study, "partition_directory": partition_directory}
    return wait_for_results([submit(read_file, {"file": file, **parameters}) for file in files])
