"""A study on a Dask cluster. The modules of this package need the extra `dask`."""

from importlib.util import find_spec

from proxygap.tasks.common.errors import InputError

MAX_TASK_ROWS = 1_000_000  # about the most that a worker's task holds


def require_dask() -> None:
    if not find_spec("prefect_dask"):
        raise InputError('Dask needs an extra. In proxygap\'s directory, run: pip install ".[dask]"')
