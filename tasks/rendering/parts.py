"""The sections of a report after its executive summary, in the order in which they are read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from proxygap.tasks.rendering.market_sections import list_market_sections
from proxygap.tasks.rendering.method_sections import (
    build_accounting_section,
    build_method_section,
    build_warning_section,
)
from proxygap.tasks.rendering.trend_section import build_trend_section
from proxygap.tasks.report.amounts import Row
from proxygap.tasks.report.attributes import split_attribute_results
from proxygap.tasks.report.codes import Area
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import list_headline_outcomes
from proxygap.tasks.report.sections import Presentation, Section, SectionBuilder

SEGMENT_PART, ESTIMATOR_PART, APPENDIX_PART = "Segments and periods", "Estimators", "Appendices"

Parts = Mapping[str, Sequence[Section]]  # by title, in order


def build_parts(
    report: Report, presentations: Sequence[Presentation], map_section: Section | None = None
) -> Parts:
    """The sections after the executive summary: each area's, then segments, the estimators and the appendices."""
    attribute_reports = split_attribute_results(report)

    def build_sections(builders: Iterable[SectionBuilder]) -> list[Section]:
        builders = list(builders)
        return label_sections(
            {
                part.manifest.attribute: [section for build in builders for section in build(part)]
                for part in attribute_reports
            }
        )

    results = build_sections(
        [*(build for part in presentations for build in part.result_sections), _build_report_trend]
    )
    market_sections, maps = list_market_sections(report), [map_section] if map_section else []
    results += [*market_sections[:1], *(section for section in maps if section.area), *market_sections[1:]]
    method_tables = [
        table for part in presentations for build in part.method_tables for table in build(report)
    ]
    parts = {
        **{str(area): [section for section in results if section.area is area] for area in Area},
        SEGMENT_PART: [section for section in results if section.area is None],
        ESTIMATOR_PART: build_sections(build for part in presentations for build in part.estimator_sections),
        APPENDIX_PART: [
            *build_warning_section(report),
            *build_sections(build for part in presentations for build in part.diagnostic_sections),
            *(section for section in maps if not section.area),
            build_accounting_section(report),
            build_method_section(report, method_tables),
        ],
    }
    return {title: sections for title, sections in parts.items() if sections}


def get_rows(report: Report, table_name: str) -> list[Row]:
    return report.tables[table_name].to_pylist() if table_name in report.tables else []


def _build_report_trend(report: Report) -> Iterator[Section]:
    return build_trend_section(get_rows(report, "history"), list_headline_outcomes(report))


def label_sections(sections_by_attribute: Mapping[str, Iterable[Section]]) -> list[Section]:
    """The sections in one list. If there are several attributes, each key and title names its attribute."""
    return [
        replace(section, key=f"{section.key}-{attribute}", title=f"{section.title}, by {attribute}")
        if len(sections_by_attribute) > 1
        else section
        for attribute, sections in sections_by_attribute.items()
        for section in sections
    ]
