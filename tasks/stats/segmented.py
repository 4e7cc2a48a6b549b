"""Sums and products within each segment of sorted rows. Rows are on the last axis of every argument."""

from dataclasses import dataclass

import numpy as np

from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.common.parallel import cached_property
from proxygap.tasks.stats.grouped_sums import (
    find_run_edges,
    sum_by_key,
    sum_products_by_run,
)


@dataclass(frozen=True, kw_only=True)
class Segmented:
    segment_count: int
    segment: Integers  # by row; ascending

    def sum_by_segment(self, values: Floats) -> Floats:
        if self.segment_count == 1:
            return values.sum(keepdims=True, dtype=float)
        return sum_by_key(self.segment, values, self.segment_count)

    def sum_products(self, terms: Floats, weights: Floats | None = None) -> Floats:
        """The weighted Gram matrices of `terms` (terms, rows), with shape (segments, terms, terms)."""
        return sum_products_by_run(self._segment_edges, terms, weights)

    def combine_terms(self, coefficients: Floats, terms: Floats) -> Floats:
        """The dot product of each row's `terms` (terms, rows) and its segment's `coefficients` (segments, terms)."""
        if self.segment_count == 1:
            return coefficients[0] @ terms
        return np.einsum("gr,gr->r", self.expand_to_rows(coefficients.T), terms)

    def expand_to_rows(self, values: Floats) -> Floats:
        """Repeat `values`, with segments on the last axis, for each row. One segment is left to broadcast."""
        if self.segment_count == 1:
            return values
        return np.repeat(values, np.diff(self._segment_edges), axis=-1)

    def find_segment_rows(self, segment: int) -> slice:
        return slice(*self._segment_edges[segment : segment + 2].tolist())

    @cached_property
    def _segment_edges(self) -> Integers:
        return find_run_edges(self.segment, self.segment_count)
