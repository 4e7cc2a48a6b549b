"""The screen for model inputs that are proxy variables for the group."""

from proxygap.tasks.analyses.declaration import Analysis
from proxygap.tasks.analyses.proxy_variables.schema import COLUMNS, TABLES
from proxygap.tasks.analyses.proxy_variables.screening import screen_proxy_variables
from proxygap.tasks.analyses.proxy_variables.section import (
    build_proxy_variable_section,
    list_proxy_variable_items,
    summarize_proxy_variables,
)
from proxygap.tasks.report.sections import Presentation

ANALYSIS = Analysis(
    purposes=("model_input", "model_decision", "model_score"),
    tables=TABLES,
    columns=COLUMNS,
    study_steps=(screen_proxy_variables,),
    presentation=Presentation(
        summary_items=(list_proxy_variable_items,),
        result_sections=(build_proxy_variable_section,),
        summary_tables=(summarize_proxy_variables,),
    ),
)
