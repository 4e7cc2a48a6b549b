"""The cells to which group models are fitted: sums by level of every control and by group.

Where the controls have too many combinations of levels, the rows themselves are the cells.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter

import numpy as np

from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.estimators.adjusted.control_model import ControlModel
from proxygap.tasks.estimators.adjusted.model_rows import ModelRows
from proxygap.tasks.estimators.assignment import count_exceeded_thresholds
from proxygap.tasks.estimators.group_terms import PROBABILITY_TERMS, GroupTerms
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.design import Design, ReplicatedDesign
from proxygap.tasks.stats.grouped_sums import take_rows
from proxygap.tasks.stats.regression import Observations
from proxygap.tasks.stats.summaries import ScatteredSums


@dataclass(frozen=True, kw_only=True)
class Cells(Observations):
    """The design's columns are the controls' levels and then the groups. A cell may recur in another chunk."""

    null_means: Floats
    squares: Floats | None = None  # of the null model's residuals, where each application has one group

    def zero_determined_rows(self, model: ControlModel) -> Observations:
        """The cells with no weight where the controls determine the outcome."""
        return self.zero_rows(model.flag_undetermined(self.null_means))


def iterate_cells(
    model: ControlModel, rows: Chunks[ModelRows], all_terms: Sequence[GroupTerms | float], group_count: int
) -> Iterator[tuple[GroupTerms | float, Chunks[Cells]]]:
    """Yield each of `all_terms` with its cells. Thresholds come first, from the highest."""
    thresholds = sorted(terms for terms in all_terms if not isinstance(terms, GroupTerms))
    assigned_terms: list[GroupTerms | float] = [*reversed(thresholds)]
    if GroupTerms.reported in all_terms:
        assigned_terms.append(GroupTerms.reported)
    if model.cell_design is None:
        for terms in assigned_terms:
            yield terms, rows.map(partial(_convert_assigned_rows, terms)).persist()
    else:
        all_sums = _sum_assigned_rows(rows, thresholds, len(model.cell_null_means), group_count)
        for terms, sums in zip(assigned_terms, all_sums, strict=False):
            yield terms, Chunks.from_resident(_build_assigned_cells(model, sums, group_count))
    if weighted_terms := [terms for terms in PROBABILITY_TERMS if terms in all_terms]:
        cells = _sum_weighted_rows(model, rows.map(ModelRows.drop_unproxied_rows), group_count)
        yield from ((terms, cells) for terms in weighted_terms)


def build_row_cells(rows: ModelRows, design: Design | ReplicatedDesign, counts: Floats) -> Cells:
    """A cell for each of `rows`, with the weights `counts`."""
    controls = rows.controls
    return Cells(
        design=design, counts=counts, totals=counts * controls.outcomes, null_means=controls.null_means
    )


def _take_sums(rows: ModelRows, kept: Integers) -> list[Floats]:
    counts = take_rows(rows.chunk.n, kept)
    return [counts, counts * take_rows(rows.controls.outcomes, kept), take_rows(rows.chunk.squares, kept)]


def _convert_assigned_rows(terms: GroupTerms | float, rows: ModelRows) -> Cells:
    design, is_assigned = rows.assign_groups(terms)
    kept = np.flatnonzero(is_assigned)
    counts, totals, squares = _take_sums(rows, kept)
    null_means = take_rows(rows.controls.null_means, kept)
    return Cells(
        design=design.take_rows(kept), counts=counts, totals=totals, null_means=null_means, squares=squares
    )


def _sum_assigned_rows(
    rows: Chunks[ModelRows], thresholds: Sequence[float], cell_count: int, group_count: int
) -> Iterator[Floats]:
    """Yield sums by group and cell: at each of the ascending `thresholds` from the last, and then as reported."""

    def scatter_rows(chunk: ModelRows, groups: Integers, kept: Integers) -> ScatteredSums:
        keys = take_rows(groups, kept).astype(np.intp) * cell_count + take_rows(chunk.controls.cells, kept)
        return ScatteredSums(keys, _take_sums(chunk, kept), group_count * cell_count)

    def split_by_threshold(chunk: ModelRows) -> list[ScatteredSums]:
        groups, probabilities = chunk.most_probable_groups
        last_exceeded = count_exceeded_thresholds(probabilities, thresholds).astype(np.int16) - 1
        return [
            scatter_rows(chunk, groups, np.flatnonzero(last_exceeded == index))
            for index in range(len(thresholds))
        ]

    if thresholds:
        added_rows, sums = rows.map(split_by_threshold).persist(), np.zeros((3, group_count * cell_count))
        for index in reversed(range(len(thresholds))):  # each lower threshold adds rows
            added_rows.sum(itemgetter(index)).add_to(sums)
            yield sums
    yield rows.sum(
        lambda chunk: scatter_rows(chunk, chunk.chunk.reported, np.flatnonzero(chunk.chunk.is_reported))
    ).compute_sums()


def _build_assigned_cells(model: ControlModel, sums: Floats, group_count: int) -> Cells:
    """Most combinations of cell and group are empty, and are left out."""
    assert model.cell_design
    keys = np.flatnonzero(sums[0] > 0)
    groups = keys // len(model.cell_null_means)
    cells = keys - groups * len(model.cell_null_means)
    counts, totals, squares = take_rows(sums, keys)
    return Cells(
        design=model.cell_design.take_rows(cells).add_factor(groups, group_count),
        counts=counts,
        totals=totals,
        null_means=take_rows(model.cell_null_means, cells),
        squares=squares,
    )


def _sum_weighted_rows(model: ControlModel, rows: Chunks[ModelRows], group_count: int) -> Chunks[Cells]:
    """A row enters once per group, with that group's probability as its weight."""

    def compute_counts(chunk: ModelRows) -> Floats:
        return chunk.chunk.group_probabilities * chunk.chunk.n

    def scatter_rows(chunk: ModelRows) -> ScatteredSums:
        counts = compute_counts(chunk)
        columns = [*counts, *counts * chunk.controls.outcomes]
        return ScatteredSums(chunk.controls.cells.astype(np.intp), columns, len(model.cell_null_means))

    if model.cell_design is None:
        return rows.map(
            lambda chunk: build_row_cells(
                chunk, ReplicatedDesign(base=chunk.design, size=group_count), compute_counts(chunk)
            )
        ).persist()
    counts, totals = rows.sum(scatter_rows).compute_sums().reshape(2, group_count, -1)
    design = ReplicatedDesign(base=model.cell_design, size=group_count)
    return Chunks.from_resident(
        Cells(design=design, counts=counts, totals=totals, null_means=model.cell_null_means)
    )
