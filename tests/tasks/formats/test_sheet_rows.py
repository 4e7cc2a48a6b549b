"""Rows that are inserted into a workbook's template, as two independent readers see them."""

import io
import math
import zipfile

import fastexcel
import openpyxl
import pyarrow as pa
import pytest

from proxygap.tasks.formats import sheet_rows
from proxygap.tasks.formats.export import WORKBOOK_CREATION_DATE, add_worksheet, open_workbook


def write_table(table, directory):
    """The bytes of a workbook of `table`, in which the null cells of odd rows are bold."""
    template, file = io.BytesIO(), io.BytesIO()
    with open_workbook(template, directory) as workbook:
        add_worksheet(workbook, "first").write(0, 0, "unchanged")
        sheet, percent_format = add_worksheet(workbook, "rows"), workbook.add_format({"num_format": "0.0%"})
        sheet.set_column(0, 0, 10, percent_format)
        sheet.write_row(0, 0, table.column_names)
        rows = sheet_rows.SheetRows(
            sheet=sheet,
            table=table,
            column_formats=[percent_format] + [None] * (table.num_columns - 1),
            null_format=workbook.add_format({"bold": True}),
            null_format_mask=pa.chunked_array([[index % 2 == 1 for index in range(len(table))]]),
        )
        rows.write_placeholder()
    sheet_rows.copy_workbook_with_rows(template, file, [rows])
    return file.getvalue()


def test_values_formats_and_dimensions_are_kept_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(sheet_rows, "BATCH_CELL_COUNT", 8)
    table = pa.table(
        {
            "rate": [0.1 + 0.2, None, -1e-300, 1e22, None],
            "count": [1, 2**40, None, None, -3],
            "flag": [True, False, None, True, False],
            "label": pa.array(["a", None, "01", "a", "b"]).dictionary_encode(),
        }
    )
    content = write_table(table, tmp_path)
    assert content == write_table(table, tmp_path)
    workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True)
    assert workbook.properties.created == WORKBOOK_CREATION_DATE
    sheet = workbook["rows"]
    assert list(sheet.values)[1:] == [tuple(row.values()) for row in table.to_pylist()]
    assert sheet.calculate_dimension() == "A1:D6" and workbook["first"]["A1"].value == "unchanged"
    assert sheet["A2"].number_format == "0.0%" and sheet["A3"].font.bold and sheet["A6"].font is None


def test_text_stays_text(tmp_path):
    texts = ["=1+1", "{=2}", " a & b ", "</t></is></c>", "a\x01\r\nb", "_x0041_", "_x0041\x01", "Cañón 😀"]
    content = write_table(pa.table({"text": [*texts, "😀" * 20_000]}), tmp_path)
    *actual, truncated = fastexcel.read_excel(content).load_sheet("rows").to_arrow()["text"].to_pylist()
    assert actual == texts and truncated == "😀" * 16_383
    assert {cell.data_type for cell in openpyxl.load_workbook(io.BytesIO(content))["rows"]["A"]} == {"s"}


def test_a_number_that_is_not_finite_is_an_error_cell(tmp_path):
    content = write_table(pa.table({"ratio": [math.inf, None, math.nan, 2.0]}), tmp_path)
    cells = openpyxl.load_workbook(io.BytesIO(content))["rows"]["A"]
    assert [cell.value for cell in cells[1:]] == ["#NUM!", None, "#NUM!", 2]


@pytest.mark.parametrize(("zip64_limit", "expected_version"), [(100_000, 20), (10_000, 45)])
def test_only_a_sheet_over_the_limit_uses_zip64(tmp_path, monkeypatch, zip64_limit, expected_version):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_limit)
    archive = zipfile.ZipFile(io.BytesIO(write_table(pa.table({"count": range(1000)}), tmp_path)))
    assert archive.getinfo("xl/worksheets/sheet2.xml").extract_version == expected_version
    assert archive.testzip() is None
