"""Sums by key, and over runs of sorted rows. Rows are on the last axis.

`starts` holds each run's first row. `edges` also holds the end of the last run, and allows empty runs.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxygap.tasks.common.arrays import Flags, Floats, Integers

MAX_BLOCK_PRODUCTS = 1 << 19  # OpenBLAS multiplies matrices up to a million products without repacking them
MAX_LOOPED_RUNS = 200  # up to this count, one matrix product per run is fastest
MAX_PAIRWISE_TERMS = 8  # above this count, one pass per pair of terms is slower still


def flag_run_starts(*columns: NDArray[Any]) -> Flags:
    """True at the first row, and at each row that differs from the previous one in any of `columns`."""
    is_start = np.zeros(len(columns[0]), bool)
    is_start[:1] = True
    for column in columns:
        is_start[1:] |= column[1:] != column[:-1]
    return is_start


def flag_repeated_keys(is_start: Flags) -> Flags:
    """True in each run of two or more rows. `is_start` is the result of `flag_run_starts`."""
    return ~is_start | ~np.roll(is_start, -1)


def find_run_edges(sorted_keys: Integers, key_count: int) -> Integers:
    """The edges of the runs of the keys in range(`key_count`)."""
    return np.searchsorted(sorted_keys, np.arange(key_count + 1, dtype=sorted_keys.dtype))


def take_rows(values: NDArray[Any], indices: Integers | slice) -> NDArray[Any]:
    """`values[..., indices]` for valid `indices`. Without the bounds check it takes a third of the time."""
    if isinstance(indices, slice):
        return values[..., indices]
    return values.take(indices, axis=-1, mode="clip")


def convert_to_slice(indices: Integers) -> Integers | slice:
    """A slice in place of consecutive `indices`, so that selecting them copies nothing."""
    is_consecutive = (
        len(indices)
        and int(indices[-1]) - int(indices[0]) == len(indices) - 1
        and (indices[1:] > indices[:-1]).all()
    )
    return slice(indices[0], indices[-1] + 1) if is_consecutive else indices


def sum_by_key(keys: Integers, values: Floats, key_count: int) -> Floats:
    """The sum of `values` for each key in range(`key_count`). The rows need not be sorted."""
    return np.bincount(keys, values, key_count).astype(float, copy=False)  # an empty input gives integers


def sum_runs(values: Floats, starts: Integers) -> Floats:
    """The sum of `values` over each run. If every run has one row, the result is `values` itself."""
    row_count = values.shape[-1]
    if len(starts) == row_count:
        return values
    if len(starts) < 0.7 * row_count:
        # `reduceat` releases the GIL only for a one-dimensional array.
        flat_starts = np.arange(0, values.size, row_count)[:, None] + starts
        return np.add.reduceat(values.ravel(), flat_starts.ravel()).reshape(*values.shape[:-1], -1)
    # Most runs have one row, and `reduceat` has a high cost per run.
    is_continuation = np.ones(row_count, bool)
    is_continuation[starts] = False
    continuation_rows = np.flatnonzero(is_continuation)
    run_indices = continuation_rows - np.arange(1, len(continuation_rows) + 1)
    sums = values.take(starts, axis=-1)
    for term_sums, term in zip(np.atleast_2d(sums), np.atleast_2d(values), strict=True):
        np.add.at(term_sums, run_indices, term.take(continuation_rows))
    return sums


def sum_outer_products(terms: Floats, weights: Floats | None = None) -> Floats:
    """The Gram matrix `(terms * weights) @ terms.T`, in blocks that stay in the processor's cache."""
    products, block_rows = np.zeros((len(terms), len(terms))), MAX_BLOCK_PRODUCTS // max(len(terms), 8) ** 2
    for start in range(0, terms.shape[1], block_rows):
        rows = slice(start, start + block_rows)
        products += (terms[:, rows] * (1 if weights is None else weights[rows])) @ terms[:, rows].T
    return products


def sum_products_by_run(edges: Integers, terms: Floats, weights: Floats | None = None) -> Floats:
    """The Gram matrix `(terms * weights) @ terms.T` over each run's rows, with shape (runs, terms, terms)."""
    run_count, term_count = len(edges) - 1, len(terms)
    if run_count <= MAX_LOOPED_RUNS or term_count > MAX_PAIRWISE_TERMS:
        return np.array(
            [
                sum_outer_products(terms[:, start:end], None if weights is None else weights[start:end])
                for start, end in pairwise(edges.tolist())
            ]
        )
    # One pass per pair of terms, since NumPy holds the GIL during small matrix products.
    is_nonempty = edges[1:] > edges[:-1]
    starts = edges[:-1][is_nonempty]
    row_products = np.empty(terms.shape[1])
    nonempty_products = np.empty((term_count, term_count, len(starts)))
    for first, term in enumerate(terms):
        weighted = term if weights is None else term * weights
        for second in range(first, term_count):
            np.multiply(weighted, terms[second], out=row_products)
            nonempty_products[first, second] = np.add.reduceat(row_products, starts)
            nonempty_products[second, first] = nonempty_products[first, second]
    products = np.zeros((run_count, term_count, term_count))
    products[is_nonempty] = nonempty_products.T
    return products
