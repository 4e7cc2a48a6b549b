"""The records behind `--verbose`. They hold names, times and row counts, and never a value from the inputs."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

VERBOSE_VARIABLE = "PROXYGAP_VERBOSE"  # passes --verbose on to child processes

_package_logger = logging.getLogger("proxygap")


def log_completion(
    logger: logging.Logger, level: int, label: str, *, start_time: float, row_count: int | None
) -> None:
    """Log that `label` has finished. `start_time` is from `time.perf_counter`; `row_count` may be unknown."""
    seconds = time.perf_counter() - start_time
    if row_count is None:
        logger.log(level, "%s: %.3f s", label, seconds)
    else:
        logger.log(level, "%s: %.3f s, %d rows", label, seconds, row_count)


def is_verbose() -> bool:
    return os.environ.get(VERBOSE_VARIABLE) == "1"


def attach_verbose_handler() -> None:
    """If this process or its parent is verbose, send the package's records to stderr. Idempotent."""
    if is_verbose() and not _package_logger.handlers:
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S"))
        _package_logger.addHandler(handler)
        _package_logger.setLevel(logging.DEBUG)
        _package_logger.propagate = False  # Prefect's root handler would print each record again


@contextmanager
def enable_verbose_logging() -> Iterator[None]:
    """Make this process and its children verbose for the duration of the block."""
    level, propagate, handlers = _package_logger.level, _package_logger.propagate, _package_logger.handlers[:]
    os.environ[VERBOSE_VARIABLE] = "1"
    attach_verbose_handler()
    try:
        yield
    finally:
        del os.environ[VERBOSE_VARIABLE]
        _package_logger.setLevel(level)
        _package_logger.propagate, _package_logger.handlers = propagate, handlers
