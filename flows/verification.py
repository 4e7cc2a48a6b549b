"""`proxygap verify`: check that a report is unmodified, and that its inputs reproduce its tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from proxygap.tasks.common.checksums import compute_sha256
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.common.paths import require_file
from proxygap.tasks.domain.options import FILE_SETTINGS, convert_to_list
from proxygap.tasks.monitoring.consecutive_flags import PERIOD_COUNT_COLUMN
from proxygap.tasks.report.directory import Report, read_manifest, read_report, verify_checksums
from proxygap.tasks.report.manifest import FileRecord, Manifest
from proxygap.tasks.report.schema import decode_dictionaries
from proxygap.tasks.study import make_study

FLOAT_TOLERANCE = 1e-9  # another processor may round the last digits differently


@dataclass(frozen=True, kw_only=True)
class VerificationResult:
    passed: bool
    lines: list[str]  # for the terminal


def verify_report(
    directory: Path, inputs: Sequence[Path], reference_files: Mapping[str, Any]
) -> VerificationResult:
    """Check the checksums in `directory` and, if `inputs` are given, rerun the study and compare the tables.

    `reference_files` holds the path for each of FILE_SETTINGS that the report was made with, and the paths for
    `market` and `addresses`.
    """
    if mismatches := verify_checksums(directory):
        lines = [f"{directory} differs from its manifest:", *(f"  {line}" for line in mismatches)]
        return VerificationResult(passed=False, lines=lines)
    manifest = read_manifest(directory)
    lines = [f"All {len(manifest.outputs)} files match the manifest. Its seal is {manifest.seal}."]
    if not inputs:
        lines.append("To run the study again too, name its loan files after the directory.")
        return VerificationResult(passed=True, lines=lines)
    for path in inputs:
        require_file(path)
    inputs_by_checksum = {compute_sha256(path): path for path in inputs}
    if problems := _check_inputs(manifest.inputs, inputs_by_checksum):
        return VerificationResult(passed=False, lines=lines + problems)
    market_files = [Path(path) for path in reference_files.get("market", ())]
    if manifest.market_inputs and not market_files:
        names = " --market ".join(entry.name for entry in manifest.market_inputs)
        raise InputError(f"The report was made with --market {names}. Give the market in the same way.")
    for path in market_files:
        require_file(path)
    markets_by_checksum = {compute_sha256(path): path for path in market_files}
    if problems := _check_inputs(manifest.market_inputs, markets_by_checksum):
        return VerificationResult(passed=False, lines=lines + problems)
    reference_files = {
        **reference_files,
        "market": [markets_by_checksum[entry.sha256] for entry in manifest.market_inputs],
    }
    if manifest.has_earlier_methods:
        lines += [
            "The inputs match the checksums in the manifest.",
            f"The report was written by proxygap {manifest.product_version}. Methods have changed since, so a "
            "rerun cannot match, and none was made. To reproduce its tables, verify it with that version.",
        ]
        return VerificationResult(passed=True, lines=lines)
    rerun = _rerun_study(manifest, inputs_by_checksum, reference_files)
    problems = _compare_reports(read_report(directory), rerun)
    lines += problems or ["The same inputs, run again, give the same tables."]
    return VerificationResult(passed=not problems, lines=lines)


def _check_inputs(entries: Sequence[FileRecord], inputs_by_checksum: Mapping[str, Path]) -> list[str]:
    """Return a line for each given file that `entries` lack, and for each entry that is not given."""
    recorded = {entry.sha256: entry.name for entry in entries}
    problems = [
        f"{path} is not one of the report's inputs, or has been changed."
        for digest, path in inputs_by_checksum.items()
        if digest not in recorded
    ]
    problems += [
        f"The input {name}, as it was, is not among the files given."
        for digest, name in recorded.items()
        if digest not in inputs_by_checksum
    ]
    return problems


def _rerun_study(
    manifest: Manifest, inputs_by_checksum: Mapping[str, Path], reference_files: Mapping[str, Any]
) -> Report:
    from proxygap.flows.pipeline import run_study

    settings = manifest.settings.to_dict() | {"market": reference_files["market"]}
    for name in (*FILE_SETTINGS, "addresses"):
        if settings.get(name):
            if name not in reference_files:
                file_names = f" --{name} ".join(convert_to_list(settings[name]))
                raise InputError(
                    f"The report was made with --{name} {file_names}. Give that file in the same way."
                )
            settings[name] = reference_files[name]
    return run_study(make_study(**settings), [inputs_by_checksum[entry.sha256] for entry in manifest.inputs])


def _compare_reports(stored: Report, rerun: Report) -> list[str]:
    """Return a line for each table that differs, followed by the likely causes."""
    problems = []
    for name, table in rerun.tables.items():
        if name in stored.tables:
            columns = _list_differing_columns(stored.tables[name], decode_dictionaries(table))
            if columns:
                problems.append(f"Run again, {name}.parquet differs in: {', '.join(columns)}.")
    if not problems:
        return []
    stored_version = stored.manifest.product_version
    if rerun.manifest.product_version != stored_version:
        problems.append(f"The report was written by proxygap {stored_version}. Verify it with that version.")
    changed_names = [
        table.name
        for table in stored.manifest.reference_tables
        if table not in rerun.manifest.reference_tables
    ]
    changed_names += [
        table.name
        for table in rerun.manifest.reference_tables
        if table.origin == "addresses"
        and table not in stored.manifest.reference_tables
        and table.name not in changed_names
    ]
    if changed_names:
        problems.append(f"These reference tables are not the same here: {', '.join(changed_names)}.")
    return problems


def _list_differing_columns(expected: pa.Table, actual: pa.Table) -> list[str]:
    def is_equal(name: str) -> bool:
        if name not in actual.column_names:
            return False
        if not pa.types.is_floating(expected[name].type):
            return expected[name].equals(actual[name])
        return np.allclose(
            expected[name].to_numpy(),
            actual[name].to_numpy(),
            FLOAT_TOLERANCE,
            FLOAT_TOLERANCE,
            equal_nan=True,
        )

    if len(expected) != len(actual):
        return ["its number of rows"]
    # A rerun has no earlier periods to count.
    return [name for name in expected.column_names if name != PERIOD_COUNT_COLUMN and not is_equal(name)]
