"""`proxygap demo`: a study of a simulated lender in a simulated market."""

import shutil
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa

from proxygap.flows.pipeline import run_study
from proxygap.tasks.common.checksums import compute_sha256
from proxygap.tasks.common.errors import InputError, translate_write_errors
from proxygap.tasks.common.temporary_files import create_temporary_directory, write_file_atomically
from proxygap.tasks.formats.export import write_rows
from proxygap.tasks.report.directory import MANIFEST_FILE, Report, read_manifest, validate_output_directory
from proxygap.tasks.report.schema import build_table
from proxygap.tasks.simulation.applicants import Scenario, map_chunks
from proxygap.tasks.simulation.files import build_market_export
from proxygap.tasks.simulation.metropolitan_market import SUBJECT_INDEX, SUBJECT_LEI, MetropolitanMarket
from proxygap.tasks.simulation.true_gaps import compute_true_gaps
from proxygap.tasks.study import make_study

SCENARIO = Scenario(rows=100_000, seed=1, reported_share=0.6)
SETTINGS = {
    "institution": "Simulated Mortgage Lender",
    "preparer": "proxygap demo",
    "lender": SUBJECT_LEI,
    "controls": ["credit_score", "debt_to_income_ratio", "loan_to_value_ratio", "income"],
    "thresholds": [0.8],
    "outcomes": ["rate_spread", "loan_type"],
    "fields": {"loan_type": {"adverse": ["FHA"]}},
}


@dataclass(frozen=True, kw_only=True)
class Demo:
    report: Report
    loan_file: Path
    branch_file: Path


def run_demo(output_directory: Path) -> Demo:
    """Simulate the inputs, beside `output_directory`, and report on them. Only an earlier demo's files are replaced."""
    # `.` and `..` have no name for the input files to extend.
    prefix = output_directory.resolve() if output_directory.name in ("", "..") else output_directory
    loan_file, branch_file = Path(f"{prefix}-loans.csv"), Path(f"{prefix}-branches.csv")
    earlier_checksums = _list_demo_checksums(output_directory)
    study = make_study(
        **SETTINGS, branches=branch_file, out=output_directory, overwrite=bool(earlier_checksums)
    )
    validate_output_directory(output_directory, overwrite=study.overwrite)

    market = MetropolitanMarket(SCENARIO)
    chunks = list(map_chunks(SCENARIO, market.draw_applicants))
    loans = pa.concat_tables(build_market_export(chunk, SCENARIO) for chunk in chunks)
    _write_inputs({loan_file: loans, branch_file: market.draw_branches()}, earlier_checksums)
    true_gaps = build_table("true_gaps", compute_true_gaps(chunks, SUBJECT_INDEX))

    def add_true_gaps(report: Report) -> Report:
        report = replace(report, tables={**report.tables, "true_gaps": true_gaps})
        return report.replace_manifest_fields(is_simulated=True)

    report = run_study(study, [loan_file], amend=add_true_gaps)
    return Demo(report=report, loan_file=loan_file, branch_file=branch_file)


def _list_demo_checksums(directory: Path) -> set[str]:
    """The checksums of the files that the demo report in `directory` read. Empty if it holds no demo report."""
    if not (directory / MANIFEST_FILE).is_file():
        return set()
    manifest = read_manifest(directory)
    files = [*manifest.inputs, *manifest.reference_tables] if manifest.is_simulated else []
    return {file.sha256 for file in files if file.sha256}


def _write_inputs(tables: Mapping[Path, pa.Table], earlier_checksums: Collection[str]) -> None:
    """Write each table to its path, unless a path has other contents than the table or `earlier_checksums`."""
    with create_temporary_directory(Path(tempfile.gettempdir())) as directory:
        for path, table in tables.items():
            write_rows([table], directory / path.name, unquoted=True)
            replaceable_checksums = {*earlier_checksums, compute_sha256(directory / path.name)}
            with translate_write_errors(path):
                if path.exists() and not (path.is_file() and compute_sha256(path) in replaceable_checksums):
                    raise InputError(
                        f"{path} already exists, and is not the demo's own file. Move it, or choose another --out."
                    )
        for path in tables:
            with write_file_atomically(path) as temporary_path:
                shutil.copyfile(directory / path.name, temporary_path)
