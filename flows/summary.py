"""The terminal summary of a report."""

from collections.abc import Sequence
from pathlib import Path

from proxygap.tasks.analyses.registry import list_presentations
from proxygap.tasks.rendering.terminal import render_terminal_summary
from proxygap.tasks.report.directory import Report
from proxygap.tasks.study import Study


def render_summary(report: Report) -> str:
    """The findings of `report` as text, with the summary tables of every registered analysis."""
    return render_terminal_summary(report, list_presentations())


def restore_file_paths(report: Report, input_paths: Sequence[Path], study: Study | None = None) -> Report:
    """`report` with paths in place of its manifest's file names, so that its commands run in this directory."""
    inputs = [
        entry.to_dict() | {"name": str(path)}
        for entry, path in zip(report.manifest.inputs, input_paths, strict=True)
    ]
    paths = study.model_dump(mode="json", include={"census", "boundaries", "addresses"}) if study else {}
    return report.replace_manifest_fields(inputs=inputs, settings=report.manifest.settings.to_dict() | paths)
