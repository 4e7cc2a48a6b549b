"""The comparison of a champion score with its challengers, at equal overall approval rates."""

from proxygap.tasks.analyses.declaration import Analysis
from proxygap.tasks.analyses.model_comparison.schema import COLUMNS, TABLES
from proxygap.tasks.analyses.model_comparison.section import build_comparison_section
from proxygap.tasks.analyses.model_comparison.sentences import list_conclusion_sentences
from proxygap.tasks.analyses.model_comparison.summary import list_challenger_items
from proxygap.tasks.analyses.model_comparison.tables import compare_models
from proxygap.tasks.report.sections import Presentation

ANALYSIS = Analysis(
    purposes=("model_score", "challenger_score", "model_decision", "performance"),
    tables=TABLES,
    columns=COLUMNS,
    study_steps=(compare_models,),
    presentation=Presentation(
        summary_items=(list_challenger_items,),
        result_sections=(build_comparison_section,),
        summary_sentences=(list_conclusion_sentences,),
    ),
)
