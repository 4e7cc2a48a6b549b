"""How well the proxy identifies the groups that applicants reported."""

from proxygap.tasks.analyses.declaration import Analysis
from proxygap.tasks.analyses.proxy_quality.schema import COLUMNS, TABLES
from proxygap.tasks.analyses.proxy_quality.section import build_quality_section
from proxygap.tasks.analyses.proxy_quality.tables import build_quality_tables
from proxygap.tasks.report.sections import Presentation

ANALYSIS = Analysis(
    tables=TABLES,
    columns=COLUMNS,
    outcome_steps=(build_quality_tables,),
    presentation=Presentation(diagnostic_sections=(build_quality_section,)),
)
