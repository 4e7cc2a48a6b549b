"""The proxy-variable screen on the page and in the terminal summary."""

from collections.abc import Iterator

from proxygap.tasks.report.amounts import Row
from proxygap.tasks.report.codes import Area, FindingStatus
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.labels import format_column_name, join_words
from proxygap.tasks.report.section_figures import format_count, format_p_value, format_percent
from proxygap.tasks.report.sections import Interval, IntervalChart, Section, TextTable
from proxygap.tasks.report.summary_items import MatrixCell, MatrixRow


def build_proxy_variable_section(report: Report) -> Iterator[Section]:
    rows = _list_model_inputs(report)
    if not rows:
        return
    chart = IntervalChart(
        title="Strength; flagged inputs are blue",
        description="The strength of each input as a proxy variable",
        axis_label="geometric mean of the two shares, %",
        intervals=[
            Interval(
                label=row["model_input"],
                point=100 * row["strength"],
                low=0,
                high=100 * row["strength"],
                is_highlighted=row["flagged"],
            )
            for row in rows
        ],
    )
    table = TextTable(
        header=["Input", "Values", "Reveals group", "Moves decision", "p-value", ""],
        rows=[
            [
                f"{row['rank']}. {row['model_input']}",
                format_count(row["levels"]),
                format_percent(row["reveals_group"]),
                format_percent(row["moves_decision"]),
                format_p_value(row["p_value"]),
                _format_flags(row),
            ]
            for row in rows
        ],
    )
    yield Section(
        key="proxy-variables",
        area=Area.models,
        title="Inputs that may be proxy variables for the group",
        paragraphs=[
            "An input is flagged when it both reveals the group and moves the decision. Each figure is a "
            "share of variance explained, beyond what a shuffled column with as many values explains. A "
            "legitimate credit factor can be flagged too."
        ],
        charts=[chart],
        opening_tables=[table],
        notes=[
            f"The group is by {'report' if rows[0]['group_basis'] == 'reported' else 'proxy'}.",
            *(f"{row['model_input']}: {row['note']}." for row in rows if row["note"]),
        ],
    )


def summarize_proxy_variables(report: Report) -> Iterator[TextTable]:
    if rows := _list_model_inputs(report):
        yield TextTable(
            header=["Model input", "reveals group", "moves decision", ""],
            rows=[
                [
                    row["model_input"],
                    f"{row['reveals_group']:.1%}",
                    f"{row['moves_decision']:.1%}",
                    _format_flags(row),
                ]
                for row in rows
            ],
        )


def list_proxy_variable_items(report: Report) -> Iterator[MatrixRow]:
    """A flag is not adverse, since a legitimate credit factor can be flagged too."""
    if rows := _list_model_inputs(report):
        names = [format_column_name(row["model_input"]) for row in rows if row["flagged"]]
        cell = MatrixCell(
            status=FindingStatus.inconclusive if names else FindingStatus.within_tolerance,
            status_text="flagged" if names else "not flagged",
            figure=join_words(names),
        )
        yield MatrixRow(
            area=Area.models, label=f"Proxy variables for {report.manifest.attribute}", spanning_cell=cell
        )


def _list_model_inputs(report: Report) -> list[Row]:
    return report.tables["stand_ins"].to_pylist() if "stand_ins" in report.tables else []


def _format_flags(row: Row) -> str:
    labels = {"flagged": "flagged", "behind_proxy": "behind the proxy"}
    return ", ".join(label for column, label in labels.items() if row[column])
