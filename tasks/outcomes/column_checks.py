"""Apply the rules on suspect values to each column. A rule is skipped where a declaration answers it."""

from collections.abc import Iterator, Sequence

import numpy as np

from proxygap.tasks.domain.column_spec import MAX_CATEGORY_CODE, ColumnSpec
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.statuses import ApplicationStatus
from proxygap.tasks.outcomes.batches import Batch
from proxygap.tasks.outcomes.definitions import select_values
from proxygap.tasks.outcomes.discretizer import count_values
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.summaries import KeyedSums
from proxygap.tasks.validation import column_values as rules
from proxygap.tasks.validation.model_results import REVERSED_CHALLENGER

CHECKED_PURPOSES = ("control", "outcome", "model_score", "challenger_score", "performance")


def validate_challenger_direction(spec: ColumnSpec, *, correlation: float, row_count: float) -> None:
    """`correlation` is the challenger's rank correlation with the champion, over `row_count` applications."""
    if "higher_is_better" not in spec.study_keys:
        REVERSED_CHALLENGER.evaluate(column=spec.name, correlation=correlation, row_count=row_count)


def check_columns(all_rows: Chunks[Batch], specs: Sequence[ColumnSpec]) -> list[Issue]:
    """Return the distinct warnings on the values of the columns in `specs`."""
    specs = [spec for spec in specs if spec.purpose in CHECKED_PURPOSES]
    column_counts = all_rows.sum(lambda batch: [_count_column(batch, spec) for spec in specs])
    issues: list[Issue] = []
    for spec, value_counts in zip(specs, column_counts, strict=True):
        issues += [issue for issue in _check_column(value_counts, spec) if issue not in issues]
    return issues


def _count_column(batch: Batch, spec: ColumnSpec) -> KeyedSums:
    """Count each amount among the originated loans, and among the other applications."""
    values = batch.get_column(spec) if spec.purpose == "control" else select_values(spec, batch)
    is_excluded = np.isnan(batch.approved) if spec.purpose == "performance" else np.False_
    values = np.where((values > MAX_CATEGORY_CODE) & ~is_excluded, values, np.nan) / spec.scale
    is_originated = batch.status == ApplicationStatus.originated
    return count_values(values, batch.weight * is_originated, batch.weight * ~is_originated)


def _check_column(value_counts: KeyedSums, spec: ColumnSpec) -> Iterator[Issue]:
    origination_index, value_index = np.nonzero(value_counts.sums)
    counts, is_originated = value_counts.sums[origination_index, value_index], origination_index == 0
    values = np.where(value_counts.keys > MAX_CATEGORY_CODE, value_counts.keys, np.nan)[value_index]
    has_value = ~np.isnan(values)

    if spec.purpose == "performance" and "rows" not in spec.study_keys:
        yield from rules.PERFORMANCE_WITHOUT_LOAN.evaluate(
            column=spec.name, values=values, counts=counts, is_originated=is_originated
        )
    if spec.purpose == "performance" or np.isin(values[has_value], (0, 1)).all():
        return
    if "missing" not in spec.study_keys:
        yield from rules.LIKELY_SENTINEL.evaluate(column=spec.name, values=values, counts=counts)
    if spec.purpose == "control" and spec.type is None:
        yield from rules.BANDED_IDENTIFIER.evaluate(column=spec.name, values=values)
    if spec.purpose != "outcome":
        return
    yield from rules.EXTREME_OUTLIERS.evaluate(column=spec.name, values=values, counts=counts)
    if not spec.layout and "rows" not in spec.study_keys:
        yield from rules.VALUES_WITHOUT_LOAN.evaluate(
            column=spec.name, unoriginated_count=counts @ (has_value & ~is_originated)
        )
    if not spec.blank_is_zero and "blank_is_zero" not in spec.study_keys:
        yield from rules.SPARSE_OUTCOME.evaluate(
            column=spec.name,
            value_count=counts @ (has_value & is_originated),
            originated_count=counts @ is_originated,
        )
