"""The wrapper through which the pipeline calls each step. A Prefect flow substitutes `wrap_as_task`."""

import logging
import time
from collections.abc import Callable, Mapping
from functools import wraps
from typing import ParamSpec, Protocol, TypeVar

import pyarrow as pa

from proxygap.tasks.common.logs import log_completion
from proxygap.tasks.domain.applications import Applications, ScoredApplications
from proxygap.tasks.ingestion.partitions import Partition
from proxygap.tasks.report.directory import Report

logger = logging.getLogger(__name__)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class StepWrapper(Protocol):
    def __call__(self, function: Callable[Arguments, Result], /) -> Callable[Arguments, Result]: ...


def wrap_with_logging(function: Callable[Arguments, Result], /) -> Callable[Arguments, Result]:
    """Log the name, time and row count of each call: the rows of its result, or else of its first argument."""

    @wraps(function)
    def call_and_log(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        start_time = time.perf_counter()
        result = function(*arguments, **keywords)
        row_count = _count_rows(result)
        if row_count is None and arguments:
            row_count = _count_rows(arguments[0])
        label = f"step {function.__name__}"
        log_completion(logger, logging.INFO, label, start_time=start_time, row_count=row_count)
        return result

    return call_and_log


def _count_rows(value: object) -> int | None:
    """The input rows behind a stage's handle, or the total rows of some tables. None for any other value."""
    match value:
        case Applications() | Partition():
            return sum(source.row_count for source in value.sources)
        case ScoredApplications():
            return _count_rows(value.applications)
        case Report():
            return _count_rows(value.tables)
        case Mapping():
            return sum(len(table) for table in value.values() if isinstance(table, pa.Table))
    return None
