"""A design matrix of categorical factors and dense terms, stored as codes.

A dense matrix of rows by levels takes gigabytes for a national file. The same products come from counting codes.
"""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import accumulate, combinations, pairwise
from typing import Self

import numpy as np
from scipy import sparse

from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.common.parallel import cached_property
from proxygap.tasks.stats.crossed_factors import CrossedFactor, compute_max_crossed_size, cross_factors
from proxygap.tasks.stats.grouped_sums import sum_by_key, sum_outer_products, take_rows

MAX_TABLE_SIZE = 1 << 16  # a table of sums for two crossed factors stays in the processor's cache


@dataclass(frozen=True, kw_only=True)
class Design:
    """The columns are each factor's levels in order, and then the dense `terms` (terms by rows)."""

    factors: Sequence[CrossedFactor]
    factor_sizes: Sequence[int]
    terms: Floats

    @classmethod
    def from_factors(cls, levels: Sequence[Integers], sizes: Sequence[int]) -> Self:
        """`levels` has, for each factor, every row's level, from 0 to that factor's size."""
        row_count = len(levels[0])
        factors = cross_factors(levels, sizes, compute_max_crossed_size(row_count), 0)
        return cls(factors=factors, factor_sizes=sizes, terms=np.zeros((0, row_count)))

    @property
    def level_count(self) -> int:
        return self.factors[-1].columns.stop

    @property
    def column_count(self) -> int:
        return self.level_count + len(self.terms)

    @property
    def blocks(self) -> list[Integers]:
        """The column indices of each factor, and then of the dense terms if there are any."""
        return list_blocks([*self.factor_sizes, len(self.terms)])

    def take_rows(self, rows: Integers | slice) -> "Design":
        factors = [replace(factor, codes=take_rows(factor.codes, rows)) for factor in self.factors]
        return Design(factors=factors, factor_sizes=self.factor_sizes, terms=take_rows(self.terms, rows))

    def add_factor(self, levels: Integers, size: int) -> "Design":
        *factors, last = self.factors
        if last.size * size <= compute_max_crossed_size(len(levels)):
            factors.append(last.add_factor(levels, size))
        else:
            factors += [last, *cross_factors([levels], [size], size, self.level_count)]
        return Design(factors=factors, factor_sizes=[*self.factor_sizes, size], terms=self.terms)

    def add_terms(self, terms: Floats) -> "Design":
        return Design(factors=self.factors, factor_sizes=self.factor_sizes, terms=terms)

    def multiply_coefficients(self, coefficients: Floats) -> Floats:
        """X b, one value per row. Coefficients past the design's columns are ignored."""
        parts = (
            take_rows(factor.expand_to_codes(coefficients[factor.columns]), factor.codes)
            for factor in self.factors
        )
        product = reduce(operator.iadd, parts)
        if len(self.terms):
            product += coefficients[self.level_count : self.column_count] @ self.terms
        return product

    def compute_exponentials(self, coefficients: Floats, max_exponent: float) -> Floats:
        """exp(X b) for each row b of `coefficients`, as a product over the factors, whose exponents are clipped."""
        exponents = (factor.expand_to_codes(coefficients.T[factor.columns]).T for factor in self.factors)
        parts = (
            take_rows(np.exp(by_code.clip(-max_exponent, max_exponent), order="C"), factor.codes)
            for factor, by_code in zip(self.factors, exponents, strict=True)
        )
        return reduce(operator.imul, parts)

    def sum_columns(self, weights: Floats) -> Floats:
        """X' w, one value per column."""
        return np.concatenate([self._sum_levels(weights), self.terms @ weights])

    def _sum_levels(self, weights: Floats) -> Floats:
        return np.concatenate(
            [factor.sum_by_column(sum_by_key(factor.codes, weights, factor.size)) for factor in self.factors]
        )

    def compute_gram(self, weights: Floats) -> Floats:
        """X' diag(w) X."""
        gram, tables = np.zeros((self.column_count, self.column_count)), {}
        for index, part, keys in self._table_keys:
            factor = self.factors[index]
            tables[index] = sum_by_key(keys, weights, factor.size * part.size).reshape(factor.size, part.size)
            block = part.sum_by_column(factor.sum_by_column(tables[index]).T)
            gram[part.columns, factor.columns], gram[factor.columns, part.columns] = block, block.T
        for index, factor in enumerate(self.factors):
            sums = (
                tables[index].sum(axis=1)
                if index in tables
                else sum_by_key(factor.codes, weights, factor.size)
            )
            gram[factor.columns, factor.columns] = factor.compute_gram(sums)
        if len(self.terms):
            dense, levels = slice(self.level_count, None), slice(self.level_count)
            gram[dense, dense] = sum_outer_products(self.terms, weights)
            gram[dense, levels] = [self._sum_levels(weights * term) for term in self.terms]
            gram[levels, dense] = gram[dense, levels].T
        return gram

    @cached_property
    def _table_keys(self) -> list[tuple[int, CrossedFactor, Integers]]:
        """The index of each factor, with each part of each later factor, and the rows' keys in the table of both."""
        tables = []
        for (index, factor), (_, later) in combinations(enumerate(self.factors), 2):
            for part in later.split_by_size(MAX_TABLE_SIZE // factor.size):
                keys = factor.codes * part.size
                keys += later.codes if part.sizes == later.sizes else take_rows(part.codes, later.codes)
                tables.append((index, part, keys))
        return tables

    def sum_products_by_run(self, weights: Floats, starts: Integers, coefficients: Floats) -> Floats:
        """The sums of `weights` times X b over runs of rows, for each row b of `coefficients`: (vectors, runs).

        The design must have no dense terms.
        """
        factor_count = len(self.factors)
        by_code = np.vstack(
            [factor.expand_to_codes(coefficients.T[factor.columns]) for factor in self.factors]
        )
        edges = np.append(starts, len(weights)).astype(np.int32) * factor_count
        by_run = sparse.csr_array(
            (weights.repeat(factor_count), self._stacked_codes, edges), (len(starts), len(by_code))
        )
        return (by_run @ by_code).T

    @cached_property
    def _stacked_codes(self) -> Integers:
        """Row by row, each factor's code among the codes of all factors."""
        offsets = accumulate((factor.size for factor in self.factors), initial=0)
        codes = [factor.codes + offset for factor, offset in zip(self.factors, offsets, strict=False)]
        return np.stack(codes, axis=1, dtype=np.int32).ravel()

    def build_indicator_matrix(self) -> sparse.csr_array:
        """The factors' columns, as rows by levels."""
        return sparse.hstack([factor.build_indicator_matrix() for factor in self.factors], format="csr")


@dataclass(frozen=True, kw_only=True)
class ReplicatedDesign:
    """Each row of `base` once per level of a last factor. Arrays by row have shape (`size`, rows of `base`)."""

    base: Design
    size: int

    @property
    def column_count(self) -> int:
        return self.base.column_count + self.size

    level_count = column_count

    @property
    def blocks(self) -> list[Integers]:
        return [*self.base.blocks, np.arange(self.base.column_count, self.column_count)]

    def multiply_coefficients(self, coefficients: Floats) -> Floats:
        return self.base.multiply_coefficients(coefficients) + coefficients[-self.size :, None]

    def sum_columns(self, weights: Floats) -> Floats:
        return np.concatenate([self.base.sum_columns(weights.sum(axis=0)), weights.sum(axis=1)])

    def compute_gram(self, weights: Floats) -> Floats:
        cross = np.array([self.base.sum_columns(level_weights) for level_weights in weights])
        base_gram = self.base.compute_gram(weights.sum(axis=0))
        return np.block([[base_gram, cross.T], [cross, np.diag(weights.sum(axis=1))]])


def list_blocks(sizes: Sequence[int]) -> list[Integers]:
    """The column indices of consecutive blocks of `sizes`, omitting the empty ones."""
    return [np.arange(start, end) for start, end in pairwise(accumulate(sizes, initial=0)) if end > start]
