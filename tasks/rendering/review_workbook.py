"""A file review worksheet as a workbook: a sheet of rules, and a printable sheet for each section."""

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.common.temporary_files import write_file_atomically
from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.domain.tokens import normalize_token
from proxygap.tasks.domain.worksheet import REVIEWER_COLUMNS, Section, Worksheet
from proxygap.tasks.formats.export import MAX_SHEET_ROWS, add_worksheet, open_workbook
from proxygap.tasks.rendering.review_wording import PURPOSE, SECTION_TEXTS, describe_section_size
from proxygap.tasks.rendering.section_sheet import HEADER_STYLE, LINE_HEIGHT

ABOUT_WIDTHS = (26, 48, 40, 34)
FONT_SIZE, HEADER_FONT_SIZE = 11, 9
KEY_COLUMNS = ("pair_id", "application_id", "applicant_group")  # titled as in the other formats
MIN_COLUMN_WIDTH, MAX_COLUMN_WIDTH = 6, 22
REVIEWER_WIDTHS = dict(zip(REVIEWER_COLUMNS, (9, 24, 12), strict=True))
NUMBER_FORMATS = {
    "predicted_denial_probability": "0.0%",
    "predicted_value": "#,##0.000",
    "standardized_residual": "+0.0;-0.0",
    "probability_cutoff": "0%",
    **{f"p_{group}": "0%" for group in GROUP_LABELS},
}
PRINTING_NOTE = "The match columns are to the right of the reviewer's columns, outside the print area."
TARGET_STYLE = {"bg_color": "#eaf0f6", "top": 1}

GetFormat = Callable[..., Any]  # returns the workbook's format with the given properties


def write_review_workbook(worksheet: Worksheet, rules: Mapping[str, str], output_path: Path) -> None:
    """Write `worksheet` to a file that only its owner can read. `rules` are from `list_rules`."""
    if len(worksheet.rows) >= MAX_SHEET_ROWS:
        raise InputError(
            f"A sheet holds only {MAX_SHEET_ROWS:,} rows. Lower --limit, or write .csv or .parquet."
        )
    with (
        write_file_atomically(output_path, is_private=True) as temporary_path,
        temporary_path.open("wb") as file,
        open_workbook(file, temporary_path.parent) as workbook,
    ):

        @cache
        def get_format(**properties: Any) -> Any:
            return workbook.add_format({"valign": "top", "text_wrap": True} | properties)

        _write_about_sheet(_add_printable_sheet(workbook, "About"), worksheet, rules, get_format)
        for section in worksheet.sections:
            sheet = _add_printable_sheet(workbook, SECTION_TEXTS[section].title)
            _write_section_sheet(sheet, _select_section_rows(worksheet, section), worksheet, get_format)


def _add_printable_sheet(workbook: Any, title: str) -> Any:
    sheet = add_worksheet(workbook, title)
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.set_margins(left=0.4, right=0.4)
    sheet.set_header("&LComparative file review: &A&RConfidential")
    sheet.set_footer("&CPage &P of &N")
    return sheet


def _write_about_sheet(
    sheet: Any, worksheet: Worksheet, rules: Mapping[str, str], get_format: GetFormat
) -> None:
    sheet.hide_gridlines(2)
    for index, width in enumerate(ABOUT_WIDTHS):
        sheet.set_column(index, index, width)
    row_index = 0

    def write_line(cells: Sequence[Any], **style: Any) -> None:
        """The last of `cells` spans the remaining columns."""
        nonlocal row_index
        last = len(cells) - 1
        widths = [*ABOUT_WIDTHS[:last], sum(ABOUT_WIDTHS[last:])]
        line_count = max(math.ceil(len(str(cell)) / width) for cell, width in zip(cells, widths, strict=True))
        sheet.set_row(row_index, max(line_count, 1) * LINE_HEIGHT + style.get("font_size", 2))
        cell_format = get_format(align="left", num_format="#,##0", **style)
        if last < len(ABOUT_WIDTHS) - 1:
            sheet.merge_range(row_index, last, row_index, len(ABOUT_WIDTHS) - 1, "", cell_format)
        for column_index, cell in enumerate(cells):
            sheet.write(row_index, column_index, cell, cell_format)
        row_index += 1

    def write_table(header: Sequence[str], lines: Sequence[Sequence[Any]]) -> None:
        if lines:
            write_line([""])
            write_line(header, **HEADER_STYLE)
            for line in lines:
                write_line(line, bottom=4)

    write_line(["Comparative file review"], bold=True, font_size=16)
    write_line([PURPOSE])
    write_table(
        ["Sheet", "Size", "Contents"],
        [
            [
                SECTION_TEXTS[section].title,
                describe_section_size(worksheet, section),
                SECTION_TEXTS[section].meaning,
            ]
            for section in worksheet.sections
        ],
    )
    write_table(["Notes"], [[note] for note in worksheet.notes])
    write_table(
        ["Factor", "Rule", "Source of the direction", "Caliper"],
        [list(vars(rule).values()) for rule in worksheet.factor_rules],
    )
    write_table(["Subject", "Rule"], [*rules.items(), ("Printing", PRINTING_NOTE)])
    write_table(
        ["Group, in the whole input", "Approvals", "Denials", "Denials that are outliers"],
        [
            list(vars(counts).values())
            for counts in worksheet.group_counts
            if counts.approvals or counts.denials
        ],
    )


def _select_section_rows(worksheet: Worksheet, section: Section) -> pa.Table:
    """The rows of `section`, without the columns that say nothing in it, and with the match columns last."""
    rows = worksheet.rows.filter(pc.field("section") == section.value).drop_columns("section")
    kept_names = {"application_id", *worksheet.input_columns, *REVIEWER_COLUMNS}
    names = [name for name in rows.column_names if name in kept_names or rows[name].null_count < len(rows)]
    unused_names = set() if "pair_id" in names else {"role"}
    if "outcome" in names:
        unused_names.add("predicted_denial_probability")
    if not worksheet.has_proxy:
        unused_names.add("group_basis")
    names = [name for name in names if name not in unused_names]
    return rows.select(sorted(names, key=worksheet.match_columns.__contains__))


def _format_cells(name: str, column: pa.ChunkedArray, worksheet: Worksheet) -> list[Any]:
    values = column.to_pylist()
    if name == "within_calipers":
        return ["yes" if value else "no" for value in values]
    if name == "decision":
        return [value.replace("_", " ") for value in values]
    if labels := worksheet.code_labels.get(name):
        return [None if value is None else _add_labels(str(value), labels) for value in values]
    return values


def _add_labels(text: str, labels: Mapping[str, str]) -> str:
    """Follow each of the semicolon-separated codes in `text` with its label, if it has one."""
    codes = [code.strip() for code in text.split(";")]
    return "; ".join(f"{code} {labels.get(normalize_token(code), '')}".strip() for code in codes)


def _choose_number_format(name: str, cells: Sequence[Any], worksheet: Worksheet) -> str:
    if name not in worksheet.input_columns:
        return NUMBER_FORMATS.get(name, "General")
    numbers = [cell for cell in cells if isinstance(cell, float)]
    return "#,##0" if all(map(float.is_integer, numbers)) and max(numbers, default=0) >= 10_000 else "General"


def _write_section_sheet(sheet: Any, rows: pa.Table, worksheet: Worksheet, get_format: GetFormat) -> None:
    names = rows.column_names
    columns = [_format_cells(name, rows[name], worksheet) for name in names]
    target_formats, comparator_formats, line_counts = [], [], [1] * len(rows)
    sheet.set_row(0, 3 * LINE_HEIGHT + 2)
    for index, (name, cells) in enumerate(zip(names, columns, strict=True)):
        number_format = _choose_number_format(name, cells, worksheet)
        title = name if name in (*KEY_COLUMNS, *worksheet.input_columns) else name.replace("_", " ")
        texts = [f"{cell:,.7g}" if isinstance(cell, float) else str(cell or "") for cell in cells]
        width: float = MIN_COLUMN_WIDTH if name in NUMBER_FORMATS else max(map(len, texts), default=0)
        if name != "application_id":  # an id is never wrapped
            width = min(width, 10 if name == "decision" else MAX_COLUMN_WIDTH)
        width = max(width, *(len(word) * HEADER_FONT_SIZE / FONT_SIZE for word in title.split()))
        for row_index, text in enumerate(texts):
            if len(text) > width and name not in NUMBER_FORMATS:
                line_counts[row_index] = max(line_counts[row_index], len(textwrap.wrap(text, int(width) + 2)))
        sheet.set_column(index, index, REVIEWER_WIDTHS.get(name, width + 2))
        style: dict[str, Any] = {"num_format": number_format, "align": "left"}
        if name in REVIEWER_COLUMNS:
            style |= {"left": 1, "right": 1, "bg_color": "#fffbea"}
        target_formats.append(get_format(**TARGET_STYLE | style))
        comparator_formats.append(get_format(**style))
        sheet.write(0, index, title, get_format(font_size=HEADER_FONT_SIZE, **HEADER_STYLE))
    roles = rows["role"].to_pylist() if "role" in names else ["target"] * len(rows)
    for row_index, (role, *cells) in enumerate(zip(roles, *columns, strict=True), 1):
        sheet.set_row(
            row_index, line_counts[row_index - 1] * LINE_HEIGHT
        )  # LibreOffice does not fit the height
        formats = target_formats if role == "target" else comparator_formats
        for index, cell in enumerate(cells):
            sheet.write(row_index, index, cell, formats[index])
    sheet.freeze_panes(1, names.index("application_id") + 1)
    sheet.repeat_rows(0)
    sheet.print_area(0, 0, len(rows), names.index(REVIEWER_COLUMNS[-1]))
