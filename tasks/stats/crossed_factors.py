"""Consecutive categorical factors combined into one code, so that one pass over the rows serves them all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise

import numpy as np
from scipy import sparse

from proxygap.tasks.common.arrays import Floats, Integers

MIN_CROSSED_SIZE, MAX_CROSSED_SIZE = 1 << 5, 1 << 10
MIN_ROWS_PER_CODE = 16  # with fewer, the codes cost more than the passes that crossing saves


@dataclass(frozen=True, kw_only=True)
class CrossedFactor:
    codes: Integers  # by row
    columns: slice  # of the factors' levels, in the design
    sizes: tuple[int, ...]  # of the factors

    @property
    def size(self) -> int:
        return math.prod(self.sizes)

    def add_factor(self, levels: Integers, size: int) -> "CrossedFactor":
        return CrossedFactor(
            codes=combine_levels([self.codes, levels], [self.size, size]),
            columns=slice(self.columns.start, self.columns.stop + size),
            sizes=(*self.sizes, size),
        )

    def split_by_size(self, max_size: int) -> list["CrossedFactor"]:
        """The same factors, crossed up to `max_size`. The rows of each part are this factor's codes."""
        return _cross_code_levels(self.sizes, max_size, self.columns.start)

    def expand_to_codes(self, by_column: Floats) -> Floats:
        """For each code, the sum of `by_column` over its levels."""
        return by_column if len(self.sizes) == 1 else _build_code_matrices(self.sizes).indicators @ by_column

    def sum_by_column(self, by_code: Floats) -> Floats:
        """Convert sums by code, on the first axis, to sums by column."""
        return by_code if len(self.sizes) == 1 else _build_code_matrices(self.sizes).transposed @ by_code

    def compute_gram(self, by_code: Floats) -> Floats:
        """The Gram matrix of this factor's columns, from the weight of each code."""
        if len(self.sizes) == 1:
            return np.diag(by_code)
        return (_build_code_matrices(self.sizes).products @ by_code).reshape(sum(self.sizes), -1)

    def build_indicator_matrix(self) -> sparse.csr_array:
        """Rows by this factor's columns."""
        return _build_code_matrices(self.sizes).indicators[self.codes]


@dataclass(frozen=True, kw_only=True)
class _CodeMatrices:
    indicators: sparse.csr_array  # codes by columns
    transposed: sparse.csc_array  # stored, since transposing takes as long as a product
    products: sparse.csc_array  # pairs of columns by codes


def compute_max_crossed_size(row_count: int) -> int:
    return min(max(row_count // MIN_ROWS_PER_CODE, MIN_CROSSED_SIZE), MAX_CROSSED_SIZE)


def cross_factors(
    levels: Sequence[Integers], sizes: Sequence[int], max_size: int, first_column: int
) -> list[CrossedFactor]:
    """Cross each longest run of factors that has at most `max_size` codes. A larger factor stays alone."""
    starts, boundaries = list(accumulate(sizes, initial=first_column)), [0]
    for index in range(1, len(sizes)):
        if math.prod(sizes[boundaries[-1] : index + 1]) > max_size:
            boundaries.append(index)
    return [
        CrossedFactor(
            codes=combine_levels(levels[first:end], sizes[first:end]),
            columns=slice(starts[first], starts[end]),
            sizes=tuple(sizes[first:end]),
        )
        for first, end in pairwise([*boundaries, len(sizes)])
    ]


def combine_levels(levels: Sequence[Integers], sizes: Sequence[int]) -> Integers:
    """One mixed-radix code per row. The product of `sizes` must be under 2**63."""
    codes = levels[0].astype(np.intp)
    for factor, size in zip(levels[1:], sizes[1:], strict=True):
        codes *= size
        codes += factor
    return codes


def _list_code_levels(sizes: tuple[int, ...]) -> Integers:
    """Shape (factors, codes)."""
    return np.indices(sizes).reshape(len(sizes), -1)


@lru_cache(256)
def _cross_code_levels(sizes: tuple[int, ...], max_size: int, first_column: int) -> list[CrossedFactor]:
    return cross_factors(list(_list_code_levels(sizes)), sizes, max_size, first_column)


@lru_cache(256)
def _build_code_matrices(sizes: tuple[int, ...]) -> _CodeMatrices:
    columns, column_count = _list_code_levels(sizes).T + np.cumsum([0, *sizes[:-1]]), sum(sizes)
    pairs = (columns[:, :, None] * column_count + columns[:, None, :]).reshape(len(columns), -1)
    indicators = _build_indicators(columns, column_count)
    return _CodeMatrices(
        indicators=indicators, transposed=indicators.T, products=_build_indicators(pairs, column_count**2).T
    )


def _build_indicators(columns: Integers, column_count: int) -> sparse.csr_array:
    """The matrix with a 1 at each of a row's `columns`, which has shape (rows, ones per row)."""
    row_starts = np.arange(0, columns.size + 1, columns.shape[1])
    return sparse.csr_array(
        (np.ones(columns.size), columns.ravel(), row_starts), (len(columns), column_count)
    )
