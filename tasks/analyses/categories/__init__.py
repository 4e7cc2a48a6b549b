"""Categorical outcomes, for steering and denial reasons: each group's share of each category."""

from proxygap.tasks.analyses.categories.outcomes import build_category_table, define_category_outcomes
from proxygap.tasks.analyses.categories.section import (
    build_category_sections,
    list_category_items,
    summarize_categories,
)
from proxygap.tasks.analyses.declaration import Analysis
from proxygap.tasks.report.columns import TEXT, Column
from proxygap.tasks.report.sections import Presentation
from proxygap.tasks.report.table_specs import TableSpec

ANALYSIS = Analysis(
    purposes=("category",),
    define_outcomes=define_category_outcomes,
    tables={
        "categories": TableSpec(
            "a category of a categorical outcome",
            ("attribute", "outcome", "outcome_column", "category", "category_label"),
        )
    },
    columns={
        "outcome_column": Column(TEXT, "The categorical column, as the study names it."),
        "category": Column(TEXT, "A code or text of that column."),
        "category_label": Column(TEXT, "The publisher's label of `category`. Null if it has none."),
    },
    study_steps=(build_category_table,),
    presentation=Presentation(
        summary_items=(list_category_items,),
        result_sections=(build_category_sections,),
        summary_tables=(summarize_categories,),
    ),
)
