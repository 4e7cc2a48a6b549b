"""Runtime settings for the CLI's process. The Python API does not change its caller's process."""

import atexit
import ctypes
import gc
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

M_TRIM_THRESHOLD, M_MMAP_MAX, M_ARENA_MAX = -1, -4, -8  # from glibc's malloc.h


def configure_runtime() -> None:
    """Tune the garbage collector, thread switching and allocators. Call it before NumPy or Arrow loads."""
    gc.set_threshold(500_000)  # imports make many objects and no garbage
    sys.setswitchinterval(0.0003)  # seconds that a thread waits for the GIL after a library call
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # unused BLAS threads would busy-wait on import
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "3000")  # ms for which Arrow keeps freed memory for reuse
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # plugin discovery opens every installed package
    if platform.libc_ver()[0] == "glibc":
        # Keep freed arrays for reuse. Getting their pages from the system again takes a seventh of a large run.
        for setting, value in ((M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, 1 << 30), (M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(setting, value)
        # Arrow then reuses what NumPy and DuckDB free, and reserves no address space that `ulimit -v` would count.
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


@contextmanager
def skip_interpreter_teardown() -> Iterator[None]:
    """After the libraries' exit handlers, exit without finalizing the interpreter.

    Finalization is slow, and a thread of Arrow's that frees a buffer meanwhile aborts the process (apache/arrow#34314).
    """
    exit_code = 1

    @atexit.register  # the first to be registered is the last to run
    def flush_and_exit() -> None:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError):
                stream.flush()
        os._exit(exit_code)

    try:
        yield
    except SystemExit as exit_request:  # which is how a click command always ends
        exit_code = (
            exit_request.code if isinstance(exit_request.code, int) else int(exit_request.code is not None)
        )
        raise
