"""Private temporary directories, which are removed even after a killed run, and atomic file writes."""

import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from proxygap.tasks.common.errors import translate_write_errors

TEMPORARY_PREFIX = ".proxygap-scratch-"
WORK_SUBDIRECTORY = "work"


@contextmanager
def create_temporary_directory(parent: Path) -> Iterator[Path]:
    """Yield a new directory of mode 0700 in `parent`, and remove it on exit. Stale ones are removed first."""
    remove_stale_directories(parent)
    directory = Path(tempfile.mkdtemp(prefix=TEMPORARY_PREFIX, dir=parent))
    try:
        with _make_lock(directory):
            # Created only once the lock is held, so that no other run removes the directory as stale.
            (directory / WORK_SUBDIRECTORY).mkdir(mode=0o700)
            yield directory / WORK_SUBDIRECTORY
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def _make_lock(directory: Path) -> FileLock:
    # The operating system releases the lock when its process dies, however that happens.
    return FileLock(directory / "lock", timeout=0, thread_local=False)


def remove_stale_directories(parent: Path) -> None:
    """Remove the temporary directories in `parent` whose lock no process holds."""
    for directory in [path.parent for path in parent.glob(f"{TEMPORARY_PREFIX}*/{WORK_SUBDIRECTORY}")]:
        if not directory.is_symlink():
            with suppress(OSError), _make_lock(directory):
                shutil.rmtree(directory, ignore_errors=True)


def copy_permissions(source: Path, target: Path, group_id: int | None = None) -> None:
    """Give `target` the mode of `source`, and `group_id`, which defaults to the group of `source`."""
    source_stat = source.stat()
    mode = stat.S_IMODE(source_stat.st_mode)
    if not set_group(target, source_stat.st_gid if group_id is None else group_id):
        mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # a different group gets no more than other users
    target.chmod(mode)  # after chown, which may clear the setgid bit


def set_group(path: Path, group_id: int) -> bool:
    """Return whether `path` now has `group_id`. Only root can assign a group that it is not a member of."""
    if path.stat().st_gid != group_id:
        with suppress(OSError):
            shutil.chown(path, group=group_id)
    return path.stat().st_gid == group_id


@contextmanager
def write_file_atomically(target: Path, *, is_private: bool = False) -> Iterator[Path]:
    """Yield a temporary path, which is renamed to `target` only if the block succeeds.

    The file gets mode 0600 if `is_private`, and otherwise the permissions of the one that it replaces.
    """
    with translate_write_errors(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        with create_temporary_directory(target.parent) as directory:
            temporary_path = directory / f"draft{target.suffix}"
            yield temporary_path
            if is_private:
                temporary_path.chmod(0o600)
            elif target.exists():
                copy_permissions(target, temporary_path)
            temporary_path.replace(target)
