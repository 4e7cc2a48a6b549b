"""A design's products, and sums by key, against dense matrices."""

from functools import reduce

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

from proxygap.tasks.stats.chunks import add_records
from proxygap.tasks.stats.design import Design
from proxygap.tasks.stats.summaries import KeyedSums, ScatteredSums


@settings(max_examples=25)
@example([30, 30, 30, 7, 3], 20_000)  # the second crossed factor is split
@given(
    st.lists(st.sampled_from([1, 2, 3, 7, 30]), min_size=2, max_size=5), st.sampled_from([1, 30, 900, 20_000])
)
def test_products_equal_those_of_the_dense_matrix(sizes, row_count):
    random = np.random.default_rng(0)
    levels = [random.integers(size, size=row_count) for size in sizes]
    design = Design.from_factors(levels[:-1], sizes[:-1]).add_factor(levels[-1], sizes[-1])
    matrix = np.hstack([np.eye(size)[factor] for factor, size in zip(levels, sizes, strict=True)])
    weights, terms = random.random(row_count), random.random((2, row_count))
    coefficients, starts = random.normal(size=(3, sum(sizes))), np.arange(0, row_count, 7)

    np.testing.assert_allclose(design.compute_exponentials(coefficients, 30), np.exp(coefficients @ matrix.T))
    np.testing.assert_allclose(
        design.sum_products_by_run(weights, starts, coefficients),
        np.add.reduceat(coefficients @ matrix.T * weights, starts, axis=1),
    )
    full_matrix = np.hstack([matrix, terms.T])
    np.testing.assert_allclose(
        design.add_terms(terms).compute_gram(weights), full_matrix.T * weights @ full_matrix
    )


@given(st.sampled_from([50, 100, 500]), st.integers(1, 3))
def test_scattered_sums_add_in_any_grouping(key_count, split_index):
    random = np.random.default_rng(0)
    keys, columns = random.integers(50, size=(4, 20)), random.random((4, 2, 20))
    parts = [ScatteredSums(*part, key_count=key_count) for part in zip(keys, columns, strict=True)]
    total = reduce(add_records, parts[:split_index]) + reduce(add_records, parts[split_index:])
    np.testing.assert_allclose(
        total.compute_sums(), np.einsum("pcr,prk->ck", columns, np.eye(key_count)[keys])
    )


def test_keyed_sums_have_one_zero():
    sums = KeyedSums.from_rows(np.array([2.0, -0.0, -1.0, 0.0]), np.array([1.0, 2.0, 4.0, 8.0]))
    assert (sums.keys.tolist(), sums.sums.tolist()) == ([-1, 0, 2], [[4, 10, 1]])
