"""Redlining: the lender's share of loans in each tract class, against its peers' and all other lenders'."""

from proxygap.tasks.analyses.declaration import Analysis
from proxygap.tasks.analyses.redlining.schema import COLUMNS, TABLES
from proxygap.tasks.analyses.redlining.tables import build_redlining_tables

ANALYSIS = Analysis(tables=TABLES, columns=COLUMNS, study_steps=(build_redlining_tables,))
