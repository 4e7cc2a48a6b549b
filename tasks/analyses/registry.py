"""Every analysis. Importing this module declares their tables; running it prints the data dictionary."""

from proxygap.tasks.analyses import (
    categories,
    disparities,
    model_audit,
    model_comparison,
    peer_gaps,
    proxy_quality,
    proxy_variables,
    redlining,
    reverse_redlining,
    tracts,
    watch_list,
)
from proxygap.tasks.analyses.declaration import Analysis
from proxygap.tasks.report.data_dictionary import render_dictionary_markdown
from proxygap.tasks.report.sections import Presentation
from proxygap.tasks.report.table_specs import register_tables

ANALYSES: list[Analysis] = []  # in the order of their outcomes, tables and sections


def register_analysis(analysis: Analysis) -> None:
    register_tables(analysis.tables, analysis.columns)
    ANALYSES.append(analysis)


def list_presentations() -> list[Presentation]:
    return [analysis.presentation for analysis in ANALYSES]


register_analysis(disparities.ANALYSIS)
register_analysis(categories.ANALYSIS)
register_analysis(watch_list.ANALYSIS)
register_analysis(proxy_quality.ANALYSIS)
register_analysis(model_audit.ANALYSIS)
register_analysis(model_comparison.ANALYSIS)
register_analysis(proxy_variables.ANALYSIS)
register_analysis(redlining.ANALYSIS)
register_analysis(reverse_redlining.ANALYSIS)
register_analysis(peer_gaps.ANALYSIS)
register_analysis(tracts.ANALYSIS)

if __name__ == "__main__":
    print(render_dictionary_markdown(), end="")
