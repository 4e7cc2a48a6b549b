"""Each score's AUC and bad rate on the loans with known repayment, with paired intervals from influence values."""

from collections.abc import Callable, Sequence

import numpy as np

from proxygap.tasks.analyses.model_comparison.ranking import REPAID, RankedApplications, compute_midranks
from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.domain.minimum_counts import MIN_KNOWN_REPAYMENTS, MIN_REPORTED_APPLICATIONS
from proxygap.tasks.outcomes.batches import Batch
from proxygap.tasks.stats.clustered_variance import sum_cluster_products
from proxygap.tasks.stats.normal import CRITICAL_Z

Figures = dict[str, Floats]  # by column name, with one element per score


def compute_auc_figures(ranked: RankedApplications) -> Figures:
    """The Mann-Whitney AUC, with the variances of DeLong, DeLong and Clarke-Pearson (1988). Ties count as half."""
    repaid_count, default_count = (
        ranked.rankings[0].repaid_counts.sum(),
        ranked.rankings[0].default_counts.sum(),
    )
    if (
        min(repaid_count, default_count) < MIN_REPORTED_APPLICATIONS
        or repaid_count + default_count < MIN_KNOWN_REPAYMENTS
    ):
        return {}
    aucs, influences = [], []
    for ranking in ranked.rankings:
        defaults_below = compute_midranks(ranking.default_counts)
        repayments_above = 1 - compute_midranks(ranking.repaid_counts)
        auc = ranking.repaid_counts @ defaults_below / repaid_count
        aucs.append(auc)
        influences.append(
            np.array([(repayments_above - auc) / default_count, (defaults_below - auc) / repaid_count])
        )
    return _build_figures("auc", np.array(aucs), ranked, influences)


def compute_bad_rate_figures(ranked: RankedApplications, fractions: Sequence[Floats]) -> Figures:
    """`fractions` has each score's approved fraction of each level."""
    bad_rates, known_shares, influences = [], [], []
    for ranking, approved in zip(ranked.rankings, fractions, strict=True):
        known_count = approved @ (ranking.repaid_counts + ranking.default_counts)
        known_shares.append(known_count / (approved @ ranking.counts))
        if known_count < MIN_KNOWN_REPAYMENTS:
            known_count = np.nan
        bad_rate = approved @ ranking.default_counts / known_count
        bad_rates.append(bad_rate)
        influences.append(np.outer([1 - bad_rate, -bad_rate], approved / known_count))
    figures = _build_figures("bad_rate", np.array(bad_rates), ranked, influences)
    return figures | {"known_repayment_share": np.array(known_shares)}


def _build_figures(
    name: str, points: Floats, ranked: RankedApplications, influences: Sequence[Floats]
) -> Figures:
    """The intervals of `points`, and of their differences from the champion's.

    Each of `influences` has shape (2, levels): a default's influence on the score's point, and then a repayment's.
    """

    def compute_influences(batch: Batch) -> Floats:
        repaid = batch.analysis_columns[REPAID]
        is_repaid = (repaid == 1).astype(np.intp)
        values = ~np.isnan(repaid) * np.array(
            [
                influence[is_repaid, ranking.get_levels(batch)]
                for ranking, influence in zip(ranked.rankings, influences, strict=True)
            ]
        )
        return np.vstack([values, values - values[0]])

    margins, difference_margins = _compute_margins(ranked, compute_influences).reshape(2, -1)
    differences = points - points[0]
    differences[0] = np.nan
    return {
        name: points,
        f"{name}_low": (points - margins).clip(0),
        f"{name}_high": (points + margins).clip(max=1),
        f"{name}_difference": differences,
        f"{name}_difference_low": differences - difference_margins,
        f"{name}_difference_high": differences + difference_margins,
    }


def _compute_margins(ranked: RankedApplications, compute_influences: Callable[[Batch], Floats]) -> Floats:
    """Each term's margin, from the larger of its independent and its clustered variance, as for a group's rate."""

    def sum_variances(batch: Batch) -> Floats:
        influences = compute_influences(batch)
        independent, is_clustered = influences**2 * batch.weight, batch.cluster != 0
        clustered = independent @ ~is_clustered
        if is_clustered.any():
            scores = (influences * batch.weight)[:, is_clustered]
            clustered += sum_cluster_products(scores, cluster=batch.cluster[is_clustered])[0].diagonal()
        return np.array([independent.sum(axis=1), clustered])

    return CRITICAL_Z * np.sqrt(ranked.batches.sum(sum_variances).max(axis=0))
