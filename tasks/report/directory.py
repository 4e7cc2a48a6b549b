"""Read, verify and atomically write a report directory."""

import hashlib
import json
import os
import re
import stat
from base64 import b64encode
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from proxygap.tasks.common.checksums import describe_file
from proxygap.tasks.common.errors import InputError, format_values, translate_write_errors
from proxygap.tasks.common.parallel import map_ordered
from proxygap.tasks.common.temporary_files import (
    TEMPORARY_PREFIX,
    copy_permissions,
    create_temporary_directory,
    set_group,
)
from proxygap.tasks.report.checks import CHECKED_TABLES
from proxygap.tasks.report.manifest import FileRecord, Manifest
from proxygap.tasks.report.migration import add_missing_columns, migrate_tables
from proxygap.tasks.report.schema import FORMAT_VERSION, get_published_schema
from proxygap.tasks.report.table_specs import TABLES

MANIFEST_FILE = "manifest.json"
# File managers' metadata, spreadsheet programs' lock files, and proxygap's temporary files.
IGNORED_FILE_PATTERN = (
    rf"\.DS_Store$|Thumbs\.db$|desktop\.ini$|\._|~\$|\.~lock\.|{re.escape(TEMPORARY_PREFIX)}"
)


@dataclass(frozen=True, kw_only=True)
class Report:
    """A run's tables, by name, and its manifest. `directory` is None unless it was written or read."""

    tables: Mapping[str, pa.Table]
    manifest: Manifest
    directory: Path | None = None

    def replace_manifest_fields(self, **fields: Any) -> Self:
        return replace(self, manifest=self.manifest.replace_fields(**fields))


def read_manifest(directory: Path) -> Manifest:
    """Raises `InputError` if `directory` has no valid manifest. The seal is not checked."""
    try:
        manifest = Manifest.model_validate(_read_manifest_json(directory))
        manifest.split_by_attribute()  # validates each attribute's overrides
    except ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        raise InputError(
            f"{directory / MANIFEST_FILE} is malformed at {key!r}: {problem['msg']}. Restore it from a copy."
        ) from None
    return manifest


def _read_manifest_json(directory: Path) -> dict[str, Any]:
    """The stored JSON, validated only as far as needed to identify a report and list its files."""
    try:
        document = json.loads((directory / MANIFEST_FILE).read_bytes())
        has_output_names = all(isinstance(entry["name"], str) for entry in document["outputs"])
        is_report = document["product"] == "proxygap" and has_output_names
        is_newer_format = document["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, LookupError, TypeError):
        is_report = False
    if not is_report:
        raise InputError(
            f"{directory} is not a proxygap report: it has no valid {MANIFEST_FILE}. Choose another directory."
        )
    if is_newer_format:
        raise InputError(f"{directory} was written by a later proxygap. Upgrade to open it.")
    return document


def validate_output_directory(output_directory: Path, *, overwrite: bool) -> None:
    """Raise `InputError` unless a report can be written to `output_directory` without losing other files."""
    with translate_write_errors(output_directory):
        if output_directory.exists() and not output_directory.is_dir():
            raise InputError(f"{output_directory} is a file. Name a directory with --out.")
        if output_directory.exists() and (present_names := _list_file_names(output_directory)):
            if not overwrite:
                raise InputError(
                    f"{output_directory} already exists. Choose another directory, or add --overwrite to replace "
                    "a report."
                )
            output_names = {entry["name"] for entry in _read_manifest_json(output_directory)["outputs"]}
            if unlisted_names := sorted(present_names - output_names - {MANIFEST_FILE}):
                raise InputError(
                    f"{output_directory} holds files that are not part of its report "
                    f"({format_values(unlisted_names, 5)}), and replacing it would lose them. Move them, or "
                    "choose another directory."
                )
        with create_temporary_directory(_choose_staging_parent(output_directory.resolve())):
            pass  # fails without write permission


@contextmanager
def write_directory_atomically(output_directory: Path, *, overwrite: bool) -> Iterator[Path]:
    """Yield an empty staging directory, which replaces `output_directory` unless the block raises."""
    target = output_directory.resolve()
    with translate_write_errors(output_directory):
        target.parent.mkdir(parents=True, exist_ok=True)
        with create_temporary_directory(_choose_staging_parent(target)) as temporary_directory:
            staging = temporary_directory / "staging"
            staging.mkdir()
            yield staging
            for path in staging.iterdir():  # the data must be durable before the rename
                with path.open("r+b") as file:
                    os.fsync(file.fileno())
            if not target.exists():
                staging.rename(target)
                return
            validate_output_directory(output_directory, overwrite=overwrite)
            _copy_file_permissions(target, staging)
            if _must_update_in_place(target) or not set_group(staging, target.stat().st_gid):
                _move_files(staging, target)
            else:
                _swap_directories(staging, target, temporary_directory / "backup")


def _must_update_in_place(directory: Path) -> bool:
    """True of the working directory, which a shell would be left in, and of a mount point, which cannot be renamed."""
    return directory.exists() and (directory.samefile(os.curdir) or os.path.ismount(directory))


def _choose_staging_parent(target: Path) -> Path:
    return (
        target
        if _must_update_in_place(target)
        else next(parent for parent in target.parents if parent.exists())
    )


def _copy_file_permissions(target: Path, staging: Path) -> None:
    """Each file in `staging` gets the mode and group of its counterpart in `target`, or else of the manifest.

    If `target` is a setgid directory, every file gets the directory's group, as if created there.
    """
    target_stat = target.stat()
    group_id = target_stat.st_gid if target_stat.st_mode & stat.S_ISGID else None
    for path in staging.iterdir():
        source = next(filter(Path.exists, [target / path.name, target / MANIFEST_FILE]), path)
        copy_permissions(source, path, group_id)


def _swap_directories(staging: Path, target: Path, backup: Path) -> None:
    copy_permissions(target, staging)
    target.rename(backup)
    try:
        staging.rename(target)
    except BaseException:
        backup.rename(target)
        raise


def _move_files(staging: Path, target: Path) -> None:
    for name in _list_file_names(target) - _list_file_names(staging):
        (target / name).unlink()
    for name in sorted(_list_file_names(staging), key=MANIFEST_FILE.__eq__):  # the manifest last
        (staging / name).replace(target / name)


def _list_file_names(directory: Path) -> set[str]:
    return {path.name for path in directory.iterdir() if not re.match(IGNORED_FILE_PATTERN, path.name)}


def write_tables(tables: Mapping[str, pa.Table], directory: Path) -> None:
    """Write each table to `directory` as NAME.parquet."""

    def write_table(name: str) -> None:
        table = tables[name].unify_dictionaries()
        # Floats seldom repeat, so dictionary-encoding them only costs time.
        dictionary_columns = [
            field.name for field in table.schema if field.type != pa.float64() or field.name == "threshold"
        ]
        options = {"use_dictionary": dictionary_columns, "write_statistics": False, "store_schema": False}
        with (
            (directory / f"{name}.parquet").open("wb") as file,
            pq.ParquetWriter(file, table.schema, **options) as writer,
        ):
            writer.write_table(table)
            # Replaces the in-memory schema, so that readers get strings and not categoricals.
            writer.add_key_value_metadata(
                {"ARROW:schema": b64encode(get_published_schema(table.schema).serialize())}
            )

    list(map_ordered(write_table, sorted(tables, key=lambda name: -tables[name].nbytes)))


def write_manifest(manifest: Manifest, directory: Path) -> Manifest:
    """Write and return `manifest` with the checksum of every other file in `directory`, and its seal."""
    outputs = [FileRecord(**entry) for entry in map_ordered(describe_file, sorted(directory.iterdir()))]
    manifest = manifest.model_copy(update={"outputs": outputs})
    document = manifest.to_dict()
    document["seal"] = _compute_seal(document)
    (directory / MANIFEST_FILE).write_bytes(json.dumps(document, indent=2).encode() + b"\n")
    return manifest.model_copy(update={"seal": document["seal"]})


def _compute_seal(document: Mapping[str, Any]) -> str:
    contents = {key: value for key, value in document.items() if key != "seal"}
    return hashlib.sha256(json.dumps(contents, sort_keys=True).encode()).hexdigest()


def verify_checksums(directory: Path) -> list[str]:
    """A message for each file that differs from the manifest, including the manifest if its seal is wrong."""
    document = _read_manifest_json(directory)
    problems = (
        [] if document.get("seal") == _compute_seal(document) else [f"{MANIFEST_FILE} has been changed"]
    )
    listed_files = {entry["name"]: entry for entry in document["outputs"]}
    present_names = _list_file_names(directory) - {MANIFEST_FILE}
    for name in sorted(present_names | listed_files.keys()):
        if name not in present_names:
            problems.append(f"{name} is missing")
        elif name not in listed_files:
            problems.append(f"{name} is not part of the report")
        elif not (directory / name).is_file() or describe_file(directory / name) != listed_files[name]:
            problems.append(f"{name} has been changed")
    return problems


def read_report(directory: Path, table_names: Collection[str] = TABLES) -> Report:
    """Read those of `table_names` that the report has. An earlier version's report is migrated in memory."""
    manifest = read_manifest(directory)
    if manifest.is_earlier_format:
        stored_tables = _read_tables(directory, manifest, dict.fromkeys([*table_names, *CHECKED_TABLES]))
        migrated_tables = migrate_tables(stored_tables, manifest)
        tables = {name: migrated_tables[name] for name in table_names if name in migrated_tables}
    else:
        tables = _read_tables(directory, manifest, table_names)
        if manifest.has_earlier_methods:
            tables = {name: add_missing_columns(name, table, manifest) for name, table in tables.items()}
    return Report(tables=tables, manifest=manifest, directory=directory)


def _read_tables(directory: Path, manifest: Manifest, table_names: Collection[str]) -> dict[str, pa.Table]:
    tables = {}
    listed_names = {file.name for file in manifest.outputs}
    for name in table_names:
        if f"{name}.parquet" in listed_names:
            try:
                tables[name] = pq.ParquetFile(directory / f"{name}.parquet").read()
            except MemoryError:  # Arrow's is an ArrowException too
                raise
            except (OSError, pa.ArrowException):
                raise InputError(
                    f"{directory} has a missing or damaged {name}.parquet. Restore it from a copy."
                ) from None
    return tables
