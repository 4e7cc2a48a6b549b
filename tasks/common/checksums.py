"""SHA-256 checksums of files."""

import hashlib
from concurrent.futures import Future
from contextlib import suppress
from pathlib import Path
from typing import Any

from proxygap.tasks.common.parallel import start_daemon_call

# Each read releases and reacquires the GIL, so small reads would starve a background thread.
READ_BYTES = 8 << 20

_prefetched_checksums: dict[tuple[Path, tuple[int, int]], Future[str]] = {}  # by resolved path and file state


def compute_sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 of the file's contents."""
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(READ_BYTES):
            digest.update(block)
    return digest.hexdigest()


def prefetch_checksum(path: Path) -> None:
    """Start hashing `path`, if it is a file, for the next `describe_file`. A later step reports any error."""
    with suppress(OSError):
        if path.is_file():
            key = path.resolve(), get_file_state(path)
            _prefetched_checksums[key] = start_daemon_call(lambda: compute_sha256(path))


def describe_file(path: Path) -> dict[str, Any]:
    """Return a file's manifest entry. It omits the directory, which differs between machines."""
    prefetched = _prefetched_checksums.pop((path.resolve(), get_file_state(path)), None)
    sha256 = prefetched.result() if prefetched else compute_sha256(path)
    return {"name": path.name, "bytes": path.stat().st_size, "sha256": sha256}


def get_file_state(path: Path) -> tuple[int, int]:
    """Return the size in bytes and the modification time in nanoseconds."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns
