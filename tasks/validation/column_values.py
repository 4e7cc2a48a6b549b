"""Rules on the values of outcomes, controls and model columns. None changes or drops a value.

`values` has NaN where a row has no amount, and `counts` has the number of applications that each row represents.
"""

import re
from collections.abc import Sequence

import numpy as np

from proxygap.tasks.common.arrays import Flags, Floats
from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.validation.rule import Rule, Stage

MAX_DISCRETE_VALUES = 25  # a control with no more distinct amounts has one level per amount
COMMON_SENTINELS = (99, 99.99, 999, 999.99, 1111, 7777, 8888, 9999, 9999.99, 99999, 999999, 9999999)
IDENTIFIER_HEADER = (
    r"(?i)(id|code|cd|key|type|number|num|nbr|no|#|branch|dealer|broker|officer|originator|underwriter|lender|"
    r"product|program|channel|region|office|store)\W*$"
)


def _compute_lower_quantile(values: Floats, counts: Floats, level: float) -> float:
    order = np.argsort(values)
    ends = np.cumsum(counts[order])
    return values[order[np.searchsorted(ends, int(level * (ends[-1] - 1)), side="right")]]


def _find_extreme_rows(values: Floats, counts: Floats, max_ratio: float) -> Flags:
    magnitudes = np.abs(values)
    is_ordinary = ~np.isin(magnitudes, COMMON_SENTINELS) & (magnitudes > 0)
    if not is_ordinary.any():
        return is_ordinary
    return magnitudes > max_ratio * _compute_lower_quantile(
        magnitudes[is_ordinary], counts[is_ordinary], 0.99
    )


def check_sentinels(
    *, column: str, values: Floats, counts: Floats, max_ratio: float, max_frequency_ratio: float
) -> Parameters | None:
    """A code such as 999 or -9999 is over `max_ratio` times the 99th percentile of the other magnitudes, or -1 is
    the only negative value or over `max_frequency_ratio` times as frequent as each other one from -2 to -0.5."""
    is_sentinel = np.isin(np.abs(values), COMMON_SENTINELS)
    if is_sentinel.any():
        is_sentinel &= _find_extreme_rows(values, counts, max_ratio)
    if minus_one_count := counts @ (values == -1):
        is_negative = (values < 0) & (values != -1) & ~is_sentinel
        is_near = is_negative & (values >= -2) & (values <= -0.5)
        near_counts = np.bincount(np.unique(values[is_near], return_inverse=True)[1], counts[is_near], 1)
        if not is_negative.any() or minus_one_count > max_frequency_ratio * (near_counts.max() + 1):
            is_sentinel |= values == -1
    if not is_sentinel.any():
        return None
    codes = ",".join(f"{code:.10g}" for code in np.unique(values[is_sentinel]))
    return {"column": column, "codes": codes, "count": counts @ is_sentinel}


LIKELY_SENTINEL = Rule(
    code="likely_sentinel",
    stage=Stage.outcomes,
    severity=Severity.warning,
    thresholds={"max_ratio": 10, "max_frequency_ratio": 3},
    check=check_sentinels,
    message="{column} is {codes} on {count:,.0f} applications, which may be a missing-value code. It is used as an "
    "amount. If it is a code, add --field {column}:missing={codes}. If not, add --field {column}:missing=",
)


def check_outliers(*, column: str, values: Floats, counts: Floats, max_ratio: float) -> Parameters | None:
    """Values over `max_ratio` times the 99th percentile make up most of an outcome's squared deviations."""
    is_extreme = _find_extreme_rows(values, counts, max_ratio) & ~np.isin(np.abs(values), COMMON_SENTINELS)
    if not is_extreme.any():
        return None
    median = _compute_lower_quantile(values, counts * ~np.isnan(values), 0.5)
    squares = counts * np.nan_to_num(values - median) ** 2
    is_dominant = squares @ is_extreme > squares @ ~is_extreme
    return {"outcome": column, "count": counts @ is_extreme} if is_dominant else None


EXTREME_OUTLIERS = Rule(
    code="extreme_outliers",
    stage=Stage.outcomes,
    severity=Severity.warning,
    thresholds={"max_ratio": 10},
    check=check_outliers,
    message="{outcome} is over {max_ratio} times its 99th percentile on {count:,.0f} applications. These values are "
    "kept, and can hide a gap. If they are errors, correct them or add --field {outcome}:missing=VALUE.",
)


def check_unoriginated_values(*, column: str, unoriginated_count: float) -> Parameters | None:
    """A numeric outcome with no declared `rows` has values on applications that were not originated."""
    return {"outcome": column, "count": unoriginated_count} if unoriginated_count else None


VALUES_WITHOUT_LOAN = Rule(
    code="values_without_loan",
    stage=Stage.outcomes,
    severity=Severity.warning,
    check=check_unoriginated_values,
    message="{outcome} includes {count:,.0f} applications that were not originated. If it is a price or a loan term, "
    "add --field {outcome}:rows=originated. If not, add --field {outcome}:rows=all.",
)


def check_outcome_coverage(
    *, column: str, value_count: float, originated_count: float, min_share: float
) -> Parameters | None:
    """Under `min_share` of the originated loans have a value of a numeric outcome, and some do."""
    is_sparse = 0 < value_count < min_share * originated_count
    return {"outcome": column, "share": value_count / originated_count} if is_sparse else None


SPARSE_OUTCOME = Rule(
    code="sparse_outcome",
    stage=Stage.outcomes,
    severity=Severity.warning,
    thresholds={"min_share": 0.75},
    check=check_outcome_coverage,
    message="Only {share:.0%} of originated loans have a value of {outcome}, and its gap leaves out the others. If a "
    "blank means low, as in HMDA's rate spread before 2018, that is not the gap in price. If a blank means none, "
    "add --field {outcome}:blank_is_zero=true. If it means unknown, set that to false.",
)


def check_unoriginated_performance(
    *, column: str, values: Floats, counts: Floats, is_originated: Flags, max_probability: float
) -> Parameters | None:
    """Every application that was not originated has the same performance, which at the originated loans' rate has a
    probability under `max_probability`."""
    loans = is_originated & ~np.isnan(values)
    others = ~is_originated & ~np.isnan(values)
    results = np.unique(values[others])
    if not loans.any() or len(results) != 1:
        return None
    probability = np.average(values[loans] == results[0], weights=counts[loans]) ** (counts @ others)
    return {"column": column, "count": counts @ others} if probability < max_probability else None


PERFORMANCE_WITHOUT_LOAN = Rule(
    code="performance_without_loan",
    stage=Stage.outcomes,
    severity=Severity.warning,
    thresholds={"max_probability": 0.001},
    check=check_unoriginated_performance,
    message="All {count:,.0f} applications that were not originated have the same {column}, and the audit counts it "
    "as their result. If it is a default value, add --field {column}:rows=originated.",
)


def check_banded_identifier(*, column: str, values: Floats, max_distinct: float) -> Parameters | None:
    """A control with no declared `type` has over `max_distinct` distinct values, all integers, and a header that
    ends in a word such as id, code, number, branch or dealer."""
    if not re.search(IDENTIFIER_HEADER, column):
        return None
    amounts = np.unique(values[~np.isnan(values)])
    return {"column": column} if len(amounts) > max_distinct and not (amounts % 1).any() else None


BANDED_IDENTIFIER = Rule(
    code="banded_identifier",
    stage=Stage.outcomes,
    severity=Severity.warning,
    thresholds={"max_distinct": MAX_DISCRETE_VALUES},
    check=check_banded_identifier,
    message="The control {column} is banded as an amount, and may hold identifiers. If it does, add "
    "--field {column}:type=category. If not, add --field {column}:type=amount.",
)


def check_units(
    *, column: str, medians: Sequence[tuple[float, str]], max_ratio: float, max_fraction_ratio: float
) -> Parameters | None:
    """A column's median in one file is over `max_ratio` times that in another, as with dollars and thousands, or
    over `max_fraction_ratio` times a median of at most 1, as with percents and fractions."""
    (low, low_source), (high, high_source) = min(medians), max(medians)
    if high / low <= (max_ratio if low > 1 else max_fraction_ratio):
        return None
    ratio = float(f"{high / low:.0e}")  # one significant digit, since the medians are from samples
    return {"column": column, "ratio": ratio, "low_source": low_source, "high_source": high_source}


MIXED_UNITS = Rule(
    code="mixed_units",
    stage=Stage.reading,
    severity=Severity.error,
    thresholds={"max_ratio": 300, "max_fraction_ratio": 30},
    check=check_units,
    message="{column!r} is about {ratio:,.0f} times as large in {high_source} as in {low_source}, so their units "
    "differ. Convert one of them. If both have the same unit, declare it with --field {column}:unit=UNIT.",
)


def check_outcome_variation(*, outcomes: Sequence[str], varying_count: int) -> Parameters | None:
    """Every outcome is constant or missing on every row."""
    return None if varying_count else {"outcomes": ", ".join(outcomes)}


CONSTANT_OUTCOMES = Rule(
    code="constant_outcomes",
    stage=Stage.outcomes,
    severity=Severity.error,
    check=check_outcome_variation,
    message="No gap can be estimated: none of the outcomes ({outcomes}) varies. Check the columns.",
)
