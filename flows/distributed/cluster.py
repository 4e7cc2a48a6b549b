"""A Dask cluster whose workers share a directory with the driver, which is the process that runs the flow."""

import logging
import pickle
import tempfile
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import dask
from distributed import KilledWorker
from prefect import Task
from prefect.futures import PrefectFuture
from prefect_dask.task_runners import DaskTaskRunner

from proxygap.flows.distributed.calls import ClosurePickler, run_pass_call, run_step_call
from proxygap.flows.distributed.worker_checks import validate_workers
from proxygap.flows.server import HOST
from proxygap.tasks.common.errors import InputError, UnavailableError, translate_write_errors
from proxygap.tasks.common.temporary_files import create_temporary_directory
from proxygap.tasks.stats.chunk_files import SharedFile
from proxygap.tasks.study import Dask

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_TASK_ITEMS = 4  # each task costs milliseconds to schedule
PENDING_TASKS_PER_THREAD = 2  # bounds the results that wait for the driver
# With Dask's default of 64 kB, the system must supply new pages for each array.
LOCAL_WORKER_ENVIRONMENT = {"MALLOC_TRIM_THRESHOLD_": 1 << 28, "MALLOC_MMAP_THRESHOLD_": 1 << 25}


class Cluster:
    """A `ChunkExecutor`. Functions and their arguments go through `directory`, and results through Dask."""

    def __init__(self, runner: DaskTaskRunner, directory: Path) -> None:
        self._runner, self.directory = runner, directory
        self._flow_context = copy_context()
        self.thread_count = sum(runner.client.nthreads().values())  # type: ignore[no-untyped-call]

    def create_file(self) -> SharedFile:
        return SharedFile(self.directory)

    def submit_task(self, task: Task[..., Any], parameters: dict[str, Any]) -> PrefectFuture[Any]:
        # In a task's context, Prefect would also send that task's closure and parameters to the worker.
        return self._flow_context.copy().run(self._runner.submit, task, parameters)

    def map_items(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Yield the result of `function` on each of `items`, from Dask tasks that Prefect does not record."""
        submit = partial(self._runner.client.submit, run_pass_call, pure=False)
        length = min(-(-len(items) // self.thread_count), MAX_TASK_ITEMS)
        batches = [items[start : start + length] for start in range(0, len(items), length)]
        for pickled_results in self._map_calls(submit, lambda batch: list(map(function, batch)), batches):
            results, error = pickle.loads(pickled_results)
            if error:
                raise error
            yield from results

    def map_step(
        self, name: str, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """As `map_items`, with a Prefect task named `name` for each of `items`."""
        task = run_step_call.with_options(name=name)

        def submit_call(load_call: Callable[[], Any], index: int) -> PrefectFuture[bytes]:
            return self.submit_task(task, {"load_call": load_call, "index": index})

        return map(pickle.loads, self._map_calls(submit_call, function, items))

    def map_step_to_files(
        self, name: str, function: Callable[[Item], Result], items: Sequence[Item]
    ) -> Iterator[Result]:
        """As `map_step`, for large results. They go through `directory`, and are mapped into memory."""
        pairs = [(self.create_file(), item) for item in items]
        results = self.map_step(name, lambda pair: pair[0].write_chunks([function(pair[1])]), pairs)
        for (file, _), locations in zip(pairs, results, strict=True):
            yield from (load() for load in file.make_loaders(locations))

    def _map_calls(
        self, submit: Callable[..., Any], function: object, items: Sequence[object]
    ) -> Iterator[bytes]:
        file = self.create_file()
        (load_call,) = file.make_loaders(file.write_chunks([(function, items)], ClosurePickler))
        futures: deque[Any] = deque()
        for index in range(len(items)):
            futures.append(submit(load_call, index))
            if len(futures) > PENDING_TASKS_PER_THREAD * self.thread_count:
                yield _wait_for_result(futures.popleft())
        while futures:
            yield _wait_for_result(futures.popleft())


def _wait_for_result(future: Any) -> bytes:
    try:
        return future.result()
    except KilledWorker:
        raise UnavailableError(
            "Dask's workers died repeatedly during one task. Allow each thread 1.5 GB of memory, and see their logs."
        ) from None


@contextmanager
def open_cluster(
    settings: Dask, report_parent: Path | None, shared_paths: Sequence[Path]
) -> Iterator[Cluster]:
    """Connect to the cluster of `settings`, or start a local one. Call it in a flow.

    Raise InputError unless every worker can reach the Prefect server, the shared directory and `shared_paths`.
    By default, the shared directory of a remote cluster is `report_parent`.
    """
    default_parent = report_parent if settings.address else None
    parent = (settings.shared_directory or default_parent or Path(tempfile.gettempdir())).absolute()
    with ExitStack() as stack:
        with translate_write_errors(parent):
            parent.mkdir(parents=True, exist_ok=True)
            directory = stack.enter_context(create_temporary_directory(parent))
        runner = stack.enter_context(_start_runner(settings))
        validate_workers(runner.client, directory, shared_paths)
        yield Cluster(runner, directory)


@contextmanager
def _start_runner(settings: Dask) -> Iterator[DaskTaskRunner]:
    if settings.address:
        with DaskTaskRunner(address=settings.address) as runner:
            try:
                runner.client  # noqa: B018  # the property connects
            except (OSError, ValueError):
                raise InputError(
                    f"No Dask scheduler answers at {settings.address!r}. Start it, or correct the address."
                ) from None
            yield runner
        return
    logging.getLogger("distributed").setLevel(logging.WARNING)
    # Even with no dashboard, Dask opens web servers, and by default on every interface.
    loopback = {"host": HOST, "dashboard_address": f"{HOST}:0", "scheduler_kwargs": {"dashboard": False}}
    workers = {"n_workers": settings.workers, "threads_per_worker": 1, "processes": True}
    key = "distributed.nanny.pre-spawn-environ"
    with (
        dask.config.set(
            {
                key: dask.config.get(key) | LOCAL_WORKER_ENVIRONMENT,
                "distributed.worker.profile.enabled": False,
            }
        ),
        DaskTaskRunner(cluster_kwargs=workers | loopback) as runner,
    ):
        yield runner
