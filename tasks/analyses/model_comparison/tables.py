"""Build the table `model_comparison`."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from proxygap.tasks.analyses.declaration import AnalysisContext, Tables
from proxygap.tasks.analyses.model_comparison.accuracy import compute_auc_figures, compute_bad_rate_figures
from proxygap.tasks.analyses.model_comparison.conclusions import classify_challenger, classify_ratio_change
from proxygap.tasks.analyses.model_comparison.ranking import rank_applications
from proxygap.tasks.analyses.model_comparison.ratios import RatioEstimator
from proxygap.tasks.domain.options import AnalysisOptions
from proxygap.tasks.report.long_form import Block
from proxygap.tasks.report.schema import build_table

DEFAULT_APPROVAL_RATES = (0.1, 0.3, 0.5, 0.7, 0.9)

Row = dict[str, Any]


def compare_models(context: AnalysisContext) -> Tables:
    """A row per approval rate, score and group. Nothing, unless the study has a challenger."""
    options = context.options
    if len(options.model_scores) < 2:
        return {}
    ranked = rank_applications(context)
    champion = ranked.rankings[0]
    champion_rates = [ranked.champion_rate] if 0 < ranked.champion_rate < 1 else []
    approval_rates = [*champion_rates, *(options.approval_rates or DEFAULT_APPROVAL_RATES)]
    estimator = RatioEstimator(ranked, context.config, approval_rates[0])
    auc_figures = compute_auc_figures(ranked)
    counts = {
        "compared_applications": champion.counts.sum(),
        "unscored_applications": ranked.unscored_count,
        "known_repayments": champion.repaid_counts.sum() + champion.default_counts.sum(),
    }
    rows: list[Row] = []
    for approval_rate in sorted(set(approval_rates)):
        fractions = [ranking.compute_approved_fractions(approval_rate) for ranking in ranked.rankings]
        accuracy = auc_figures | compute_bad_rate_figures(ranked, fractions)
        blocks = estimator.estimate_ratios(fractions)
        for index, ranking in enumerate(ranked.rankings):
            shared_columns = {
                "model_score": ranking.spec.name,
                "is_champion": index == 0,
                "approval_rate": approval_rate,
                "is_champion_rate": approval_rate in champion_rates,
                "higher_is_approved": ranking.sign > 0,
                **ranking.describe_cutoff(fractions[index]),
                **{name: values[index] for name, values in accuracy.items()},
                **counts,
            }
            score_rows = [row | shared_columns for row in _iterate_group_rows(blocks[index], options)]
            if index:
                _add_conclusion(score_rows, options)
            rows += score_rows
    return {"model_comparison": build_table("model_comparison", rows)}


def _iterate_group_rows(block: Block, options: AnalysisOptions) -> Iterator[Row]:
    shape = len(options.groups), 1
    for index, group in enumerate(options.groups):
        if group != options.reference_group:
            notes = (note for mask, note in block.notes if np.broadcast_to(mask, shape)[index, 0])
            figures = {name: values[index, 0] for name, values in block.figures.items()}
            yield {**block.keys, **figures, "applicant_group": group, "note_code": next(notes, None)}


def _add_conclusion(rows: Sequence[Row], options: AnalysisOptions) -> None:
    """Set `ratio_change` and `conclusion` in the `rows` of one challenger at one approval rate."""
    for row in rows:
        row["ratio_change"] = classify_ratio_change(
            ratio=row["approval_ratio"],
            difference=row["approval_ratio_difference"],
            q_value=row["difference_q_value"],
            tolerance=options.ratio_tolerance,
        )
    conclusion = classify_challenger(
        [row["ratio_change"] for row in rows],
        auc_difference=rows[0].get("auc_difference", math.nan),
        auc_difference_low=rows[0].get("auc_difference_low", math.nan),
        tolerance=options.auc_tolerance,
    )
    for row in rows:
        row["conclusion"] = conclusion
