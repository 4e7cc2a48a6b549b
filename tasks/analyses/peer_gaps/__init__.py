"""The lender's approval and price gaps beside its peers'. They are context, and enter no estimate."""

from proxygap.tasks.analyses.declaration import Analysis
from proxygap.tasks.analyses.peer_gaps.comparison import build_peer_gap_table
from proxygap.tasks.analyses.peer_gaps.schema import COLUMNS, TABLES

ANALYSIS = Analysis(tables=TABLES, columns=COLUMNS, study_steps=(build_peer_gap_table,))
