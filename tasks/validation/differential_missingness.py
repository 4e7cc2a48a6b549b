"""Rules on records that are more complete for one value of a yes/no outcome than for the other.

They are evaluated on every segment, where they set the estimates' `note_code`. The overall result is the warning.
`totals` and each count of missing values have the shape (outcome value, segment).
"""

import numpy as np

from proxygap.tasks.common.arrays import Flags, Floats
from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.stats.normal import compute_two_proportion_z
from proxygap.tasks.validation.rule import Rule, Stage

# A national run tests thousands of lenders, so the z threshold is high.
SIGNIFICANCE_THRESHOLDS = {"z_threshold": 4, "min_missing_count": 10}


def _compute_coverage(
    totals: Floats, missing: Floats, z_threshold: float, min_missing_count: float
) -> Floats:
    """The lower and the higher share of complete rows. Both are 0 unless they differ significantly."""
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = 1 - missing / totals
    is_significant = compute_two_proportion_z(counts=missing, totals=totals) > z_threshold
    return np.where(is_significant & (missing.max(axis=0) >= min_missing_count), np.sort(shares, axis=0), 0)


def _list_segments(is_failing: Flags) -> Parameters | None:
    return {"segment_indices": np.flatnonzero(is_failing)} if is_failing.any() else None


def check_area_difference(
    *, totals: Floats, without_area: Floats, max_difference: float, **significance: float
) -> Parameters | None:
    """The shares of a yes and of a no that have a tract or ZIP code differ by over `max_difference`."""
    lower, higher = _compute_coverage(totals, without_area, **significance)
    return _list_segments(higher - lower > max_difference)


def check_area_ratio(
    *,
    totals: Floats,
    without_area: Floats,
    without_tract: Floats,
    max_difference: float,
    max_ratio: float,
    **significance: float,
) -> Parameters | None:
    """The shares of a yes and of a no that have a tract, or a tract or ZIP code, differ by over both
    `max_difference` and a factor of `max_ratio`."""
    coverages = [
        _compute_coverage(totals, missing, **significance) for missing in (without_area, without_tract)
    ]
    lower, higher = np.stack(coverages, axis=1)
    return _list_segments(((higher - lower > max_difference) & (higher > max_ratio * lower)).any(axis=0))


def check_name_ratio(
    *, totals: Floats, missing: Floats, max_ratio: float, **significance: float
) -> Parameters | None:
    """The shares of a yes and of a no that have a name differ by a factor of over `max_ratio`."""
    lower, higher = _compute_coverage(totals, missing, **significance)
    return _list_segments(higher > max_ratio * lower)


def check_reporting_ratio(
    *, totals: Floats, missing: Floats, max_ratio: float, **significance: float
) -> Parameters | None:
    """The shares of a yes and of a no that report a group differ by a factor of over `max_ratio`."""
    return check_name_ratio(totals=totals, missing=missing, max_ratio=max_ratio, **significance)


UNEVEN_PLACES = Rule(
    code="uneven_places",
    stage=Stage.outcomes,
    severity=Severity.warning,
    thresholds={"max_difference": 0.05, **SIGNIFICANCE_THRESHOLDS},
    check=check_area_difference,
    message="one outcome more often lacks a tract or proxy, so the rows that have one are reweighted. "
    "The standard estimators and the tracts' rates do not allow for that.",
)
ONE_SIDED_PLACES = Rule(
    code="one_sided_places",
    stage=Stage.outcomes,
    severity=Severity.warning,
    thresholds={"max_difference": 0.25, "max_ratio": 5, **SIGNIFICANCE_THRESHOLDS},
    check=check_area_ratio,
    message="few rows of one outcome have a tract or proxy. No estimate from the proxy can be trusted. Fill in the "
    "other rows or, if they all have ZIP codes, use those with --column census_tract=",
)
ONE_SIDED_NAMES = Rule(
    code="one_sided_names",
    stage=Stage.outcomes,
    severity=Severity.warning,
    thresholds={
        "max_ratio": 1.5,
        **SIGNIFICANCE_THRESHOLDS,
    },  # above it, the range of `calibrated` misses a real gap
    check=check_name_ratio,
    message="one outcome far more often lacks a name, so geography alone is used. The standard estimators still "
    "use the names, and understate a gap.",
)
ONE_SIDED_REPORTS = Rule(
    code="one_sided_reports",
    stage=Stage.outcomes,
    severity=Severity.warning,
    thresholds={
        "max_ratio": 3,
        **SIGNIFICANCE_THRESHOLDS,
    },  # above it, the range of `combined` misses a real gap
    check=check_reporting_ratio,
    message="the group is reported far more often for one outcome than for the other. So the reported gap "
    "misleads, and any headline rests on the proxy alone.",
)
