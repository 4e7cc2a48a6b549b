"""Paths and patterns as users type them."""

import glob
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from proxygap.tasks.common.errors import InputError

EXTENSION_PATTERN = r"(?i)(?<=.)(\.(csv|tsv|txt|dat|psv|xls[xmb]?|parquet|gz|zip))+$"

# Excel's lock files, and partial copies.
INCOMPLETE_FILE_PATTERN = re.compile(r"^~\$|\.(part|partial|filepart|tmp|crdownload)$")


def expand_user_path(path: str | os.PathLike[str]) -> Path:
    """Expand `~` to the home directory. No shell does so in a study file, in Python or after `--out=`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own method fails on ~loans.csv)


def find_matching_files(pattern: str) -> list[Path]:
    """Return the sorted files that match a glob, except for lock files and partial copies."""
    paths = map(Path, sorted(glob.glob(pattern, recursive=True)))  # noqa: PTH207 (Path.glob takes no full path)
    return [path for path in paths if path.is_file() and not INCOMPLETE_FILE_PATTERN.search(path.name)]


def make_short_names(files: Sequence[Path]) -> list[str]:
    """Return each file's stem, prefixed by as many parent directories as make the names unique."""
    stems = [re.sub(EXTENSION_PATTERN, "", file.name) for file in files]
    paths = [(*file.absolute().parent.parts[1:], stem) for file, stem in zip(files, stems, strict=True)]
    depth = 1
    while len({path[-depth:] for path in paths}) < len(set(paths)):
        depth += 1
    return ["-".join(path[-depth:]).lstrip(".") for path in paths]


def require_file(path: Path) -> None:
    """Raise InputError unless `path` is a regular file."""
    if not path.is_file():
        problem = "is not a regular file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Check the path.")


def validate_overwrite(path: Path, *, overwrite: bool) -> None:
    """Raise InputError if `path` is a directory, or exists and may not be overwritten."""
    if path.is_dir() or (path.exists() and not overwrite):
        raise InputError(f"{path} already exists. Choose another name, or add --overwrite to replace a file.")


def validate_not_input(output_path: Path, inputs: Iterable[object], *, content: str) -> None:
    """Raise InputError if `output_path` is a file among `inputs`. `content` names what would be written."""
    paths = [path for path in inputs if isinstance(path, Path) and path.exists()]
    if output_path.exists() and any(map(output_path.samefile, paths)):
        raise InputError(f"{output_path} is the input. Write the {content} to another file.")
