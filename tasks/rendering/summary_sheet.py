"""The workbook's first sheet: the executive summary, as on the page."""

from typing import Any

from proxygap.tasks.rendering.section_sheet import HEADER_STYLE, NOTE_STYLE, STATUS_STYLES, Cell, SheetWriter
from proxygap.tasks.rendering.summary import ExecutiveSummary
from proxygap.tasks.rendering.wording import CAVEAT, COMMAND_DIRECTORY
from proxygap.tasks.report.summary_items import MatrixCell

LABEL_WIDTHS, GROUP_WIDTH, MIN_GROUPS_WIDTH = (21, 26), 19, 60  # in characters
BORDER_STYLE = {"border": 1, "border_color": "#c5ccd4"}


def write_summary_sheet(workbook: Any, sheet: Any, summary: ExecutiveSummary) -> None:
    """It has every key finding, and the first warning of every kind that could change one."""
    group_count = len(summary.group_labels)
    widths = [*LABEL_WIDTHS, *[max(GROUP_WIDTH, MIN_GROUPS_WIDTH // group_count)] * group_count]
    writer, text_span = SheetWriter(workbook, sheet, widths), len(widths) - 1
    writer.write_heading(f"Fair-lending screen{' of simulated loans' if summary.is_simulated else ''}", 18)
    for name, value in summary.scope.items():
        writer.write_row([(name, 1, NOTE_STYLE), (value, text_span, {})])
    writer.write_heading(summary.headline)
    writer.write_row(
        [(name, 1, HEADER_STYLE) for name in ("Area", "Measure", *summary.group_labels.values())]
    )
    for area, rows in summary.matrix.items():
        for row in rows:
            cells = [_convert_cell(row.cells.get(group), 1) for group in summary.group_labels]
            if row.spanning_cell:
                cells = [_convert_cell(row.spanning_cell, group_count)]
            writer.write_row(
                [(str(area), 1, BORDER_STYLE | {"bold": True}), (row.label, 1, BORDER_STYLE), *cells]
            )
    writer.write_paragraph(" ".join(summary.matrix_notes), **NOTE_STYLE)
    writer.write_heading("Key findings")
    for number, finding in enumerate(summary.findings, 1):
        label = f"{number}. {finding.area}: {finding.status_text}"
        statement = f"{finding.statement} {finding.detail}".rstrip()
        writer.write_row(
            [(label, 1, STATUS_STYLES[finding.status] | {"top": 1}), (statement, text_span, {"top": 1})]
        )
        next_step = f"{finding.next_step}\n{finding.command}".rstrip()
        writer.write_row([("Next step", 1, {"bold": True}), (next_step, text_span, {})])
    if any(finding.command for finding in summary.findings):
        writer.write_paragraph(COMMAND_DIRECTORY, **NOTE_STYLE)
    if summary.warnings:
        writer.write_heading("Data problems that could change a finding")
    for warning in summary.warnings:
        writer.write_paragraph(warning)
    writer.write_row([])
    writer.write_paragraph(" ".join(CAVEAT), **NOTE_STYLE)


def _convert_cell(cell: MatrixCell | None, span: int) -> Cell:
    if cell is None:
        return "", span, BORDER_STYLE
    text = ("\n" if span == 1 else ": ").join(filter(None, [cell.status_text, cell.figure]))
    return text, span, BORDER_STYLE | STATUS_STYLES[cell.status]
