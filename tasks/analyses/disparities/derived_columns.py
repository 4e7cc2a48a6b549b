"""Columns of the disparities table that need more than one estimate: other segments', or the raw outcome's."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.analyses.declaration import AnalysisContext
from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.outcomes.preparation import OutcomeDescription
from proxygap.tasks.report.schema import convert_to_nullable
from proxygap.tasks.stats.multiple_testing import compute_q_values

FALSE_DISCOVERY_RATE = 0.05


def finalize_disparities(
    context: AnalysisContext, gaps_by_outcome: Mapping[str, pa.Table]
) -> Iterator[pa.Table]:
    """Each outcome's rows with `standardized_gap`, `q_value`, `flagged`, `excess_denials` and `share_explained`."""
    families: dict[tuple[str, bool, bool], list[str]] = {}  # a column's categories are tested together
    for prepared in context.outcomes:
        description, spec = prepared.description, prepared.outcome and prepared.outcome.spec
        column = spec.column if spec and spec.purpose == "category" else None
        key = (column or description.outcome, bool(description.adjusts), bool(column))
        families.setdefault(key, []).append(description.outcome)
    q_values: dict[str, Floats] = {}
    for (*_, is_categorical), names in families.items():
        tables = [gaps_by_outcome[name] for name in names]
        q_values.update(
            zip(names, _compute_family_q_values(tables, includes_overall=is_categorical), strict=True)
        )
    for prepared in context.outcomes:
        description = prepared.description
        raw_gaps = gaps_by_outcome[description.adjusts] if description.adjusts else None
        yield _add_derived_columns(
            gaps_by_outcome[description.outcome], description, raw_gaps, q_values[description.outcome]
        )


def _add_derived_columns(
    gaps: pa.Table, description: OutcomeDescription, raw_gaps: pa.Table | None, q_values: Floats
) -> pa.Table:
    """`gaps` is one outcome's rows, with the segment `all` first. `raw_gaps` is the same rows, unadjusted."""
    gap = gaps["gap"].to_numpy()
    columns: dict[str, Any] = {"standardized_gap": gap / description.deviation, "q_value": q_values}
    if description.kind == "approval":
        columns["excess_denials"] = gap * gaps["applications"].to_numpy()
    if raw_gaps is not None:
        has_raw_gap = (raw_gaps["gap_low"].to_numpy() > 0) | (raw_gaps["gap_high"].to_numpy() < 0)
        columns["share_explained"] = 1 - gap / np.where(has_raw_gap, raw_gaps["gap"].to_numpy(), np.nan)
    arrays = {name: convert_to_nullable(values) for name, values in columns.items()}
    arrays["flagged"] = pa.array(q_values < FALSE_DISCOVERY_RATE, mask=np.isnan(q_values))
    for name, array in arrays.items():
        gaps = gaps.set_column(gaps.schema.get_field_index(name), gaps.field(name), array)
    return gaps


def _compute_family_q_values(tables: Sequence[pa.Table], *, includes_overall: bool) -> Floats:
    """Shape (tables, rows). A family of tests is one estimator's segments and groups, in all of `tables`.

    The segment `all` is a second family if `includes_overall`, and otherwise has NaN.
    """
    rows_per_segment = pc.sum(pc.equal(tables[0]["segment"], "all")).as_py()
    group_count = len(pc.unique(tables[0]["applicant_group"][:rows_per_segment]))
    estimate_count = rows_per_segment // group_count
    p_values = np.array([gaps["p_value"].to_numpy() for gaps in tables])
    p_values = p_values.reshape(len(tables), -1, estimate_count, group_count)
    q_values = np.full_like(p_values, np.nan)
    for index in range(estimate_count):
        q_values[:, 1:, index] = compute_q_values(p_values[:, 1:, index])
        if includes_overall:
            q_values[:, 0, index] = compute_q_values(p_values[:, 0, index])
    return q_values.reshape(len(tables), -1)
