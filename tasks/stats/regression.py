"""Least squares and the logit on frequency-weighted rows, with collinear and separated levels allowed."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import cholesky
from scipy.linalg.lapack import dpstrf, dtrtri

from proxygap.tasks.common.arrays import Flags, Floats, Integers
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.design import Design, ReplicatedDesign

MAX_ITERATIONS = 200
MAX_STEP = 4  # in log odds; a longer Newton step can overshoot
MAX_CONTRACTION = 0.1  # the ratio of a step to the one before, above which the Hessian is computed again
CONVERGENCE_TOLERANCE = 1e-11  # of the Newton decrement, which is twice the remaining log-likelihood
STEP_TOLERANCE = 1e-7  # in log odds; the last step is still taken, and leaves about its square
COLLINEARITY_TOLERANCE = 1e-10  # the share of a column's sum of squares that earlier columns leave
# Offsets that stand for infinite coefficients. Each outweighs any sum of later ones, and saturates the logit.
SEPARATION_OFFSETS = 1e300 / 1e3 ** np.arange(90)


class ConvergenceError(ArithmeticError):
    """The fit did not converge in `MAX_ITERATIONS` Newton steps."""


@dataclass(frozen=True, kw_only=True)
class Observations:
    """Rows of `design` that each stand for `counts` observations, whose outcomes sum to `totals`."""

    design: Design | ReplicatedDesign
    counts: Floats
    totals: Floats

    def zero_rows(self, is_kept: Flags) -> "Observations":
        """The observations with no weight outside `is_kept`."""
        return (
            self
            if is_kept.all()
            else replace(self, counts=self.counts * is_kept, totals=self.totals * is_kept)
        )

    def zero_separated_rows(self, offsets: Floats) -> "Observations":
        return (
            self.zero_rows(self.design.multiply_coefficients(np.abs(offsets)) == 0) if offsets.any() else self
        )


@dataclass(frozen=True, kw_only=True)
class ColumnSelection:
    """Flags by column."""

    is_base: Flags
    is_estimated: Flags  # neither empty, nor a base level, nor a combination of earlier columns
    is_identified: Flags  # estimated, and not part of a combination that equals an omitted column


@dataclass(frozen=True, kw_only=True)
class RegressionFit:
    is_logit: bool
    coefficients: Floats  # finite; a column that is not estimated keeps its starting value
    offsets: Floats  # nonzero for a separated level, whose maximum-likelihood coefficient is infinite
    columns: ColumnSelection
    inverse_hessian: Floats  # zero outside the estimated columns; for least squares, the inverse of X'X

    def predict_linear(self, design: Design | ReplicatedDesign) -> Floats:
        return design.multiply_coefficients(self.coefficients + self.offsets)

    def apply_link(self, linear_predictor: Floats) -> Floats:
        return compute_logistic(linear_predictor) if self.is_logit else linear_predictor

    def predict_mean(self, design: Design | ReplicatedDesign) -> Floats:
        return self.apply_link(self.predict_linear(design))


def fit_regression(
    observations: Chunks[Observations],
    *,
    is_logit: bool,
    base_column: int | None = None,
    start: Floats | None = None,
    start_hessian: Floats | None = None,
) -> RegressionFit:
    """Fit by Newton's method. The gradient and the Hessian are sums, so each step is a pass over `observations`.

    The first factor must be the intercept. Each other factor's base is its level of most weight, except that
    `base_column` is the base of the last block of columns. `start_hessian` is X'X for least squares, and for a logit
    any approximation that gives weight to the same rows.
    """
    design = observations.load_first().design
    coefficients, offsets = np.zeros((2, design.column_count))
    if start is not None:
        coefficients[: len(start)] = start
    if is_logit:
        offsets = find_separated_levels(observations, base_column)
        observations = observations.map(lambda rows: rows.zero_separated_rows(offsets))

    def sum_derivatives(rows: Observations, *, has_hessian: bool) -> tuple[Floats, Any]:
        linear_predictor = rows.design.multiply_coefficients(coefficients)
        mean = compute_logistic(linear_predictor) if is_logit else linear_predictor
        expected = rows.counts * mean
        gradient = rows.design.sum_columns(rows.totals - expected)
        if not has_hessian:
            return gradient, None
        return gradient, rows.design.compute_gram(expected * (1 - mean) if is_logit else rows.counts)

    is_exact = start_hessian is None or bool(offsets.any())  # whether `gram` is at the current coefficients
    gradient, gram = observations.sum(partial(sum_derivatives, has_hessian=is_exact))
    if not is_exact:
        gram = start_hessian
    columns = select_columns(gram, design.blocks, base_column)
    inverse, previous_size = invert_gram(gram, columns.is_estimated), np.inf
    for _ in range(MAX_ITERATIONS):
        step = inverse @ gradient
        size = np.abs(step).max()
        is_converged = size < STEP_TOLERANCE or gradient @ step < CONVERGENCE_TOLERANCE
        if not is_logit or (is_converged and is_exact):
            return RegressionFit(
                is_logit=is_logit,
                coefficients=coefficients + step,
                offsets=offsets,
                columns=columns,
                inverse_hessian=inverse,
            )
        coefficients += step / max(1, size / MAX_STEP)
        # The Hessian is the costly part. It is reused while the steps shrink fast, until the next will be the last.
        contraction, previous_size = size / previous_size, size
        is_exact = is_converged or contraction > MAX_CONTRACTION or 0 < size * contraction < STEP_TOLERANCE
        gradient, gram = observations.sum(partial(sum_derivatives, has_hessian=is_exact))
        if is_exact:
            inverse = invert_gram(gram, columns.is_estimated)
    raise ConvergenceError


def compute_logistic(log_odds: Floats) -> Floats:
    """As `scipy.special.expit`, which is not vectorized and takes several times as long."""
    with np.errstate(over="ignore"):
        result = np.negative(log_odds, dtype=float)
        np.exp(result, out=result)
    result += 1
    return np.reciprocal(result, out=result)


def find_separated_levels(observations: Chunks[Observations], base_column: int | None = None) -> Floats:
    """Offsets by which levels with a single outcome predict it.

    Removing their rows may leave another level with one outcome, so the search repeats. With a `base_column`, its
    block is searched only once the others have no such level: an outcome that they determine is not that block's.
    """
    design = observations.load_first().design
    offsets = np.zeros(design.column_count)
    first_deferred = design.column_count if base_column is None else design.blocks[-1][0]

    def count_outcomes(rows: Observations) -> Floats:
        rows = rows.zero_separated_rows(offsets)
        outcome_flags = rows.totals > 0, rows.totals < rows.counts
        return np.array([rows.design.sum_columns(flags.astype(float)) for flags in outcome_flags])

    for magnitude in SEPARATION_OFFSETS:
        successes, failures = observations.sum(count_outcomes)
        direction = np.sign(successes) - np.sign(failures)
        direction[first_deferred if direction[:first_deferred].any() else design.level_count :] = 0
        if not direction.any():
            break
        offsets += magnitude * direction
    return offsets


def select_columns(gram: Floats, blocks: list[Integers], base_column: int | None = None) -> ColumnSelection:
    """Choose linearly independent columns, preferring earlier blocks. See `fit_regression` for the base levels."""
    diagonal = np.diag(gram)
    is_base = np.zeros(len(gram), bool)
    for block in blocks[1:]:
        is_last = base_column is not None and block is blocks[-1]
        is_base[base_column if is_last else block[diagonal[block].argmax()]] = True
    is_candidate = (diagonal > 0) & ~is_base
    scale = np.sqrt(np.where(is_candidate, diagonal, np.inf))
    correlation = gram / np.outer(scale, scale)
    remainder, is_estimated = correlation.copy(), np.zeros(len(gram), bool)
    for block in blocks:
        candidates = block[np.diag(remainder)[block] > COLLINEARITY_TOLERANCE]
        if len(candidates):
            _, pivots, rank, _ = dpstrf(remainder[candidates][:, candidates], tol=COLLINEARITY_TOLERANCE)
            kept, later = candidates[pivots[:rank] - 1], slice(block[-1] + 1, None)
            is_estimated[kept] = True
            cross = remainder[kept, later]
            remainder[later, later] -= cross.T @ np.linalg.solve(remainder[kept][:, kept], cross)
    is_identified = is_estimated.copy()
    if (is_omitted := is_candidate & ~is_estimated).any():
        combinations = invert_gram(correlation, is_estimated) @ correlation[:, is_omitted]
        is_identified &= np.abs(combinations).max(axis=1) < COLLINEARITY_TOLERANCE**0.5
    return ColumnSelection(is_base=is_base, is_estimated=is_estimated, is_identified=is_identified)


def invert_gram(gram: Floats, is_estimated: Flags) -> Floats:
    """The inverse over the estimated columns, and zero elsewhere."""
    inverse, columns = np.zeros_like(gram), np.ix_(is_estimated, is_estimated)
    if is_estimated.any():
        # Where a combination of levels separates the outcome, its weights vanish. The ridge keeps the factorization.
        block = gram[columns] + np.diag(1e-13 * (1 + np.diag(gram)[is_estimated]))
        factor_inverse, _ = dtrtri(cholesky(block, check_finite=False))
        inverse[columns] = factor_inverse @ factor_inverse.T
    return inverse
