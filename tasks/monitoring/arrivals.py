"""Resolve the input patterns for a scheduled time, and wait until the files are completely written."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path

import psutil

from proxygap.tasks.common.errors import InputError, TransientInputError
from proxygap.tasks.common.paths import find_matching_files

STABILITY_TIMEOUT_SECONDS = 30  # in addition to `settle_seconds`
PLACEHOLDER_PATTERN = re.compile(
    r"\{(period|previous|year|month|day|quarter|previous_quarter|previous_year)(?::([^{}]*))?\}"
)


class MissingFileError(InputError):
    """An input pattern matches no file at its scheduled time."""


def format_input_pattern(pattern: str, scheduled_time: datetime) -> str:
    """Replace placeholders such as {period} and {previous:%Y%m} with dates relative to `scheduled_time`."""
    month_start, one_day = scheduled_time.replace(day=1), timedelta(days=1)
    quarter_start = month_start.replace(month=(scheduled_time.month - 1) // 3 * 3 + 1)
    dates_and_formats = {
        "period": (scheduled_time, "%Y-%m"),
        "previous": (month_start - one_day, "%Y-%m"),
        "year": (scheduled_time, "%Y"),
        "month": (scheduled_time, "%m"),
        "day": (scheduled_time, "%d"),
        "quarter": (scheduled_time, "%Y-Q%q"),
        "previous_quarter": (quarter_start - one_day, "%Y-Q%q"),
        "previous_year": (month_start.replace(month=1) - one_day, "%Y"),
    }

    def format_placeholder(match: re.Match[str]) -> str:
        date, default_format = dates_and_formats[match[1]]
        quarter = (date.month + 2) // 3
        return date.strftime((match[2] or default_format).replace("%q", str(quarter)))

    return PLACEHOLDER_PATTERN.sub(format_placeholder, pattern)


def replace_placeholders_with_wildcards(patterns: Sequence[str]) -> list[str]:
    """`patterns` with `*` for each run of placeholders, so that they match the files of every period."""
    return [re.sub(f"(?:{PLACEHOLDER_PATTERN.pattern})+", "*", pattern) for pattern in patterns]


def wait_for_stable_files(
    patterns: Sequence[str], scheduled_time: datetime, settle_seconds: float
) -> list[Path]:
    """Return the files that `patterns` match, once none has changed for `settle_seconds` or is open for writing.

    Raises `MissingFileError` if a pattern matches no file, and `TransientInputError` on timeout.
    """
    patterns = [format_input_pattern(pattern, scheduled_time) for pattern in patterns]
    deadline = time.monotonic() + settle_seconds + STABILITY_TIMEOUT_SECONDS
    previous_states = None
    while True:
        files = _find_input_files(patterns)
        # Sizes are compared too, since a copy may keep its source's mtime, and a file server's clock may be skewed.
        with suppress(FileNotFoundError):
            states = [(path, path.stat().st_size, path.stat().st_mtime) for path in files]
            if states != previous_states:
                previous_states, stable_since = states, time.monotonic()
            else:
                latest_mtime = max(mtime for *_, mtime in states)
                stable_seconds = max(time.time() - latest_mtime, time.monotonic() - stable_since)
                if stable_seconds >= settle_seconds and not _is_open_for_writing(files):
                    return files
        if time.monotonic() > deadline:
            raise TransientInputError("An input file is still being written, so it was not read.")
        time.sleep(min(1, settle_seconds / 4))


def _find_input_files(patterns: Sequence[str]) -> list[Path]:
    files: list[Path] = []
    for pattern in patterns:
        if Path(pattern).exists():
            files.append(Path(pattern))
        elif matches := find_matching_files(pattern):
            files += [path for path in matches if path not in files]
        else:
            name = Path(pattern).name
            raise MissingFileError(
                f"No file matches {name}, which was expected by now.", code=f"missing_file:{name}"
            )
    return files


def _is_open_for_writing(files: Sequence[Path]) -> bool:
    """Considers only the processes that this user may inspect. Only Linux reports a file's open mode."""
    real_paths = {os.path.realpath(path) for path in files}
    for process in psutil.process_iter() if psutil.LINUX else ():
        with suppress(psutil.Error, OSError):
            if any(file.path in real_paths and file.mode != "r" for file in process.open_files()):
                return True
    return False
