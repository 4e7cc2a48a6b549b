"""The cluster-robust (sandwich) variance of Liang and Zeger (1986).

Its meat is the sum over clusters of s s', where s is the sum of the cluster's scores. With influence values as
scores, the meat is the covariance itself. `sum_cluster_products` computes it from dense scores. `IndicatorClusters`
and `sum_design_score_products` compute it where dense scores would be mostly zeros.

A row can stand for several observations. An unclustered row is alone in its cluster and its observations are
independent, so its score is the root of the sum of their squared scores.
"""

from typing import TYPE_CHECKING

import numpy as np

from proxygap.tasks.common.arrays import Flags, Floats, Integers
from proxygap.tasks.stats.grouped_sums import (
    find_run_edges,
    flag_run_starts,
    sum_by_key,
    sum_products_by_run,
    sum_runs,
)

if TYPE_CHECKING:
    from proxygap.tasks.stats.design import Design


def compute_score_weights(counts: Floats, is_unclustered: Flags) -> Floats:
    """The factor from one observation's score to that of a row of `counts` identical observations."""
    return np.where(is_unclustered, np.sqrt(counts), counts)


def compute_residual_scores(
    fitted: Floats, *, counts: Floats, totals: Floats, squares: Floats, unclustered_rows: Integers
) -> Floats:
    """Each row's score for a mean: the sum of its outcomes minus `fitted`, which has rows on its last axis."""
    scores = totals - counts * fitted
    rows = unclustered_rows
    squared_residuals = squares[rows] - fitted[..., rows] * (totals[rows] + scores[..., rows])
    scores[..., rows] = np.sqrt(squared_residuals.clip(0))
    return scores


def sum_cluster_products(
    scores: Floats, *, cluster: Integers, segment: Integers | None = None, segment_count: int = 1
) -> Floats:
    """The meat of `scores` (terms, rows), with shape (segments, terms, terms).

    Rows are sorted by `segment`, and a cluster is a run of equal `cluster` values within one segment.
    """
    starts = np.flatnonzero(flag_run_starts(cluster))
    cluster_segments = np.zeros_like(starts) if segment is None else segment.take(starts)
    return sum_products_by_run(find_run_edges(cluster_segments, segment_count), sum_runs(scores, starts))


class IndicatorClusters:
    """The meat where each row has a score for one `term` only. Rows are sorted as for `sum_cluster_products`.

    Scores are given per pair: a combination of cluster and term that has a row.
    """

    def __init__(
        self, *, cluster: Integers, term: Integers, term_count: int, segment: Integers, segment_count: int
    ) -> None:
        self._shape = term_count, segment_count
        first_slots = (np.cumsum(flag_run_starts(cluster)) - 1) * term_count
        slots = first_slots + term
        is_used = np.zeros(first_slots.max(initial=0) + term_count, bool)
        is_used[slots] = True
        # Pair 0 has no rows, and stands for every combination that does not occur.
        self._pair_by_slot = np.cumsum(is_used, dtype=np.int32) * is_used
        self._pair_by_row = self._pair_by_slot.take(slots).astype(np.intp)
        self.pair_count = int(np.count_nonzero(is_used)) + 1
        self._first_slots = self._take_by_pair(first_slots)
        self._keys = self._take_by_pair(term.astype(np.intp) * segment_count + segment)

    def _take_by_pair(self, row_values: Floats) -> Floats:
        """Each pair's value of `row_values`, which must be constant within a pair."""
        values = np.zeros(self.pair_count, row_values.dtype)
        values[self._pair_by_row] = row_values
        return values

    def sum_by_pair(self, row_values: Floats, rows: Integers) -> Floats:
        """Each pair's sum of `row_values` over those of its rows that are in `rows`."""
        return sum_by_key(self._pair_by_row.take(rows), row_values.take(rows), self.pair_count)

    def expand_to_pairs(self, values: Floats) -> Floats:
        """Each pair's element of `values`, which has shape (terms, segments)."""
        return values.take(self._keys)

    def find_sibling_pairs(self, term: int) -> Integers:
        """For each pair, the pair of the same cluster and `term`."""
        return self._pair_by_slot.take(self._first_slots + term).astype(np.intp)

    def sum_products(self, scores: Floats, other_scores: Floats) -> Floats:
        """The sums of `scores * other_scores` over clusters, with shape (terms, segments).

        With `scores` twice, it is the meat's diagonal. With the siblings' scores, it is that term's row.
        """
        term_count, segment_count = self._shape
        return sum_by_key(self._keys, scores * other_scores, term_count * segment_count).reshape(self._shape)


def sum_design_score_products(
    design: "Design", *, residuals: Floats, term_scores: Floats, counts: Floats, cluster: Integers
) -> Floats:
    """The meat of a regression on the factors of `design` and then on dense terms, as (columns, columns).

    An observation's scores are its element of `residuals` times its row of `design`, and then its column of
    `term_scores` (terms, rows). `cluster` need not be sorted, and is 0 for an unclustered row.
    """
    from scipy import sparse

    weights = counts * (cluster == 0)
    cross = np.array([design.sum_columns(weights * residuals * scores) for scores in term_scores])
    cross = cross.reshape(-1, design.column_count)
    meat = np.block(
        [
            [design.compute_gram(weights * residuals**2), cross.T],
            [cross, (term_scores * weights) @ term_scores.T],
        ]
    )
    if len(rows := np.flatnonzero(cluster)):
        _, cluster_index = np.unique(cluster[rows], return_inverse=True)
        summation = sparse.csr_array((counts[rows], (cluster_index, np.arange(len(rows)))))
        factor_scores = design.take_rows(rows).build_indicator_matrix() * residuals[rows, None]
        sums = summation @ sparse.hstack([factor_scores, sparse.csr_array(term_scores[:, rows].T)])
        meat += (sums.T @ sums).toarray()
    return meat
