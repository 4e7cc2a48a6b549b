"""report.html: one file that loads nothing from outside."""

import hashlib
from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from proxygap.tasks.rendering.charts import render_chart
from proxygap.tasks.rendering.parts import build_parts, get_rows, label_sections
from proxygap.tasks.rendering.summary import MAX_KEY_FINDINGS, MAX_WARNINGS, build_executive_summary
from proxygap.tasks.rendering.trend_section import build_trend_section
from proxygap.tasks.rendering.wording import CAVEAT, COMMAND_DIRECTORY
from proxygap.tasks.report.amounts import Row
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.labels import join_words
from proxygap.tasks.report.section_figures import StatusCell, SuppressedCell
from proxygap.tasks.report.sections import Presentation, Section

TEMPLATE_DIRECTORY = Path(__file__).parent
TEMPLATES = Environment(
    loader=FileSystemLoader(TEMPLATE_DIRECTORY),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.tests["suppressed"] = lambda cell: isinstance(cell, SuppressedCell)
TEMPLATES.tests["status"] = lambda cell: isinstance(cell, StatusCell)
TEMPLATES.globals.update(
    CAVEAT=CAVEAT,
    COMMAND_DIRECTORY=COMMAND_DIRECTORY,
    MAX_KEY_FINDINGS=MAX_KEY_FINDINGS,
    MAX_WARNINGS=MAX_WARNINGS,
    render_chart=render_chart,
)


def render_report_page(
    report: Report, presentations: Sequence[Presentation], map_section: Section | None
) -> str:
    summary = build_executive_summary(report, presentations)
    return _render_page(
        title=summary.institution or f"Findings by {join_words(list(report.manifest.settings.attributes))}",
        summary=summary,
        parts=build_parts(report, presentations, map_section),
        alerts=get_rows(report, "alerts"),
    )


def render_history_page(
    history: Sequence[Row], alerts: Sequence[Row], outcomes: Mapping[str, Sequence[Row]]
) -> str:
    """The HTML of each attribute's trend. `outcomes` holds, by attribute, those of its latest report."""
    trends = {
        attribute: build_trend_section(
            [row for row in history if row["attribute"] == attribute], attribute_outcomes
        )
        for attribute, attribute_outcomes in outcomes.items()
    }
    return _render_page(
        title="Gaps over time", summary=None, parts={"Periods": label_sections(trends)}, alerts=alerts
    )


def _render_page(**variables: Any) -> str:
    """The page's content security policy allows no script but this one, which holds no data."""
    script = (TEMPLATE_DIRECTORY / "tables.js").read_text(encoding="utf-8")
    digest = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return TEMPLATES.get_template("page.html").render(
        script=Markup(script), script_digest=digest, **variables
    )


def render_notebook_summary(report: Report, presentations: Sequence[Presentation]) -> str:
    """The executive summary as a fragment of HTML, with no script, whose styles apply to nothing outside it."""
    return TEMPLATES.get_template("notebook.html").render(
        summary=build_executive_summary(report, presentations)
    )
