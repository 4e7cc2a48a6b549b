"""report.xlsx: the executive summary, the results, the method, a sheet for each table, and the data dictionary."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.common.temporary_files import create_temporary_directory
from proxygap.tasks.formats.export import MAX_SHEET_ROWS, add_worksheet, open_workbook
from proxygap.tasks.formats.sheet_rows import (
    SheetRows,
    copy_workbook_with_rows,
    is_text_type,
    measure_longest_text,
)
from proxygap.tasks.rendering.market_sections import list_market_sections
from proxygap.tasks.rendering.parts import APPENDIX_PART, build_parts
from proxygap.tasks.rendering.section_sheet import HEADER_STYLE, SheetWriter
from proxygap.tasks.rendering.summary import build_executive_summary
from proxygap.tasks.rendering.summary_sheet import write_summary_sheet
from proxygap.tasks.report.attributes import split_attribute_results
from proxygap.tasks.report.codes import Area
from proxygap.tasks.report.columns import COLUMNS
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import list_compared_outcomes
from proxygap.tasks.report.leading_model import get_leading_model
from proxygap.tasks.report.notes import SUPPRESSION_CAUSES
from proxygap.tasks.report.sections import Presentation, Section
from proxygap.tasks.report.table_specs import TABLES

FLOAT_COUNT_COLUMNS = {
    "applications",
    "applications_kept",
    "compared_applications",
    "unscored_applications",
    "known_repayments",
    "support",
    "excess_denials",
    "term_applications",
    "reference_applications",
    "reported_applications",
    "approvals",
    "denials",
    "reference_approvals",
    "reference_denials",
}
METHOD_SECTION_KEYS = ("warnings", "accounting", "method")  # the other appendices are among the tables
DICTIONARY_SHEET = "data dictionary"
MAX_COLUMN_WIDTH, MAX_DICTIONARY_WIDTH = 60, 110
RESULT_WIDTHS, METHOD_WIDTHS = (36, *[19] * 10), (50, 50, 70)  # in characters


class Styles:
    def __init__(self, workbook: Any) -> None:
        self.header = workbook.add_format(HEADER_STYLE)
        self.suppressed = workbook.add_format(
            {"font_color": "#666666", "bg_color": "#eeeeee", "valign": "top", "align": "right"}
        )
        self.count, self.figure = (
            workbook.add_format({"num_format": pattern, "valign": "top"}) for pattern in ("#,##0", "0.0000")
        )


def write_workbook(report: Report, presentations: Sequence[Presentation], path: Path) -> None:
    """A table with more rows than a sheet holds continues on numbered sheets."""
    template = io.BytesIO()
    with (
        create_temporary_directory(path.parent) as temporary_directory,
        open_workbook(template, temporary_directory, "Fair-lending screen") as workbook,
    ):
        styles = Styles(workbook)
        write_summary_sheet(
            workbook, add_worksheet(workbook, "summary"), build_executive_summary(report, presentations)
        )
        for name, widths, sections in _iterate_section_sheets(report, presentations):
            sheet = add_worksheet(workbook, name)
            sheet.set_landscape()
            writer = SheetWriter(workbook, sheet, widths)
            for section in sections:
                writer.write_section(section)
        sheet_rows = [
            rows
            for name, table in _iterate_sheet_tables(report)
            if (rows := _prepare_table_sheet(add_worksheet(workbook, name), table, styles))
        ]
    with path.open("wb") as file:
        copy_workbook_with_rows(template, file, sheet_rows)


def _iterate_section_sheets(
    report: Report, presentations: Sequence[Presentation]
) -> Iterator[tuple[str, Sequence[int], list[Section]]]:
    """The name, column widths and sections of each sheet that repeats a part of the page."""
    parts = dict(build_parts(report, presentations))
    appendices, _ = parts.pop(APPENDIX_PART), parts.pop(Area.redlining, None)
    yield "results", RESULT_WIDTHS, [section for sections in parts.values() for section in sections]
    if market_sections := list_market_sections(report, has_every_area=True):
        yield "market summary", RESULT_WIDTHS, market_sections
    yield "method", METHOD_WIDTHS, [section for section in appendices if section.key in METHOD_SECTION_KEYS]


def _iterate_sheet_tables(report: Report) -> Iterator[tuple[str, pa.Table]]:
    """The name and table of each sheet after the summaries."""
    if models := _collect_leading_models(report):
        yield "leading models", pa.concat_tables(models)
    tables = {name: report.tables[name] for name in TABLES if name in report.tables}
    for name, table in tables.items():
        for sheet_number, start in enumerate(range(0, max(len(table), 1), MAX_SHEET_ROWS - 1), 1):
            yield (
                name if sheet_number == 1 else f"{name} {sheet_number}",
                table.slice(start, MAX_SHEET_ROWS - 1),
            )
    dictionary = [
        {
            "sheet": name,
            "column": column,
            "type": str(COLUMNS[column].type),
            "meaning": COLUMNS[column].meaning.replace("`", ""),
        }
        for name in tables
        for column in TABLES[name].columns
    ]
    yield DICTIONARY_SHEET, pa.Table.from_pylist(dictionary)


def _collect_leading_models(report: Report) -> list[pa.Table]:
    return [
        terms
        for part in split_attribute_results(report)
        for outcome in list_compared_outcomes(part)
        if (terms := get_leading_model(part, outcome["outcome"]))
    ]


def _prepare_table_sheet(sheet: Any, table: pa.Table, styles: Styles) -> SheetRows | None:
    """Write the header and column formats of `table`. Return the rows to insert, or None if it has none."""
    max_width = MAX_DICTIONARY_WIDTH if sheet.name == DICTIONARY_SHEET else MAX_COLUMN_WIDTH
    column_styles = []
    for column_index, field in enumerate(table.schema):
        content_width, style = 10, None
        if is_text_type(field.type):
            content_width = measure_longest_text(table[column_index])
        elif not pa.types.is_boolean(field.type):
            is_count = pa.types.is_integer(field.type) or field.name in FLOAT_COUNT_COLUMNS
            style = styles.count if is_count else styles.figure
        width = min(max_width, max(content_width + 1, len(field.name) + 4))
        sheet.set_column(column_index, column_index, width, style)
        column_styles.append(style)
    sheet.write_row(0, 0, table.column_names, styles.header)
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(table), table.num_columns - 1)
    if not len(table):
        return None
    has_notes = "note_code" in table.column_names
    note_codes = table["note_code"] if has_notes else pa.chunked_array([pa.nulls(len(table), pa.string())])
    rows = SheetRows(
        sheet=sheet,
        table=table,
        column_formats=column_styles,
        null_format=styles.suppressed,
        null_format_mask=pc.is_in(note_codes, pa.array(list(SUPPRESSION_CAUSES), pa.string())),
    )
    rows.write_placeholder()
    return rows
