"""Build the findings table from one attribute's estimates, as arrays of outcomes by segments by groups."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxygap.tasks.domain.notes import ONE_SIDED_REPORT_NOTES, SMALL_COUNT_NOTES, Note
from proxygap.tasks.report.codes import CATEGORY_KINDS, Direction, FindingStatus, Reason
from proxygap.tasks.report.columns import TEXT
from proxygap.tasks.report.criteria import Criteria, get_criteria
from proxygap.tasks.report.manifest import RecordedSettings
from proxygap.tasks.report.schema import decode_dictionaries, get_schema
from proxygap.tasks.report.selection import filter_rows, to_floats
from proxygap.tasks.report.table_specs import PREDICTION_COLUMNS

ESTIMATORS = ("reported", "combined", "calibrated")
REPORTED, COMBINED, CALIBRATED = range(len(ESTIMATORS))
MIN_REPORTED_SHARE = 0.5  # of a segment's decisions, for `reported` to lead
ADVERSE_SIGNS = {Direction.below: 1, Direction.above: -1, None: 0}  # of `gap`
GAP_COLUMNS = ("gap", "gap_low", "gap_high")

Array = NDArray[Any]


class EstimateGrid:
    """The rows of `table` under `ESTIMATORS`, indexed by outcome, segment and group."""

    def __init__(self, table: pa.Table, axes: Mapping[str, pa.Array]) -> None:
        parts = [decode_dictionaries(filter_rows(table, estimator=estimator)) for estimator in ESTIMATORS]
        self.table = pa.concat_tables(parts).combine_chunks()
        # -1 marks an absent row, and so selects the fill value that the getters append.
        self.row_indices = np.full((len(ESTIMATORS), *map(len, axes.values())), -1)
        estimator_codes = np.repeat(np.arange(len(ESTIMATORS)), [len(part) for part in parts])
        axis_codes = [np.asarray(pc.index_in(self.table[name], values)) for name, values in axes.items()]
        self.row_indices[estimator_codes, *axis_codes] = np.arange(len(self.table))

    def get_floats(self, column: str) -> Array:
        """Shape (estimator, outcome, segment, group), with NaN for a null or an absent row."""
        return np.append(to_floats(self.table[column]), np.nan)[self.row_indices]

    def flag_notes(self, notes: Sequence[Note]) -> Array:
        """Whether each row's `note_code` is one of `notes`, in the shape of `get_floats`."""
        has_note = pc.is_in(self.table["note_code"], pa.array(notes, TEXT))
        return np.append(np.asarray(has_note), False)[self.row_indices]


@dataclass(frozen=True, kw_only=True)
class Estimates:
    """One attribute's estimates, and each outcome's criteria."""

    gaps: EstimateGrid
    rates: EstimateGrid
    outcomes: Sequence[Mapping[str, Any]]
    criteria: Sequence[Criteria]
    reference_index: int
    is_overall: Array  # shape (segment, 1)


@dataclass(frozen=True, kw_only=True)
class Classification:
    """Arrays that broadcast to (outcome, segment, group). Codes are indices into their enumerations."""

    leading: Array  # indices into `ESTIMATORS`
    status: Array
    reason: Array
    reported_share: Array
    estimator_statuses: Array  # with the estimator as a first axis


def build_findings(tables: Mapping[str, pa.Table], settings: RecordedSettings) -> pa.Table:
    """One row per segment, outcome and group, from the disparities, rates and outcomes of one attribute."""
    outcomes = [row for row in tables["outcomes"].to_pylist() if row["deviation"] is not None]
    groups = settings.groups
    reference_rates = filter_rows(tables["rates"], applicant_group=settings.reference_group)
    axes = {
        "outcome": pa.array([outcome["outcome"] for outcome in outcomes], TEXT),
        "segment": pc.unique(reference_rates["segment"].cast(TEXT)),
        "applicant_group": pa.array(groups, TEXT),
    }
    estimates = Estimates(
        gaps=EstimateGrid(tables["disparities"], axes),
        rates=EstimateGrid(tables["rates"], axes),
        outcomes=outcomes,
        criteria=[get_criteria(outcome, settings) for outcome in outcomes],
        reference_index=groups.index(settings.reference_group),
        is_overall=np.asarray(pc.equal(axes["segment"], "all"))[:, None],
    )
    return _build_table(estimates, _classify_estimates(estimates), settings)


def _classify_estimates(estimates: Estimates) -> Classification:
    gaps, rates = estimates.gaps, estimates.rates
    point, low, high = (gaps.get_floats(column) for column in GAP_COLUMNS)
    is_available = np.isfinite(point + low + high) & (np.abs(point) <= _get_gap_limits(estimates) + 1e-9)
    # The note is also on the reference group's rate, where a small group's own note cannot displace it.
    has_note = gaps.flag_notes(ONE_SIDED_REPORT_NOTES) | rates.flag_notes(ONE_SIDED_REPORT_NOTES)
    is_misleading = np.asarray(has_note.any(axis=(0, 3)))[..., None]
    is_available[REPORTED] &= ~is_misleading
    is_category = _make_outcome_array([outcome["kind"] in CATEGORY_KINDS for outcome in estimates.outcomes])
    is_significant = (estimates.is_overall & ~is_category) | (gaps.get_floats("flagged") == 1)
    tolerance = _make_outcome_array([criteria.tolerance for criteria in estimates.criteria])
    adverse_sign = _make_outcome_array(
        [ADVERSE_SIGNS[criteria.adverse_direction] for criteria in estimates.criteria]
    )
    estimator_statuses = _classify_intervals(low, high, tolerance, adverse_sign, is_significant)
    estimator_statuses[~is_available] = _get_code(FindingStatus.insufficient_data)

    reported_share, has_unreported = _compute_reported_share(estimates)
    has_row = gaps.row_indices >= 0
    preferred = choose_estimator(has_row, reported_share, is_misleading)
    alternative = np.where(preferred == REPORTED, COMBINED, REPORTED)
    is_fallback = (
        ~_select_estimator(is_available, preferred)
        & _select_estimator(is_available, alternative)
        & (preferred != CALIBRATED)
    )
    leading = np.where(is_fallback, alternative, preferred)
    second = np.where(is_fallback, preferred, alternative)
    # A suppressed `combined` cannot confirm `reported`. A suppressed `reported` is ignored if it would not lead.
    has_second = np.where(
        leading == REPORTED,
        has_row[COMBINED] & has_unreported,
        (leading == COMBINED) & (is_available[REPORTED] | is_fallback),
    )
    leading_status = _select_estimator(estimator_statuses, leading)
    second_status = np.where(has_second, _select_estimator(estimator_statuses, second), leading_status)
    status = _combine_statuses(leading_status, second_status)

    excludes_zero = _select_estimator((low > 0) | (high < 0), leading)
    is_insufficient = status == _get_code(FindingStatus.insufficient_data)
    is_inconclusive = status == _get_code(FindingStatus.inconclusive)
    is_too_few = is_insufficient & _select_estimator(gaps.flag_notes(SMALL_COUNT_NOTES), leading)
    conditions = {  # the first that holds is the reason
        Reason.too_few_applications: is_too_few
        & _select_estimator(rates.flag_notes(SMALL_COUNT_NOTES), leading),
        Reason.too_few_in_reference: is_too_few,
        Reason.suppressed: is_insufficient,
        Reason.unconfirmed: is_inconclusive & (leading_status != status),
        Reason.not_flagged: is_inconclusive & excludes_zero & ~_select_estimator(is_significant, leading),
        Reason.descriptive: is_inconclusive & excludes_zero,
        Reason.wide_interval: is_inconclusive,
        Reason.second_only: leading_status != status,
        Reason.leading_only: second_status != status,
        Reason.both_agree: has_second,
    }
    reason = np.select(
        list(conditions.values()), list(map(_get_code, conditions)), _get_code(Reason.single_estimator)
    )
    return Classification(
        leading=leading,
        status=status,
        reason=reason,
        reported_share=reported_share,
        estimator_statuses=estimator_statuses,
    )


def _compute_reported_share(estimates: Estimates) -> tuple[Array, Array]:
    """The share of each segment's decisions that report a group, and where `combined` adds any row to those."""
    totals = np.nansum(estimates.rates.get_floats("applications"), axis=3, keepdims=True)
    reported, combined = totals[REPORTED], totals[COMBINED]
    # Decisions are the first outcome's rows. Only `all` has a count of those with neither a group nor a proxy.
    decision_count = np.where(
        estimates.is_overall, estimates.outcomes[0]["applications"], np.maximum(reported[0], combined[0])
    )
    return (reported[0] / np.maximum(decision_count, 1)).clip(max=1), combined - reported > 0.5


def _build_table(
    estimates: Estimates, classification: Classification, settings: RecordedSettings
) -> pa.Table:
    """Any column that is not computed here is copied from the leading estimator's row of the disparities."""
    row_indices = _select_estimator(estimates.gaps.row_indices, classification.leading)
    is_kept = row_indices >= 0  # the reference group has no gap

    def flatten_values(values: Array) -> Array:
        return np.broadcast_to(values, is_kept.shape)[is_kept]

    def decode_labels(codes: Array, labels: Sequence[Any]) -> pa.Array:
        return pa.array(labels, TEXT).take(flatten_values(codes))

    numeric_columns = _collect_numeric_columns(estimates, classification)
    outcome_index = _make_outcome_array(range(len(estimates.outcomes)))
    columns = {
        name: pa.array(flatten_values(values), from_pandas=True) for name, values in numeric_columns.items()
    } | {
        "attribute": pa.repeat(settings.attribute, int(is_kept.sum())),
        "status": decode_labels(classification.status, list(FindingStatus)),
        "reason": decode_labels(classification.reason, list(Reason)),
        "adverse_direction": decode_labels(
            outcome_index, [criteria.adverse_direction for criteria in estimates.criteria]
        ),
        "unit": decode_labels(outcome_index, [criteria.unit for criteria in estimates.criteria]),
    }
    for index in (REPORTED, COMBINED):
        codes = np.where(
            estimates.gaps.row_indices[index] >= 0,
            classification.estimator_statuses[index],
            len(FindingStatus),
        )
        columns[f"{ESTIMATORS[index]}_status"] = decode_labels(codes, [*FindingStatus, None])
    leading_rows = estimates.gaps.table.take(row_indices[is_kept])
    schema = get_schema("findings", settings.by)
    arrays = [columns[name] if name in columns else leading_rows[name] for name in schema.names]
    return pa.table(arrays, names=schema.names).cast(schema).combine_chunks()


def _collect_numeric_columns(estimates: Estimates, classification: Classification) -> dict[str, Array]:
    counts, reference_index = estimates.rates.get_floats("applications"), estimates.reference_index
    reference_counts = np.broadcast_to(counts[..., [reference_index]], counts.shape)
    yes_counts = estimates.rates.get_floats("yes_count")[REPORTED]
    numeric_columns = {
        "reference_applications": _select_estimator(reference_counts, classification.leading),
        "reported_applications": counts[REPORTED],
        "reported_share": classification.reported_share,
        "tolerance": _make_outcome_array([criteria.tolerance for criteria in estimates.criteria]),
        **_count_decisions(counts[REPORTED], yes_counts, estimates.outcomes, reference_index),
    }
    limits = _get_gap_limits(estimates)
    is_suppressed = classification.estimator_statuses == _get_code(FindingStatus.insufficient_data)
    for column in (*GAP_COLUMNS, *PREDICTION_COLUMNS):
        values = np.where(is_suppressed, np.nan, estimates.gaps.get_floats(column).clip(-limits, limits))
        numeric_columns[column] = _select_estimator(values, classification.leading)
        if column in GAP_COLUMNS:
            numeric_columns |= {
                f"{ESTIMATORS[index]}_{column}": values[index] for index in (REPORTED, COMBINED)
            }
    return numeric_columns


def _get_gap_limits(estimates: Estimates) -> Array:
    return _make_outcome_array([1 if outcome["is_binary"] else np.inf for outcome in estimates.outcomes])


def _classify_intervals(
    low: Array, high: Array, tolerance: Array, adverse_sign: Array, is_significant: Array
) -> Array:
    """Each interval's status, as indices into `FindingStatus`. `adverse_sign` is the sign of an adverse gap, or 0."""
    side = ((low > 0).astype(int) - (high < 0)) * adverse_sign * is_significant
    return np.select(
        [(low >= -tolerance) & (high <= tolerance), side > 0, side < 0],
        [
            _get_code(FindingStatus.within_tolerance),
            _get_code(FindingStatus.adverse),
            _get_code(FindingStatus.favorable),
        ],
        _get_code(FindingStatus.inconclusive),
    )


def _combine_statuses(leading: Array, second: Array) -> Array:
    """Adverse if either status is, and favorable or within tolerance only if both are."""
    adverse, insufficient = _get_code(FindingStatus.adverse), _get_code(FindingStatus.insufficient_data)
    return np.select(
        [leading == insufficient, (leading == adverse) | (second == adverse), leading == second],
        [insufficient, adverse, leading],
        _get_code(FindingStatus.inconclusive),
    )


def choose_estimator(has_row: Array, reported_share: Array, is_misleading: Array) -> Array:
    """The index into `ESTIMATORS` of the estimator that leads unless it is suppressed."""
    is_mostly_reported = (reported_share >= MIN_REPORTED_SHARE) & ~is_misleading
    has_proxy = has_row[COMBINED] | has_row[CALIBRATED]
    prefers_reported = has_row[REPORTED] & (is_mostly_reported | ~has_proxy)
    prefers_combined = has_row[COMBINED] & ((reported_share > 0) | ~has_row[CALIBRATED])
    return np.select([prefers_reported, prefers_combined], [REPORTED, COMBINED], CALIBRATED)


def _count_decisions(
    counts: Array, yes_counts: Array, outcomes: Sequence[Mapping[str, Any]], reference_index: int
) -> dict[str, Array]:
    """Approvals and denials by reported group, for the raw approval outcome. Other outcomes get NaN."""
    is_approval = _make_outcome_array([row["kind"] == "approval" and not row["adjusts"] for row in outcomes])
    approvals = np.where(is_approval, yes_counts, np.nan)
    decisions = {"approvals": approvals, "denials": counts - approvals}
    return decisions | {
        f"reference_{name}": values[..., [reference_index]] for name, values in decisions.items()
    }


def _make_outcome_array(values: Sequence[Any]) -> Array:
    """One value per outcome, in shape (outcome, 1, 1)."""
    return np.array(values)[:, None, None]


def _select_estimator(values: Array, estimator_indices: Array) -> Array:
    """Drop the estimator axis of `values`, taking each element from the estimator at `estimator_indices`."""
    return np.take_along_axis(values, estimator_indices[None], axis=0)[0]


def _get_code(member: FindingStatus | Reason) -> int:
    return list(type(member)).index(member)
