"""The errors that are shown to users without a traceback."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


class InputError(Exception):
    """Bad input or usage. The message names the cause and the fix, and holds no applicant-level value.

    `details` may quote the file, and a mis-mapped column may hold names. So it is kept out of the message,
    which reaches logs and Prefect's database, and is shown on the terminal only.
    """

    def __init__(self, message: str, details: str = "", *, code: str | None = None) -> None:
        super().__init__(message)
        self.details = details
        self.code = code  # of the data-quality rule that failed; None for a usage or parse error


class TransientInputError(InputError):
    """A file that could not be read because it was changing, or its disk failed. A retry may succeed."""


class NothingToCompareError(InputError):
    """The rows lack approvals or denials, which a backfill tolerates in a single period."""


class NotPublishedError(InputError):
    """The publisher has no file for the request, as for a year that it has not released yet."""


class UnavailableError(Exception):
    """A service failed repeatedly. The input is valid, and a retry may succeed."""


def format_values(values: Iterable[object], max_count: int = 20) -> str:
    """Quote the first `max_count` values. `repr` keeps control characters from reaching the terminal."""
    quoted = [repr(str(value)[:60]) for value in values]
    text = ", ".join(quoted[:max_count])
    return f"{text} and {len(quoted) - max_count:,} more" if len(quoted) > max_count else text


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Raise an OSError from the block as an InputError that names `path`."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write to {path}: {error.strerror or error}. Choose another path.") from None


@contextmanager
def translate_spill_errors() -> Iterator[None]:
    """Raise a failed system call on a temporary file as an InputError that names the temporary directory."""
    try:
        yield
    except OSError as error:
        if error.errno is None:  # Arrow raises other errors as OSError too
            raise
        raise InputError(
            f"Cannot write to the temporary directory {tempfile.gettempdir()}: {error.strerror}. "
            "Free some space, or set TMPDIR to a directory on a larger disk."
        ) from None
