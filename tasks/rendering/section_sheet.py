"""Write text, tables and the page's sections to a worksheet that is formatted to print."""

import math
from collections.abc import Sequence
from typing import Any

from proxygap.tasks.report.codes import FindingStatus
from proxygap.tasks.report.section_figures import NumericCell, StatusCell
from proxygap.tasks.report.sections import Section, TextTable

LINE_HEIGHT = 15  # points
MAX_ROW_HEIGHT = 409  # Excel's limit
NAVY = "#17324d"
HEADER_STYLE = {"bold": True, "font_color": "white", "bg_color": NAVY, "valign": "top"}
NOTE_STYLE = {"font_color": "#5b6775"}
# Fill, weight and slant differ as well as color, for gray-scale print.
STATUS_STYLES: dict[str, dict[str, Any]] = {
    FindingStatus.adverse: {"bold": True, "font_color": "white", "bg_color": "#b33c00"},
    FindingStatus.favorable: {"bold": True, "font_color": "#0072b2", "bg_color": "#dcecf6"},
    FindingStatus.within_tolerance: {"font_color": "#00704f"},
    FindingStatus.inconclusive: {"italic": True, "font_color": "#8a6100", "bg_color": "#fff4d6"},
    FindingStatus.insufficient_data: {"italic": True, "font_color": "#666666"},
}

Cell = tuple[str, int, dict[str, Any]]  # its text, the number of columns that it spans, and its style


class SheetWriter:
    """Appends rows, each as high as its wrapped text needs. Text is always stored as text."""

    def __init__(self, workbook: Any, sheet: Any, widths: Sequence[int]) -> None:
        """`widths` are the columns', in characters."""
        self._workbook, self._sheet, self._widths, self._row_index = workbook, sheet, widths, 0
        self._formats: dict[tuple[tuple[str, Any], ...], Any] = {}
        for index, width in enumerate(widths):
            sheet.set_column(index, index, width)
        sheet.hide_gridlines(2)
        sheet.set_margins(0.5, 0.5, 0.5, 0.7)
        sheet.set_footer("&RPage &P")
        sheet.fit_to_pages(1, 0)

    def _get_format(self, style: dict[str, Any]) -> Any:
        key = tuple(style.items())
        if key not in self._formats:
            self._formats[key] = self._workbook.add_format({"valign": "top", "text_wrap": True} | style)
        return self._formats[key]

    def write_row(self, cells: Sequence[Cell]) -> None:
        column, height = 0, LINE_HEIGHT
        for text, span, style in cells:
            width, scale = (
                sum(self._widths[column : column + span]) or self._widths[-1],
                style.get("font_size", 11) / 11,
            )
            line_count = sum(math.ceil(len(line) * scale / (width - 1)) for line in text.split("\n"))
            height = max(height, LINE_HEIGHT * scale * line_count)
            if span > 1:
                self._sheet.merge_range(
                    self._row_index, column, self._row_index, column + span - 1, None, self._get_format(style)
                )
            if isinstance(text, NumericCell):
                cell_format = self._get_format(style | {"num_format": text.number_format})
                self._sheet.write_number(self._row_index, column, text.value, cell_format)
            else:
                self._sheet.write_string(self._row_index, column, text, self._get_format(style))
            column += span
        self._sheet.set_row(self._row_index, min(height + 2, MAX_ROW_HEIGHT))
        self._row_index += 1

    def write_paragraph(self, text: str, **style: Any) -> None:
        self.write_row([(text, len(self._widths), style)])

    def write_heading(self, text: str, font_size: int = 13) -> None:
        if self._row_index:
            self.write_row([])
        self.write_paragraph(text, bold=True, font_size=font_size, font_color=NAVY)

    def write_table(self, table: TextTable) -> None:
        self.write_row([])
        if table.caption:
            self.write_paragraph(table.caption, bold=True)
        alignments = [
            {"align": "left" if index < table.label_column_count else "right"}
            for index in range(len(table.header))
        ]
        self.write_row(
            [(name, 1, style | HEADER_STYLE) for name, style in zip(table.header, alignments, strict=True)]
        )
        for cells in table.rows:
            self.write_row(
                [
                    (cell, 1, style | (STATUS_STYLES[cell.status] if isinstance(cell, StatusCell) else {}))
                    for cell, style in zip(cells, alignments, strict=True)
                ]
            )

    def write_section(self, section: Section) -> None:
        """Charts are omitted."""
        self.write_heading(section.title)
        for paragraph in section.paragraphs:
            self.write_paragraph(paragraph)
        for table in (*section.opening_tables, *section.tables):
            if table.rows:
                self.write_table(table)
        if section.notes:
            self.write_paragraph(" ".join(section.notes), **NOTE_STYLE)
