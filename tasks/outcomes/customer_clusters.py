"""The design effect of customers with several applications."""

import numpy as np

from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.outcomes.batches import Batch, ValueFunction
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.clustered_variance import (
    compute_score_weights,
    sum_cluster_products,
)
from proxygap.tasks.stats.grouped_sums import flag_run_starts, sum_by_key
from proxygap.tasks.stats.linear_algebra import divide_or_zero

CONSTANT_TOLERANCE = 1e-24  # of the variance, relative to the squared mean


def compute_design_effects(batches: Chunks[Batch], compute_values: ValueFunction, group_count: int) -> Floats:
    """For each reported group's mean, the variance clustered by customer over the independent one; at least 1.

    The shape is (groups, segments). Where the values are constant, a customer's count as perfectly correlated.
    """
    segment_count = len(batches.load_first().segments)
    stratum_count = group_count * segment_count

    def select_rows(batch: Batch) -> tuple[Integers, Integers, Floats, Floats]:
        values = compute_values(batch)
        rows = np.flatnonzero(batch.is_reported & ~np.isnan(values))
        stratum = batch.reported_group[rows].astype(np.int64) * segment_count + batch.segment[rows]
        customer = np.zeros(len(rows), np.int64) if batch.customer is None else batch.customer[rows]
        return stratum, customer, batch.weight[rows], values[rows]

    def sum_values(batch: Batch) -> Floats:
        stratum, _, weight, values = select_rows(batch)
        return np.array([sum_by_key(stratum, column, stratum_count) for column in (weight, weight * values)])

    def sum_squares(batch: Batch) -> tuple[Floats, Floats]:
        """The independent sum of squared residuals, and the clustered meat of the residuals and of a constant."""
        stratum, customer, weight, values = select_rows(batch)
        residual, order = values - mean[stratum], np.lexsort((customer, stratum))
        scores = np.array([residual, np.ones_like(residual)]) * compute_score_weights(weight, customer == 0)
        cluster = np.cumsum(flag_run_starts(stratum[order], customer[order]) | (customer[order] == 0))
        meat = sum_cluster_products(
            scores[:, order], cluster=cluster, segment=stratum[order], segment_count=stratum_count
        )
        return sum_by_key(stratum, weight * residual**2, stratum_count), meat

    counts, totals = batches.sum(sum_values)
    mean = divide_or_zero(totals, counts)
    squares, meat = batches.sum(sum_squares)
    is_constant = squares <= CONSTANT_TOLERANCE * counts * mean**2
    effects = np.where(
        is_constant, divide_or_zero(meat[:, 1, 1], counts), divide_or_zero(meat[:, 0, 0], squares)
    )
    return effects.clip(1).reshape(group_count, -1)
