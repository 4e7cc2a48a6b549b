"""Rank the applications under each score, and find the decisions that give an exact overall approval rate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from proxygap.tasks.analyses.declaration import AnalysisContext
from proxygap.tasks.analyses.model_audit.outcomes import get_audited_decision, get_audited_values
from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.column_spec import ColumnSpec, select_specs
from proxygap.tasks.domain.options import OutcomeOptions
from proxygap.tasks.outcomes.batches import Batch
from proxygap.tasks.outcomes.column_checks import validate_challenger_direction
from proxygap.tasks.outcomes.definitions import select_values
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.grouped_sums import sum_by_key
from proxygap.tasks.stats.linear_algebra import divide_or_zero

MAX_KNOTS = 1 << 17  # bounds the memory; up to this many distinct rows, every score is a knot
FRACTION_DECIMALS = 6  # removes rounding error from the approved fraction of a level
REPAID, DECISION = "repaid", "decision"  # keys of a ranked batch's `analysis_columns`


@dataclass(frozen=True, kw_only=True)
class Ranking:
    """One score's levels, worst first. Each knot is an odd level, and the scores between two knots an even one."""

    spec: ColumnSpec
    sign: int  # 1 if the higher scores are approved, and otherwise -1
    knots: Floats  # ascending values of the score times `sign`
    counts: Floats  # (levels,): the applications
    repaid_counts: Floats
    default_counts: Floats

    def get_levels(self, batch: Batch) -> Integers:
        return batch.get_column(self.spec).astype(np.intp, copy=False)

    def compute_approved_fractions(self, approval_rate: float) -> Floats:
        """The fraction of each level that is approved. Only the level at the cutoff can be partly approved."""
        total = self.counts.sum()
        remaining = approval_rate * total - (total - np.cumsum(self.counts))
        return divide_or_zero(remaining, self.counts).clip(0, 1).round(FRACTION_DECIMALS)

    def describe_cutoff(self, fractions: Floats) -> dict[str, float]:
        """The columns on the worst approved level. `cutoff` is rounded, since it is an applicant's score."""
        level = int((fractions > 0).argmax())
        return {
            "cutoff": float(f"{self.sign * self.knots[max(level - 1, 0) // 2]:.3g}"),
            "cutoff_share": self.counts[level] / self.counts.sum(),
            "cutoff_approval_rate": fractions[level],
        }


@dataclass(frozen=True, kw_only=True)
class RankedApplications:
    """The decided applications that have every score. In `batches`, a score's column holds its level."""

    batches: Chunks[Batch]
    rankings: Sequence[Ranking]  # the champion's is first
    champion_rate: float  # the share that the audited decision approves
    unscored_count: float


def rank_applications(context: AnalysisContext) -> RankedApplications:
    options, all_specs = context.options, context.column_specs
    specs = [*select_specs(all_specs, "model_score"), *select_specs(all_specs, "challenger_score")]
    signs = _resolve_signs(options, specs)
    flag_approved = get_audited_decision(options, all_specs)

    def select_scored_rows(batch: Batch) -> Batch:
        columns = {
            spec.column: sign * select_values(spec, batch) for spec, sign in zip(specs, signs, strict=True)
        }
        rows = np.flatnonzero(~np.isnan(sum(columns.values(), batch.approved)))
        columns |= {DECISION: flag_approved(batch), REPAID: np.full(batch.row_count, np.nan)}
        if options.repaid or options.defaulted:
            columns[REPAID] = get_audited_values(all_specs, "performance")(batch)
        return replace(batch, analysis_columns=columns).take_rows(rows)

    scored = context.all_rows.map(select_scored_rows)
    sampled_scores = scored.sample_rows(
        lambda batch: np.arange(batch.row_count),
        lambda batch, rows: [batch.get_column(spec)[rows] for spec in specs],
        MAX_KNOTS,
    )
    if not len(sampled_scores[0]):
        raise InputError(
            "No decided application has a value in every --model-score column. Check the columns."
        )
    knots = [np.unique(scores) for scores in sampled_scores]
    for cutoff in {options.approve_above, options.approve_below} - {None}:
        knots[0] = np.union1d(knots[0], [signs[0] * np.float64(cutoff)])  # so that no level spans the cutoff

    def assign_levels(batch: Batch) -> Batch:
        levels = {
            spec.column: values.searchsorted(batch.get_column(spec))
            + values.searchsorted(batch.get_column(spec), side="right")
            for spec, values in zip(specs, knots, strict=True)
        }
        return replace(batch, analysis_columns={**batch.analysis_columns, **levels})

    batches = scored.map(assign_levels).persist()
    rankings = [_count_levels(batches, *arguments) for arguments in zip(specs, signs, knots, strict=True)]
    _validate_directions(batches, rankings)
    approved_count, decision_count = batches.sum(_count_decisions)
    decided_count = context.all_rows.sum(lambda batch: batch.weight @ ~np.isnan(batch.approved))
    return RankedApplications(
        batches=batches,
        rankings=rankings,
        champion_rate=approved_count / (decision_count or 1),
        unscored_count=decided_count - rankings[0].counts.sum(),
    )


def compute_midranks(counts: Floats) -> Floats:
    """For each level, the share of `counts` that is below it, with half of its own."""
    return (np.cumsum(counts) - counts / 2) / counts.sum()


def _resolve_signs(options: OutcomeOptions, specs: Sequence[ColumnSpec]) -> list[int]:
    """The champion's direction is that of its cutoff. A challenger that declares none has the champion's."""
    champion = specs[0]
    is_higher_approved = champion.higher_is_better
    if options.approve_above is not None or options.approve_below is not None:
        is_higher_approved = options.approve_above is not None
    elif not _declares_direction(champion):
        raise InputError(
            f"To compare scores, declare the direction of {champion.name!r}. Give its cutoff (--approve-above or "
            f"--approve-below), or add --field {champion.name}:higher_is_better=true (or false)."
        )
    if _declares_direction(champion) and champion.higher_is_better != is_higher_approved:
        raise InputError(
            f"The cutoff of {champion.name!r} contradicts its higher_is_better. Use --approve-above if a higher "
            "score is better, and otherwise --approve-below."
        )
    directions = [
        spec.higher_is_better if _declares_direction(spec) else is_higher_approved for spec in specs
    ]
    return [1 if direction else -1 for direction in directions]


def _declares_direction(spec: ColumnSpec) -> bool:
    return "higher_is_better" in spec.study_keys


def _count_levels(batches: Chunks[Batch], spec: ColumnSpec, sign: int, knots: Floats) -> Ranking:
    def count_batch(batch: Batch) -> list[Floats]:
        levels, repaid = batch.get_column(spec).astype(np.intp, copy=False), batch.analysis_columns[REPAID]
        return [
            sum_by_key(levels, batch.weight * is_counted, 2 * len(knots) + 1)
            for is_counted in (True, repaid == 1, repaid == 0)
        ]

    counts, repaid_counts, default_counts = batches.sum(count_batch)
    return Ranking(
        spec=spec,
        sign=sign,
        knots=knots,
        counts=counts,
        repaid_counts=repaid_counts,
        default_counts=default_counts,
    )


def _count_decisions(batch: Batch) -> tuple[float, float]:
    decisions = batch.analysis_columns[DECISION]
    return float(batch.weight @ (decisions == 1)), float(batch.weight @ ~np.isnan(decisions))


def _validate_directions(batches: Chunks[Batch], rankings: Sequence[Ranking]) -> None:
    """Stop if a challenger that declares no direction has a negative rank correlation with the champion."""
    midranks = [compute_midranks(ranking.counts) - 0.5 for ranking in rankings]

    def sum_rank_products(batch: Batch) -> Floats:
        ranks = np.array(
            [
                values.take(ranking.get_levels(batch))
                for ranking, values in zip(rankings, midranks, strict=True)
            ]
        )
        return (ranks * batch.weight) @ ranks.T

    products = batches.sum(sum_rank_products)
    correlations = divide_or_zero(products[0], np.sqrt(products[0, 0] * products.diagonal()))
    for ranking, correlation in zip(rankings[1:], correlations[1:], strict=True):
        validate_challenger_direction(ranking.spec, correlation=correlation, row_count=ranking.counts.sum())
