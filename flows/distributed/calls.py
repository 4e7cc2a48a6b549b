"""Calls on a worker. The driver stores a function with its items, and each task applies it to one of them."""

import functools
import io
import pickle
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

import cloudpickle
import numpy as np
from prefect import task
from tblib import pickling_support
from threadpoolctl import ThreadpoolController

from proxygap.flows.task_wrappers import PRIVATE_TASK_OPTIONS, redact_exceptions
from proxygap.tasks.common import parallel
from proxygap.tasks.common.logs import attach_verbose_handler
from proxygap.tasks.stats.chunk_files import ArrayPickler

CallLoader = Callable[[], tuple[Callable[[Any], Any], Sequence[Any]]]


class ClosurePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, np.dtype):
            return ArrayPickler.reducer_override(self, value)
        if not isinstance(value, type) and _has_cached_properties(value.__class__):
            # Another thread may add a cached value to the instance while it is pickled, so copy its attributes.
            constructor, arguments, state, *rest = value.__reduce_ex__(5)
            return constructor, arguments, state and state.copy(), *rest
        return super().reducer_override(value)


@functools.cache
def _has_cached_properties(value_type: type) -> bool:
    members = [member for base in value_type.__mro__ for member in vars(base).values()]
    return value_type.__module__.startswith("proxygap.") and any(
        isinstance(member, functools.cached_property | parallel.cached_property) for member in members
    )


def run_pass_call(load_call: CallLoader, index: int) -> bytes:
    """Return the pickle of (result, exception). Dask would log the text of a raised one, which may quote a row."""
    try:
        return _pickle_value((_apply_function(load_call, index), None))
    except Exception as error:
        pickling_support.install(error)  # keeps the traceback
        return _pickle_value((None, error))


@task(**PRIVATE_TASK_OPTIONS)
def run_step_call(load_call: CallLoader, index: int) -> bytes:
    """Return the pickle of the result, which Prefect does not traverse."""
    attach_verbose_handler()
    with redact_exceptions():
        return _pickle_value(_apply_function(load_call, index))


def _apply_function(load_call: CallLoader, index: int) -> Any:
    function, items = load_call()
    # The order of BLAS sums depends on the thread count. The limit stays, since other threads may be in a pass.
    _find_blas_libraries().limit(limits=1)
    return function(items[index])


@functools.cache
def _find_blas_libraries() -> ThreadpoolController:
    import_module("scipy.linalg")  # the controller finds only the libraries that are already loaded
    return ThreadpoolController().select(user_api="blas")


def _pickle_value(value: object) -> bytes:
    buffer = io.BytesIO()
    ClosurePickler(buffer, protocol=pickle.HIGHEST_PROTOCOL).dump(value)
    return buffer.getvalue()
