"""The watch list: every segment's partially pooled gap and rank, and the overall gap's decomposition.

The disparity study collects the segments' estimates, and the pipeline calls `tables.add_watch_list` on them.
"""

from proxygap.tasks.analyses.declaration import Analysis
from proxygap.tasks.analyses.watch_list.schema import COLUMNS, TABLES
from proxygap.tasks.analyses.watch_list.section import build_watch_list_section, summarize_watch_list
from proxygap.tasks.report.sections import Presentation

ANALYSIS = Analysis(
    tables=TABLES,
    columns=COLUMNS,
    presentation=Presentation(
        result_sections=(build_watch_list_section,), summary_tables=(summarize_watch_list,)
    ),
)
