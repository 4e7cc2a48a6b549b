"""The per-user cache of fetched files. Each file has its SHA-256 in a sidecar file."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from proxygap.tasks.common.checksums import compute_sha256
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.common.temporary_files import write_file_atomically


def get_cache_directory(*parts: object) -> Path:
    """Return the subdirectory `parts` of PROXYGAP_CACHE, or of the platform's user cache."""
    root = os.environ.get("PROXYGAP_CACHE") or user_cache_path("proxygap", appauthor=False)
    return Path(root, *map(str, parts))


def _get_checksum_path(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")


def write_checksum(path: Path) -> None:
    """Write the sidecar checksum, which marks the file as complete. No run uses a file without one."""
    with write_file_atomically(_get_checksum_path(path)) as temporary_path:
        temporary_path.write_text(f"{compute_sha256(path)}  {path.name}\n")


def is_intact(path: Path) -> bool:
    """Return whether the file exists and matches its sidecar checksum."""
    checksum_path = _get_checksum_path(path)
    if not (path.exists() and checksum_path.exists()):
        return False
    return checksum_path.read_text().split()[:1] == [compute_sha256(path)]


def list_cached_files(
    kind: str, vintage: int | str, pattern: str, *, area_flag: str = "--state"
) -> list[Path]:
    """Return the complete files of one kind and vintage. Raise InputError if one fails its checksum."""
    files = [
        path
        for path in sorted(get_cache_directory(kind, vintage).glob(pattern))
        if _get_checksum_path(path).exists()
    ]
    for path in files:
        if not is_intact(path):
            raise InputError(
                f"The fetched file {path} no longer matches its checksum. Fetch it again with: "
                f"proxygap fetch {kind} --vintage {vintage} {area_flag} {path.stem}"
            )
    return files
