"""Thread pools with ordered results and bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Thread
from typing import Any, Generic, TypeVar, cast

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each worker holds a block of the file, so more than this would cost memory and gain little.
WORKERS = min(os.cpu_count() or 1, 8)


def map_ordered(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int = WORKERS
) -> Iterator[Result]:
    """Like `Executor.map`, but with a bounded queue: before Python 3.14, that consumes all `items` at once."""
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers + workers // 2:  # a backlog keeps every worker busy
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def prefetch_items(items: Iterator[Item]) -> Iterator[Item]:
    """Yield `items`, none of which is None, while another thread computes the next one."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(next, items, None)
        while (item := future.result()) is not None:
            future = pool.submit(next, items, None)
            yield item


def run_jobs(jobs: Iterable[Callable[[], Result]]) -> Iterator[Result]:
    """Call each job on the thread pool, and yield the results in order."""
    return map_ordered(lambda job: job(), jobs)


@contextmanager
def run_in_background(function: Callable[[], object]) -> Iterator[None]:
    """Call `function` on another thread, and join it when the block ends."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(function)
        yield
        future.result()


def start_daemon_call(function: Callable[[], Result]) -> Future[Result]:
    """Call `function` on a daemon thread. Unlike an executor's thread, it does not delay a failed run's exit."""
    future: Future[Result] = Future()

    def resolve_future() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    Thread(target=resolve_future, daemon=True).start()
    return future


class cached_property(Generic[Result]):
    """As `functools.cached_property`, which before Python 3.12 makes all instances share one lock."""

    def __init__(self, compute: Callable[[Any], Result]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> Result:
        if (
            instance is None
        ):  # cloudpickle reads the class's attribute, for a closure that the property defines
            return cast(Result, self)
        return vars(instance).setdefault(self._compute.__name__, self._compute(instance))
