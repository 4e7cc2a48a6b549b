"""`prefect server start`, tied to its parent: it stops when its standard input closes, even after SIGKILL."""

import gc
import os
import runpy
import signal
import sys
from threading import Thread


def terminate_on_stdin_close() -> None:
    os.read(0, 1)
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    gc.set_threshold(100_000)  # the imports and migrations make many objects and little garbage
    Thread(target=terminate_on_stdin_close, daemon=True).start()
    sys.argv[1:1] = ["server", "start"]
    runpy.run_module("prefect", run_name="__main__")
