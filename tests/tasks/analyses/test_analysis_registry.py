"""An analysis that is registered, and named nowhere else, reaches every output."""

import subprocess
import sys
from unittest.mock import patch

import pandas as pd
import pytest
from support import get_estimate_row, make_loans

import proxygap
from proxygap.tasks.analyses import registry
from proxygap.tasks.analyses.declaration import Analysis
from proxygap.tasks.outcomes.definitions import Outcome
from proxygap.tasks.report.columns import COLUMNS, NUMBER, TEXT, Column
from proxygap.tasks.report.data_dictionary import render_dictionary_markdown
from proxygap.tasks.report.directory import read_report
from proxygap.tasks.report.schema import build_table
from proxygap.tasks.report.sections import Interval, IntervalChart, Presentation, Section, TextTable
from proxygap.tasks.report.table_specs import TABLES, TableSpec
from proxygap.tasks.stats.summaries import Moments


def define_denial(options, specs, all_rows):
    yield Outcome(
        name="denial", kind="example", meaning="Denied", compute_values=lambda batch: 1 - batch.approved
    )


def build_maximum_table(context):
    def summarize_columns(batch):
        return {
            spec.name: Moments.from_values(batch.get_column(spec), batch.weight)
            for spec in context.column_specs
        }

    rows = [
        {"input_name": name, "maximum": moments.maximum}
        for name, moments in context.all_rows.sum(summarize_columns).items()
    ]
    return {"maxima": build_table("maxima", rows)}


def tabulate_maxima(report):
    rows = [[row["input_name"], f"{row['maximum']:g}"] for row in report.tables["maxima"].to_pylist()]
    yield TextTable(header=["Input", "Largest value"], rows=rows)


def build_maximum_section(report):
    intervals = [
        Interval(label=row["input_name"], point=row["maximum"]) for row in report.tables["maxima"].to_pylist()
    ]
    chart = IntervalChart(
        title="Maxima", description="Chart of maxima", axis_label="value", intervals=intervals
    )
    yield Section(key="maxima", title="Input maxima", charts=[chart], tables=list(tabulate_maxima(report)))


EXAMPLE_ANALYSIS = Analysis(
    purposes=("model_input",),
    define_outcomes=define_denial,
    tables={"maxima": TableSpec(row="a model input", columns=("attribute", "input_name", "maximum"))},
    columns={
        "input_name": Column(type=TEXT, meaning="The input's name."),
        "maximum": Column(type=NUMBER, meaning="The input's largest value."),
    },
    study_steps=(build_maximum_table,),
    presentation=Presentation(result_sections=(build_maximum_section,), summary_tables=(tabulate_maxima,)),
)


@pytest.fixture
def example_analysis():
    with patch.dict(TABLES), patch.dict(COLUMNS):
        registry.register_analysis(EXAMPLE_ANALYSIS)
        yield
        registry.ANALYSES.remove(EXAMPLE_ANALYSIS)


def test_a_registered_analysis_reaches_every_output(example_analysis, tmp_path):
    loans = make_loans(600).drop(columns="census_tract")
    loans = loans.assign(tenure=loans.index % 7, fee=loans.index % 3)
    report = proxygap.run(loans, model_inputs="tenure", outcomes="fee", excel=True, out=tmp_path / "report")

    expected_rows = [{"attribute": "race", "input_name": "tenure", "maximum": 6}]
    assert report.maxima.to_dict("records") == expected_rows
    assert read_report(report.directory).tables["maxima"].to_pylist() == expected_rows
    approval, denial = (
        get_estimate_row(report.disparities, "reported", outcome=name) for name in ("approval", "denial")
    )
    assert denial["gap"] == pytest.approx(-approval["gap"])

    sheets = pd.read_excel(report.directory / "report.xlsx", ["maxima", "data dictionary"], engine="openpyxl")
    assert sheets["maxima"].to_dict("records") == expected_rows
    assert "The input's largest value." in set(sheets["data dictionary"]["meaning"])
    assert "`maxima.parquet`" in render_dictionary_markdown()
    page = (report.directory / "report.html").read_text()
    assert page.index('id="maxima"') < page.index("Chart of maxima") < page.index('id="accounting"')
    assert "Largest value" in page and "Largest value" in repr(report)


def test_a_table_cannot_be_declared_twice(example_analysis):
    with pytest.raises(ValueError, match="already declared: input_name, maxima, maximum"):
        registry.register_analysis(EXAMPLE_ANALYSIS)


def test_importing_the_analyses_does_not_load_jinja2_or_scipy():
    code = "import sys, proxygap.flows.summary; assert not {'jinja2', 'scipy'} & sys.modules.keys()"
    subprocess.run([sys.executable, "-c", code], check=True)
