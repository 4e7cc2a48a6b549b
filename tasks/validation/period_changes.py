"""Rules that compare a scheduled report with the previous one. Their warnings are sent as alerts."""

import numpy as np

from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.stats.normal import compute_two_proportion_z
from proxygap.tasks.validation.rule import Rule, Stage

CONDITIONS = {
    "tract": "are malformed or match no tract",
    "name": "have no listed name",
    "group": "have no reported group",
}


def check_missing_share(
    *,
    field: str,
    previous: tuple[float, float],
    current: tuple[float, float],
    z_threshold: float,
    min_tract_change: float,
    min_change: float,
) -> Parameters | None:
    """The share of rows with no tract, listed name or reported group moved by over `z_threshold` standard errors,
    and by over `min_change`, or `min_tract_change` for tracts. A rise is an `unmatched` row of `alerts.parquet`."""
    counts, totals = np.transpose([previous, current])
    before, after = (counts / totals).tolist()
    is_significant = compute_two_proportion_z(counts=counts, totals=totals) > z_threshold
    if not is_significant or abs(after - before) <= (min_tract_change if field == "tract" else min_change):
        return None
    return {"field": field, "condition": CONDITIONS[field], "before": before, "after": after}


MISSING_SHARE_CHANGED = Rule(
    code="missing_share_changed",
    stage=Stage.monitoring,
    severity=Severity.warning,
    thresholds={"z_threshold": 3.5, "min_tract_change": 0.03, "min_change": 0.1},
    check=check_missing_share,
    message="The share of rows that {condition} rose from {before:.1%} to {after:.1%}.",
)
