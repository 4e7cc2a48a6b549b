"""The worksheet's columns: the selected applications' ids, groups, factors and denial reasons."""

from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa

from proxygap.tasks.analyses.file_review.applications import ReviewApplications
from proxygap.tasks.analyses.file_review.factors import Factor
from proxygap.tasks.analyses.file_review.predictions import RowModel, predict_denials
from proxygap.tasks.analyses.file_review.selection import Entry
from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.domain.column_spec import (
    ID_TEXT_COLUMN,
    REASON_COLUMN_PREFIX,
    ROW_NUMBER_COLUMN,
    SHOWN_COLUMN_PREFIX,
)
from proxygap.tasks.domain.groups import UNREPORTED
from proxygap.tasks.domain.options import ReviewOptions
from proxygap.tasks.domain.roles import get_column_key
from proxygap.tasks.domain.statuses import ApplicationStatus
from proxygap.tasks.domain.tokens import normalize_token
from proxygap.tasks.domain.worksheet import REVIEWER_COLUMNS
from proxygap.tasks.outcomes.external_sort import Columns

ENTRY_TYPES = {"section": pa.string(), "rank": pa.int32(), "pair_id": pa.int32(), "role": pa.string()}
PRICE_TYPES = {
    "outcome": pa.string(),
    **dict.fromkeys(("outcome_value", "predicted_value", "standardized_residual"), pa.float64()),
}


def build_rows(
    entries: Sequence[Entry],
    table: pa.Table,
    applications: ReviewApplications,
    factors: Sequence[Factor],
    *,
    model: RowModel | None,
    groups: Sequence[str],
    match_names: Sequence[str],
    options: ReviewOptions,
) -> tuple[pa.Table, list[str]]:
    """Return a row for each of `entries`, and the names of the columns that come from the input.

    `table` has the application of each entry, from `ReviewApplications.take_rows`.
    """
    group = table["applicant_group"].to_pylist()
    columns = {name: table[name].to_numpy() for name in applications.value_columns}
    denial_probabilities = predict_denials(model, columns, table["status"].to_numpy())

    def collect_fields(types: Mapping[str, pa.DataType]) -> dict[str, pa.Array]:
        return {name: pa.array([getattr(entry, name) for entry in entries], types[name]) for name in types}

    leading = collect_fields(ENTRY_TYPES) | {"application_id": _build_ids(table)}
    if len(applications.sources) > 1:
        leading["source"] = _make_text(
            [applications.sources[index].name for index in table["source"].to_pylist()]
        )
    leading |= {
        "applicant_group": _make_text([None if index == UNREPORTED else groups[index] for index in group]),
        "group_basis": _make_text(
            [
                None if index == UNREPORTED else "proxy" if reported == UNREPORTED else "reported"
                for index, reported in zip(group, table["reported"].to_pylist(), strict=True)
            ]
        ),
        "decision": _make_text([ApplicationStatus(status).name for status in table["status"].to_pylist()]),
        "predicted_denial_probability": pa.array(denial_probabilities, from_pandas=True),
        **collect_fields({"within_calipers": pa.bool_()}),
        **(collect_fields(PRICE_TYPES) if any(entry.outcome for entry in entries) else {}),
    }
    trailing = {
        "missing_factors": _list_missing_factors(factors, columns, len(table)),
        "denial_reasons": _join_denial_reasons(table),
        **{
            name: pa.array(table[name].to_numpy(), from_pandas=True)
            for name in applications.probability_columns
        },
    }
    if applications.probability_columns:
        trailing["probability_cutoff"] = pa.array(np.full(len(table), options.cutoff))
    trailing |= dict.fromkeys(REVIEWER_COLUMNS, pa.nulls(len(table), pa.string()))

    inputs = {factor.spec.name: _format_factor(factor, columns[factor.spec.column]) for factor in factors}
    factor_keys = set(map(get_column_key, inputs))
    for index, name in enumerate(match_names):
        if get_column_key(name) not in factor_keys:
            segments = table["segment"].to_pylist()
            inputs[name] = _make_text([applications.match_labels[segment][index] for segment in segments])
    for index, name in enumerate(options.show):
        inputs.setdefault(name, _make_text(table[f"{SHOWN_COLUMN_PREFIX}{index}"].to_pylist()))
    inputs = {f"{name} (input)" if name in leading | trailing else name: inputs[name] for name in inputs}
    return pa.table(leading | inputs | trailing), list(inputs)


def _make_text(values: Sequence[str | None]) -> pa.Array:
    return pa.array([value or None for value in values], pa.string())


def _build_ids(table: pa.Table) -> pa.Array:
    """The ids as in the input, or the row numbers if it has none. Among ids, a row number is marked as one."""
    numbers = table[ROW_NUMBER_COLUMN].to_pylist()
    if ID_TEXT_COLUMN not in table.column_names:
        return _make_text(list(map(str, numbers)))
    ids = table[ID_TEXT_COLUMN].to_pylist()
    return _make_text([text or f"(row {number})" for text, number in zip(ids, numbers, strict=True)])


def _format_factor(factor: Factor, values: Floats) -> pa.Array:
    """Numbers, or text if any application has a category or a band."""
    if not factor.distribution.has_categories:
        return pa.array(values, from_pandas=True)
    return _make_text(
        [
            None
            if np.isnan(value)
            else factor.category_labels.get(value) or np.format_float_positional(value, trim="-")
            for value in values.tolist()
        ]
    )


def _list_missing_factors(factors: Sequence[Factor], columns: Columns, row_count: int) -> pa.Array:
    """For each row, the names of the factors that could not be compared."""
    is_missing = {
        factor.spec.name: np.isnan(
            factor.compute_amounts(columns) if factor.is_numeric else columns[factor.spec.column]
        )
        for factor in factors
    }
    return _make_text(
        [", ".join(name for name in is_missing if is_missing[name][index]) for index in range(row_count)]
    )


def _join_denial_reasons(table: pa.Table) -> pa.Array:
    columns = [
        table[name].to_pylist() for name in table.column_names if name.startswith(REASON_COLUMN_PREFIX)
    ]
    reasons = []
    for status, *texts in zip(table["status"].to_pylist(), *columns, strict=True):
        is_denied = status == ApplicationStatus.denied
        reasons.append("; ".join(text for text in texts if is_denied and normalize_token(text or "")))
    return _make_text(reasons)
