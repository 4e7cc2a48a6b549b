"""The table `sensitivity` and the column `tipping_point`: how a gap depends on the model's two assumptions."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import StrEnum, auto

import numpy as np

from proxygap.tasks.analyses.declaration import AnalysisContext, OutcomeBatch, Tables
from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.estimators.estimate import Estimate
from proxygap.tasks.estimators.registry import ESTIMATORS
from proxygap.tasks.report.long_form import Block
from proxygap.tasks.report.schema import build_table

PERSON_SHARES = np.arange(11) / 10
RELATIVE_DIFFERENCES = np.arange(-10, 11) / 10  # of the largest tabulated difference
MAX_DIFFERENCE_DEVIATIONS = 2  # for a numeric outcome, in standard deviations; a binary outcome's is 1
FALLBACK_NOTES = (Note.one_sided_reports_fallback, Note.one_group_reports)


class Parameter(StrEnum):
    person_share = auto()
    unreported_difference = auto()


def add_tipping_points(estimates: Sequence[Estimate], gap_blocks: Sequence[Block]) -> list[Block]:
    """`gap_blocks`, one per estimate, with the figure `tipping_point` for `combined`."""
    blocks = list(gap_blocks)
    for index, (estimate, block) in enumerate(zip(estimates, gap_blocks, strict=True)):
        if (slope := _get_unreported_slope(estimate)) is not None:
            tipping_point = compute_tipping_point(
                gap=block.figures["gap"],  # NaN where suppressed
                slope=slope,
                margin=estimate.figures["prediction_margin"],
            )
            blocks[index] = replace(block, figures={**block.figures, "tipping_point": tipping_point})
    return blocks


def _get_unreported_slope(estimate: Estimate) -> Floats | None:
    """None except for `combined`. NaN in a segment where that equals `calibrated`, and so uses no reported group."""
    if not ESTIMATORS[estimate.estimator].imputes_unreported:
        return None
    slope = estimate.figures["unreported_slope"]
    for mask, note in estimate.notes:
        if note in FALLBACK_NOTES:
            slope = np.where(mask, np.nan, slope)
    return slope


def compute_tipping_point(*, gap: Floats, slope: Floats, margin: Floats) -> Floats:
    """The difference d nearest zero at which `gap + d * slope ± margin` reaches zero.

    It is NaN if the interval includes zero at d = 0, or if `slope` is 0.
    """
    distance_from_zero = np.abs(gap) - margin
    is_defined = (distance_from_zero > 0) & (slope > 0)
    return -np.sign(gap) * distance_from_zero / np.where(is_defined, slope, np.nan)


def build_sensitivity_tables(
    context: AnalysisContext,
    outcome_batch: OutcomeBatch,
    estimates: Sequence[Estimate],
    gap_blocks: Sequence[Block],
) -> Tables:
    """One outcome's rows, for the segment `all` of a study with a proxy. A suppressed gap's rows are null."""
    config, description = context.config, outcome_batch.prepared.description
    if not (outcome_batch.is_overall and config.has_proxy):
        return {}
    max_gap = 1 if description.is_binary else np.inf
    max_difference = 1 if description.is_binary else MAX_DIFFERENCE_DEVIATIONS * (description.deviation or 0)
    rows = []
    for estimate, block in zip(estimates, gap_blocks, strict=True):
        for parameter, values, gaps, margins in _iterate_curves(estimate, max_difference):
            gaps = np.where(np.isnan(block.figures["gap"]), np.nan, gaps)
            curves = np.stack([gaps, gaps - margins, gaps + margins], axis=-1).clip(-max_gap, max_gap)
            for group_index, group in enumerate(config.groups):
                if group_index == config.reference:
                    continue
                keys = {**block.keys, "applicant_group": group, "parameter": parameter}
                rows += [
                    keys | {"value": value, "gap": gap, "gap_low": low, "gap_high": high}
                    for value, (gap, low, high) in zip(values, curves[group_index], strict=True)
                ]
    return {"sensitivity": build_table("sensitivity", rows)}


def _iterate_curves(
    estimate: Estimate, max_difference: float
) -> Iterator[tuple[Parameter, Floats, Floats, Floats]]:
    """Each parameter of `estimate`, its values, and gaps and margins that broadcast to (groups, values).

    `estimate` is of one segment. Where every row reports its group, `combined` depends on neither parameter.
    """
    figures, slope = estimate.figures, _get_unreported_slope(estimate)

    def interpolate_figure(name: str) -> Floats:
        return (1 - PERSON_SHARES) * figures[f"area_{name}"] + PERSON_SHARES * figures[f"person_{name}"]

    if not np.isnan(figures.get("area_gap", np.nan)).all():
        yield Parameter.person_share, PERSON_SHARES, interpolate_figure("gap"), interpolate_figure("margin")
    if slope is not None and not np.isnan(slope).all():
        differences = max_difference * RELATIVE_DIFFERENCES
        gaps = figures["gap"] + differences * slope
        yield Parameter.unreported_difference, differences, gaps, figures["prediction_margin"]
