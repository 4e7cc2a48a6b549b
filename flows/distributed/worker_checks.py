"""Check that every worker can take part in a study, before any task is submitted."""

import os
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from distributed import Client
from prefect.context import SettingsContext, get_settings_context
from prefect.settings import Settings, get_current_settings

from proxygap.flows.server import check_server
from proxygap.tasks.common.errors import InputError

WORKER_TIMEOUT_SECONDS = 60


def validate_workers(client: Client, directory: Path, shared_paths: Sequence[Path]) -> None:
    """Raise InputError unless each worker can write to `directory`, read `shared_paths` and reach Prefect's API."""
    try:
        client.wait_for_workers(1, WORKER_TIMEOUT_SECONDS)
    except TimeoutError:
        raise InputError("The Dask scheduler has no workers. Start them with `dask worker`.") from None
    existing_paths = list(filter(Path.exists, shared_paths))  # the step that reads a missing file reports it
    expected_version = version("proxygap")
    # A lambda is pickled by value, so a worker without proxygap returns the error of `version`.
    for address, worker_version in client.run(lambda: version("proxygap"), on_error="return").items():
        if worker_version != expected_version:
            raise InputError(
                f'The Dask worker {address} lacks proxygap {expected_version}. Install it with pip install ".[dask]".'
            )
    problems = client.run(_find_problem, directory, existing_paths, get_current_settings())
    for address, problem in sorted(problems.items()):
        if problem:
            raise InputError(f"The Dask worker {address} {problem}")


def _find_problem(directory: Path, shared_paths: Sequence[Path], settings: Settings) -> str | None:
    """Run on a worker. Return None, or else the problem and its fix, as the predicate of a sentence."""
    if not os.access(directory, os.R_OK | os.W_OK | os.X_OK):
        return (
            f"cannot write to the shared directory {directory.parents[1]}. Run the workers as the same user, and "
            "mount it at the same path, or set shared_directory under [dask] to a directory that they share."
        )
    for path in shared_paths:
        if not os.access(path, os.R_OK):
            return f"cannot read {path}. Put it on storage that the workers mount at the same path."
    with SettingsContext(profile=get_settings_context().profile, settings=settings):
        if problem := check_server():
            return (
                f"cannot use the Prefect server at {settings.api.url}, which {problem}. Set PREFECT_API_URL "
                "to an address that the workers can reach, or unset it and set prefect_host under [dask] to this "
                "machine's address on their network."
            )
    return None
