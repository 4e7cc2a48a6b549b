"""The model audit: fairness criteria of a model's decisions and scores, each defined as an outcome."""

from proxygap.tasks.analyses.declaration import Analysis
from proxygap.tasks.analyses.model_audit.outcomes import list_audit_outcomes
from proxygap.tasks.analyses.model_audit.section import build_audit_section
from proxygap.tasks.report.sections import Presentation

ANALYSIS = Analysis(
    purposes=("model_decision", "model_score", "performance"),
    define_outcomes=list_audit_outcomes,
    presentation=Presentation(result_sections=(build_audit_section,)),
)
