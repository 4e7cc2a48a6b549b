"""Array arithmetic, with matrices stacked on the first axis."""

import numpy as np

from proxygap.tasks.common.arrays import Floats


def divide_or_zero(numerator: Floats, denominator: Floats) -> Floats:
    """The elementwise quotient, and 0 where `denominator` is 0."""
    zeros = np.zeros(np.broadcast(numerator, denominator).shape)
    return np.divide(numerator, denominator, out=zeros, where=denominator != 0)


def make_diagonal_matrices(vectors: Floats) -> Floats:
    """diag(v) for each row v of `vectors`."""
    return vectors[:, :, None] * np.eye(vectors.shape[1])


def compute_outer_products(vectors: Floats) -> Floats:
    """v v' for each row v of `vectors`."""
    return vectors[:, :, None] * vectors[:, None, :]


def multiply_matrices_by_vectors(matrices: Floats, vectors: Floats) -> Floats:
    """The product of each of `matrices` and the corresponding row of `vectors`."""
    return np.einsum("sgh,sh->sg", matrices, vectors)
