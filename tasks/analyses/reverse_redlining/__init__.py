"""Reverse redlining: the denial rate and the price in each tract class, against the lender's other tracts.

flows/reverse_redlining.py runs the disparity study once for each class, so this analysis has no steps.
"""

from proxygap.tasks.analyses.declaration import Analysis
from proxygap.tasks.report.columns import NUMBER, Column
from proxygap.tasks.report.table_specs import TableSpec

ANALYSIS = Analysis(
    tables={
        "reverse_redlining": TableSpec(
            "an outcome in a tract class, which is the group, against the other tracts, which are the reference",
            (
                "tract_class",
                "outcome",
                "status",
                "reason",
                "gap",
                "gap_low",
                "gap_high",
                "p_value",
                "unit",
                "tolerance",
                "adverse_direction",
                "applications",
                "reference_applications",
                "rate",
                "reference_rate",
                "denials",
                "reference_denials",
                "denial_odds_ratio",
                "denial_odds_ratio_low",
                "denial_odds_ratio_high",
                "kind",
                "adjusts",
                "controls",
                "is_binary",
                "deviation",
                "note_code",
                "note",
            ),
        )
    },
    columns={"reference_rate": Column(NUMBER, "`rate` in the other tracts. Both are null if adjusted.")},
)
