"""Steps as Prefect tasks, with no applicant-level value reaching Prefect's database."""

import logging
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE

from proxygap.flows.steps import Arguments, Result, wrap_with_logging
from proxygap.tasks.common.errors import InputError, TransientInputError, UnavailableError

TRANSIENT_ERRORS = (UnavailableError, TransientInputError)
RETRY_SECONDS = [3.0, 15.0, 60.0]


class StepError(Exception):
    """An unexpected exception, with its message redacted."""


def _drop_expected_traceback(record: logging.LogRecord) -> bool:
    """A logging filter that removes the traceback of an error whose message is sufficient."""
    expected_errors = InputError | UnavailableError | StepError | KeyboardInterrupt
    if record.exc_info and isinstance(record.exc_info[1], expected_errors):
        record.exc_info = None
    return True


for logger in ("prefect.flow_runs", "prefect.task_runs", "prefect.engine"):
    logging.getLogger(logger).addFilter(_drop_expected_traceback)


@contextmanager
def redact_exceptions() -> Iterator[None]:
    """Drop exception causes and unexpected messages, which may quote a row and which Prefect would store."""
    try:
        yield
    except (InputError, UnavailableError, StepError) as error:
        raise error from None
    except MemoryError:
        raise StepError("Out of memory. Keep fewer rows with `where`, or use a larger machine.") from None
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        raise StepError(
            f"{type(error).__name__} at {Path(frame.filename).name}:{frame.lineno}. Its text is redacted, since "
            "it may quote a row. To see it, use `proxygap run` without --prefect or [dask]."
        ) from None


def _is_transient(task: Any, task_run: Any, state: Any) -> bool:
    return isinstance(state.result(raise_on_failure=False), TRANSIENT_ERRORS)


PRIVATE_TASK_OPTIONS: dict[str, Any] = {"cache_policy": NO_CACHE, "persist_result": False}
RETRY_OPTIONS: dict[str, Any] = {
    "retries": len(RETRY_SECONDS),
    "retry_delay_seconds": RETRY_SECONDS,
    "retry_condition_fn": _is_transient,
}


def wrap_as_task(function: Callable[Arguments, Result], /, **options: Any) -> Callable[Arguments, Result]:
    """Return a callable that runs `function` as a Prefect task of the same name, with the task `options`."""

    def call_as_task(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        results: list[Result] = []

        # Arguments and result pass by closure: Prefect would traverse them and could store them.
        @task(name=function.__name__.lstrip("_"), **PRIVATE_TASK_OPTIONS, **options)
        def run_function() -> None:
            with redact_exceptions():
                results.append(wrap_with_logging(function)(*arguments, **keywords))

        run_function()
        return results[-1]

    return call_as_task


def make_retrying_task(function: Callable[Arguments, Result], /) -> Callable[Arguments, Result]:
    """Wrap `function` as a task that is retried after a transient error, and never after bad input."""
    return wrap_as_task(function, **RETRY_OPTIONS)
