"""Choose one segment's control levels, and fit its null model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.estimators.adjusted.control_model import ControlModel, Term, build_control_design
from proxygap.tasks.outcomes.adjusted.control_levels import Control, ControlLevels
from proxygap.tasks.outcomes.discretizer import count_values
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.crossed_factors import combine_levels
from proxygap.tasks.stats.design import Design, list_blocks
from proxygap.tasks.stats.regression import ConvergenceError, Observations, fit_regression
from proxygap.tasks.stats.summaries import Moments, ScatteredSums
from proxygap.tasks.validation.controls import TOO_MANY_CONTROL_LEVELS, compute_level_limit

MAX_CELLS = 400_000  # with more combinations of levels, models are fitted to chunks of rows instead
MAX_CODES_PER_CELL = 10  # possible combinations for each one that may occur; it bounds the table of them
MIN_ROWS_PER_CELL = 2  # with fewer, summing the rows into cells saves no time
MAX_SEARCH_ROWS = 200_000  # evenly spaced rows in which cutoffs are sought
MAX_SPLIT_ROUNDS = 4
MAX_SPLITTABLE_LEVELS = 64  # a smooth, noise-free price would otherwise be split without end
ROUNDING_TOLERANCE = 1e-12  # of the outcome's variance
MAX_SEPARATED_SHARE = 0.95
MIN_EVENTS_PER_LEVEL = 2  # of the rarer outcome; with fewer, any controls can separate them by chance


class InsufficientDataError(Exception):
    """The controls are valid, but this file, period or segment is too small to fit them."""


@dataclass(frozen=True, kw_only=True)
class ControlValues:
    """A chunk of one segment's rows that have the outcome."""

    values: Sequence[Floats]  # an array per control
    outcomes: Floats
    counts: Floats


@dataclass(frozen=True, kw_only=True)
class FittedControls:
    model: ControlModel
    levels: Sequence[ControlLevels]
    cell_by_code: Integers | None  # the row of `model.cell_design` for each result of `combine_levels`
    term_counts: Floats  # applications by term
    undetermined_counts: Floats  # those of them whose outcome the controls do not determine

    def find_cells(self, levels: Integers) -> Integers:
        """Return each row's row in `model.cell_design`, or 0 if there is none. `levels` is (controls, rows)."""
        if self.cell_by_code is None:
            return np.zeros(levels.shape[1], np.intp)
        return self.cell_by_code.take(combine_levels(list(levels), self.model.level_counts))


def assign_levels(levels: Sequence[ControlLevels], values: Sequence[Floats]) -> Integers:
    """Return the level of each control's `values`, with shape (controls, rows)."""
    return np.array(
        [factor.assign_levels(column) for factor, column in zip(levels, values, strict=True)], np.int16
    )


def fit_controls(
    outcome_name: str, controls: Sequence[Control], rows: Chunks[ControlValues], *, is_binary: bool
) -> FittedControls:
    """Fit the outcome on the controls alone: a logit if `is_binary`, and least squares otherwise."""
    moments, value_counts = rows.sum(
        lambda chunk: (
            Moments.from_values(chunk.outcomes, chunk.counts),
            [count_values(column, chunk.counts) for column in chunk.values],
        )
    )
    levels = list(map(ControlLevels.from_value_counts, controls, value_counts))
    _validate_level_count(outcome_name, levels, moments.count)
    is_logit = is_binary and not moments.is_constant
    if not moments.is_constant and any(factor.is_splittable for factor in levels):
        levels = _split_at_cutoffs(levels, rows)
    level_counts = list(map(len, levels))
    coded = rows.map(lambda chunk: replace(chunk, values=list(assign_levels(levels, chunk.values)))).persist()
    cell_by_code, observations = _sum_cells(coded, level_counts, moments.count)
    try:
        null_fit = fit_regression(observations, is_logit=is_logit)
    except ConvergenceError:
        raise InsufficientDataError(
            f"The model of {outcome_name} did not converge. Use fewer controls, or more applications."
        ) from None

    def sum_squared_residuals(chunk: ControlValues) -> float:
        means = null_fit.predict_mean(build_control_design(np.asarray(chunk.values), level_counts))
        return chunk.counts @ (chunk.outcomes - means) ** 2

    squares = 0 if is_logit or moments.is_constant else coded.sum(sum_squared_residuals)
    is_exact = squares <= ROUNDING_TOLERANCE * moments.squared_deviations
    model = ControlModel(
        terms=[Term(name="intercept"), *(term for factor in levels for term in factor.describe_terms())],
        level_counts=level_counts,
        cell_design=None if cell_by_code is None else cast(Design, observations.load_first().design),
        null_fit=null_fit,
        residual_variance=0 if is_exact else squares / (moments.count - null_fit.columns.is_estimated.sum()),
    )

    def count_determined(chunk: Observations) -> tuple[Floats, Floats, Floats]:
        """All and undetermined applications by term, and the determined successes and failures."""
        is_determined = ~model.flag_undetermined(model.predict_null_means(cast(Design, chunk.design)))
        events = np.array([chunk.totals, chunk.counts - chunk.totals]) @ is_determined
        return (
            chunk.design.sum_columns(chunk.counts),
            chunk.design.sum_columns(chunk.counts * ~is_determined),
            events,
        )

    term_counts, undetermined_counts, separated_events = observations.sum(count_determined)
    if is_logit:
        events = (moments.count * np.array([moments.mean, 1 - moments.mean])).round()
        _validate_event_count(outcome_name, sum(level_counts), events, separated_events)
    return FittedControls(
        model=model,
        levels=levels,
        cell_by_code=cell_by_code,
        term_counts=term_counts,
        undetermined_counts=undetermined_counts,
    )


def _sum_cells(
    coded: Chunks[ControlValues], level_counts: Sequence[int], application_count: float
) -> tuple[Integers | None, Chunks[Observations]]:
    """Return `FittedControls.cell_by_code` and the cells, or None and the rows. `coded` holds levels."""
    code_count = math.prod(level_counts)

    def sum_chunk(chunk: ControlValues) -> tuple[int, ScatteredSums]:
        codes = combine_levels(chunk.values, level_counts)
        return len(codes), ScatteredSums(codes, [chunk.counts, chunk.counts * chunk.outcomes], code_count)

    def convert_rows(chunk: ControlValues) -> Observations:
        design = build_control_design(np.asarray(chunk.values), level_counts)
        return Observations(design=design, counts=chunk.counts, totals=chunk.counts * chunk.outcomes)

    if code_count <= MAX_CODES_PER_CELL * min(MAX_CELLS, application_count):
        row_count, sums = coded.sum(sum_chunk)
        counts, totals = sums.compute_sums()
        codes = np.flatnonzero(counts)
        if len(codes) <= min(MAX_CELLS, row_count / MIN_ROWS_PER_CELL):
            design = build_control_design(np.array(np.unravel_index(codes, level_counts)), level_counts)
            cells = Observations(design=design, counts=counts[codes], totals=totals[codes])
            return np.cumsum(counts > 0, dtype=np.int32) - 1, Chunks.from_resident(cells)
    return None, coded.map(convert_rows).persist()


def _split_at_cutoffs(levels: list[ControlLevels], rows: Chunks[ControlValues]) -> list[ControlLevels]:
    """Split bands where a least-squares fit leaves a step. The search does not see the groups."""
    *values, outcomes, counts = rows.sample_rows(
        lambda chunk: np.arange(len(chunk.counts)),
        lambda chunk, indices: [
            column.take(indices) for column in (*chunk.values, chunk.outcomes, chunk.counts)
        ],
        MAX_SEARCH_ROWS,
    )
    outcomes = outcomes - np.average(outcomes, weights=counts)
    for _ in range(MAX_SPLIT_ROUNDS):
        design = build_control_design(assign_levels(levels, values), list(map(len, levels)))
        observations = Chunks.from_resident(
            Observations(design=design, counts=counts, totals=counts * outcomes)
        )
        residuals = outcomes - fit_regression(observations, is_logit=False).predict_mean(design)
        variance = np.average(residuals**2 + ROUNDING_TOLERANCE * outcomes**2, weights=counts)
        split_levels = [
            factor.split_bands(column, residuals, counts, variance)
            if factor.is_splittable and len(factor) < MAX_SPLITTABLE_LEVELS
            else factor
            for factor, column in zip(levels, values, strict=True)
        ]
        if not sum(map(len, levels)) < sum(map(len, split_levels)) <= compute_level_limit(counts.sum()):
            break
        levels = split_levels
    return levels


def _validate_level_count(outcome_name: str, levels: Sequence[ControlLevels], applications: float) -> None:
    largest = max(levels, key=len)
    level_count = sum(map(len, levels))
    parameters: dict[str, Any] = {
        "outcome": outcome_name,
        "level_count": level_count,
        "column": largest.control.spec.name,
        "column_level_count": len(largest),
        "application_count": applications,
    }
    TOO_MANY_CONTROL_LEVELS.evaluate(**parameters)
    if level_count > compute_level_limit(applications):  # ordinary controls on too few applications
        raise InsufficientDataError(TOO_MANY_CONTROL_LEVELS.format_message(parameters))


def _validate_event_count(
    outcome_name: str, level_count: int, events: Floats, separated_events: Floats
) -> None:
    """`events` and `separated_events` each hold a count of successes and one of failures."""
    rarer_count = events.min()
    if (
        rarer_count < MIN_EVENTS_PER_LEVEL * level_count
        and (separated_events > MAX_SEPARATED_SHARE * events).any()
    ):
        raise InsufficientDataError(
            f"The controls have {level_count:,} categories, too many to fit when the rarer side of "
            f"{outcome_name} numbers {rarer_count:,.0f}. Use fewer controls, or more periods together."
        )


def describe_model(controls: FittedControls, outcome_name: str) -> list[str]:
    """Notes on controls that add nothing, and on applications whose outcome the controls determine."""
    notes, model, fit = [], controls.model, controls.model.null_fit
    for block in list_blocks([1, *model.level_counts])[1:]:
        name = model.terms[block[0]].control
        has_rows = controls.undetermined_counts[block] > 0
        if has_rows.any() and not (fit.columns.is_estimated[block].any() or fit.offsets[block].any()):
            notes.append(f"{name} adds nothing: it is constant, or collinear with the controls before it.")
    if fit.is_logit and (separated_count := controls.term_counts[0] - controls.undetermined_counts[0]):
        first_round = np.abs(fit.offsets) == np.abs(fit.offsets).max()
        names = dict.fromkeys(
            str(term.control)
            for term, flag in zip(model.terms, first_round, strict=True)
            if flag and term.control
        )
        notes.append(
            f"The controls ({', '.join(names)}) determine {outcome_name} for {separated_count:,.0f} of "
            f"{controls.term_counts[0]:,.0f} applications (separation), which count as fully explained. "
            "A credit policy may do that, but leave out a control that is known only after the decision."
        )
    return notes
