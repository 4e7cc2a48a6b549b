"""Rules on the segments of `--by`."""

from proxygap.tasks.common import limits
from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.validation.rule import Rule, Stage


def check_segment_count(
    *, by: str, segment_count: int, row_count: float, max_share: float, min_segment_count: int
) -> Parameters | None:
    """There are `min_segment_count` segments or more, and over `max_share` as many as rows, so their labels could
    identify applicants."""
    if segment_count < min_segment_count or segment_count <= max_share * row_count:
        return None
    return {"by": by, "segment_count": segment_count, "row_count": row_count}


IDENTIFYING_SEGMENTS = Rule(
    code="identifying_segments",
    stage=Stage.outcomes,
    severity=Severity.error,
    thresholds={"max_share": 0.5, "min_segment_count": 3},
    check=check_segment_count,
    message="--by {by} is nearly unique per row ({segment_count:,} values in {row_count:,.0f} rows), so the "
    "report would list applicants. Choose a column such as branch or product.",
)


def check_segment_limit(*, by: str, segment_count: int, max_count: int) -> Parameters | None:
    """There are over `max_count` segments."""
    return {"by": by, "segment_count": segment_count} if segment_count > max_count else None


TOO_MANY_SEGMENTS = Rule(
    code="too_many_segments",
    stage=Stage.outcomes,
    severity=Severity.error,
    thresholds={"max_count": limits.MAX_SEGMENTS},
    check=check_segment_limit,
    message="--by {by} gives {segment_count:,} segments, and the limit is {max_count:,}.",
)
