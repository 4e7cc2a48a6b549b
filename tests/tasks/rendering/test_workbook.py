import hashlib
import shutil
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest
from support import get_estimate_row, make_loans

import proxygap


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    loans = make_loans(3000).replace({"branch": {"Main": "=1+1", "North": "{=2+2}"}})
    return proxygap.run(
        loans,
        by="branch",
        institution="{=3+3}",
        preparer="=4+4",
        excel=True,
        csv=True,
        page=False,
        out=tmp_path_factory.mktemp("report"),
    )


def test_libreoffice_reads_the_same_numbers_and_text_as_the_tables_hold(report, tmp_path):
    if not shutil.which("soffice"):
        pytest.skip("LibreOffice is not on PATH")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = ["--headless", "--convert-to", "xlsx", "--outdir", tmp_path, report.directory / "report.xlsx"]
    subprocess.run(["soffice", profile, *convert], check=True, capture_output=True)
    sheets = pd.read_excel(tmp_path / "report.xlsx", sheet_name=None, engine="openpyxl")
    assert sheets.keys() == {"summary", "results", "method", *report.tables, "data dictionary"}
    for name, table in report.tables.items():
        figures = table.select_dtypes("number")
        np.testing.assert_allclose(
            sheets[name][figures.columns].astype(float), figures, rtol=1e-12, atol=1e-18
        )
    assert set(sheets["rates"]["branch"].dropna()) == {"=1+1", "{=2+2}", "Cañón"}


def test_sheets_have_frozen_headers_formats_and_no_formulas(report):
    workbook = openpyxl.load_workbook(report.directory / "report.xlsx")
    assert all(sheet.freeze_panes for sheet in workbook.worksheets[3:])
    assert not any(cell.data_type == "f" for sheet in workbook for row in sheet.iter_rows() for cell in row)
    assert (workbook.active.title, workbook.active.sheet_properties.pageSetUpPr.fitToPage) == (
        "summary",
        True,
    )


def test_the_workbook_opens_on_the_summary_and_then_the_examiners_table(report):
    workbook = openpyxl.load_workbook(report.directory / "report.xlsx")
    rows = {row[0]: row[1:] for row in workbook["summary"].values}
    finding = get_estimate_row(report.findings, "reported")
    assert (rows["Institution"][0], rows["Prepared by"][0], rows["Area"][1]) == ("{=3+3}", "=4+4", "Black")
    assert rows["Underwriting"][1].startswith(f"adverse\n+{100 * finding['gap']:.1f} pp")
    assert f"{100 * finding['gap']:.1f} percentage points less often" in rows["1. Underwriting: adverse"][0]
    black = next(row for row in workbook["results"].values if row[0] == "Black")
    assert black[1:4] == pytest.approx(finding[["applications", "approvals", "denials"]].tolist())


def test_the_leading_models_coefficients_have_a_sheet(tmp_path):
    loans = make_loans(3000).assign(grade=lambda rows: rows.index % 4)
    report = proxygap.run(loans, controls="grade", excel=True, page=False, out=tmp_path / "report")
    sheet = pd.read_excel(report.directory / "report.xlsx", "leading models", engine="openpyxl")
    expected = report.regression.query("estimator == 'reported'")
    assert "group=black" in set(sheet["term"])
    np.testing.assert_allclose(sheet["coefficient"], expected["coefficient"], rtol=1e-12)


def test_csv_holds_the_tables_and_escapes_formulas(report):
    rates = pd.read_csv(report.directory / "rates.csv")
    np.testing.assert_allclose(rates["rate"], report.rates["rate"], rtol=1e-14)
    assert "'=1+1" in set(rates["branch"])


def test_the_summary_states_scope_and_provenance(loans_csv, tmp_path):
    report = proxygap.run(loans_csv, where={"branch": ["Main", "North"]}, excel=True, out=tmp_path / "report")
    workbook = openpyxl.load_workbook(report.directory / "report.xlsx")
    assert ("Only rows where", "branch is Main or North") in {row[:2] for row in workbook["summary"].values}
    rows = workbook["method"].values
    digest = hashlib.sha256(loans_csv.read_bytes()).hexdigest()
    assert {("Input", "loans.csv", digest), ("race", "race", None)} <= {row[:3] for row in rows}
    assert "branch is Main or North" in (report.directory / "report.html").read_text()
