"""Write a report's tables, renderings and manifest to its directory."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from proxygap.tasks.analyses.registry import list_presentations
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.formats.export import write_rows
from proxygap.tasks.report.directory import (
    Report,
    read_report,
    validate_output_directory,
    verify_checksums,
    write_directory_atomically,
    write_manifest,
    write_tables,
)
from proxygap.tasks.report.manifest import Manifest
from proxygap.tasks.study import Study, make_study

PAGE_FILE = "report.html"
WORKBOOK_FILE = "report.xlsx"


def write_report(report: Report, study: Study) -> Report:
    """Write the report to `study.out` atomically, and return it with its final manifest."""
    assert study.out is not None
    with write_directory_atomically(study.out, overwrite=study.overwrite) as temporary_directory:
        write_tables(report.tables, temporary_directory)
        manifest = write_manifest(_write_renderings(report, study, temporary_directory), temporary_directory)
    return Report(tables=report.tables, manifest=manifest, directory=study.out)


def _write_renderings(report: Report, study: Study, directory: Path) -> Manifest:
    """Write the page, workbook and CSV files that `study` enables. Return the manifest, with any map boundaries."""
    # The workbook's encoding and compression release the GIL, so the page is rendered meanwhile.
    with ThreadPoolExecutor(1) as pool:
        page_future = pool.submit(_write_page, report, study, directory) if study.page else None
        if study.excel:
            from proxygap.tasks.rendering.workbook import write_workbook

            write_workbook(report, list_presentations(), directory / WORKBOOK_FILE)
        if study.csv:
            for name, table in report.tables.items():
                write_rows([table], directory / f"{name}.csv")
        return page_future.result() if page_future else report.manifest


def _write_page(report: Report, study: Study, directory: Path) -> Manifest:
    """Write the page, and return the manifest with the boundary files of its maps."""
    from proxygap.tasks.rendering.maps import build_maps
    from proxygap.tasks.rendering.page import render_report_page

    maps = build_maps(report, study.boundaries)
    if report.manifest.map_boundaries and not maps.files:
        raise InputError(
            "The page's maps have exact boundaries, which would be lost. Give them with --boundaries FILE."
        )
    report = report.replace_manifest_fields(map_boundaries=maps.files)
    (directory / PAGE_FILE).write_bytes(
        render_report_page(report, list_presentations(), maps.section).encode()
    )
    return report.manifest


def rerender_report(directory: Path, *, output_directory: Path | None = None, **settings: Any) -> Report:
    """Render the report again, in place or into `output_directory`. Its other files are copied byte for byte."""
    if mismatches := verify_checksums(directory):
        raise InputError(
            f"{directory} differs from its manifest, so it is not rendered again: {'; '.join(mismatches)}."
        )
    report, study = read_report(directory), make_study(**settings)
    target_directory = output_directory or directory
    validate_output_directory(target_directory, overwrite=output_directory is None)
    with write_directory_atomically(
        target_directory, overwrite=output_directory is None
    ) as temporary_directory:
        for entry in report.manifest.outputs:
            shutil.copyfile(directory / entry.name, temporary_directory / entry.name)
        manifest = write_manifest(_write_renderings(report, study, temporary_directory), temporary_directory)
    return Report(tables=report.tables, manifest=manifest, directory=target_directory)
