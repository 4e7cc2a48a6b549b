"""Exact inference for binomial counts and 2x2 tables, vectorized over tables.

SciPy's `fisher_exact` and `odds_ratio` take about a millisecond per table, and a run can have tens of thousands.
"""

import numpy as np

from proxygap.tasks.common.arrays import Floats, Integers

TIE_TOLERANCE = 1e-7  # relative difference under which two tables are equally probable, as in R's fisher.test
NEWTON_TOLERANCE = 1e-5  # on the last step in the log odds ratio; the remaining error is about its square
MAX_NEWTON_ITERATIONS = 100


def compute_clopper_pearson(successes: Floats, failures: Floats, alpha: float) -> tuple[Floats, Floats]:
    """The central 1 - `alpha` interval of a binomial proportion. Counts may be fractional effective counts."""
    from scipy.special import betaincinv

    low = np.where(successes > 0, betaincinv(successes, failures + 1, alpha / 2), 0)
    high = np.where(failures > 0, betaincinv(successes + 1, failures, 1 - alpha / 2), 1)
    return low, high


class ConditionalTables:
    """The distribution of each table's first cell, given the table's margins.

    `counts` has shape (4, tables) and holds a, b, c and d of [[a, b], [c, d]]. The supports of all tables are
    concatenated, so the cost is the sum of their lengths.
    """

    def __init__(self, counts: Integers) -> None:
        from scipy.special import gammaln

        self._counts = a, b, c, d = counts
        self._below, self._above = np.minimum(a, d), np.minimum(b, c)
        self._lengths = self._below + self._above + 1
        self._starts = np.cumsum(self._lengths) - self._lengths
        observed_index = self._starts + self._below
        # The first cell of each possible table, minus the observed first cell.
        self._offset = np.arange(self._lengths.sum()) - self._expand_to_support(observed_index)
        log_weight = -sum(
            gammaln(self._expand_to_support(count) + sign * self._offset + 1)
            for count, sign in zip(counts, (1, -1, -1, 1), strict=True)
        )
        self._log_weight = log_weight - self._expand_to_support(np.take(log_weight, observed_index))

    def compute_p_values(self) -> Floats:
        """Fisher's two-sided test: the probability of all tables that are no more probable than the observed."""
        weight = self._compute_weights(self._log_weight)
        return self._sum_by_table(weight * (self._log_weight <= TIE_TOLERANCE)) / self._sum_by_table(weight)

    def compute_odds_ratio_interval(self, alpha: float) -> tuple[Floats, Floats]:
        """Cornfield's central 1 - `alpha` interval of ad / bc. A zero cell makes one limit 0 or infinite."""
        log_low = self._solve_limit(alpha / 2, sign=1, is_finite=self._below > 0)
        log_high = self._solve_limit(alpha / 2, sign=-1, is_finite=self._above > 0)
        return np.exp(log_low), np.exp(log_high)

    def _solve_limit(self, tail_probability: float, *, sign: int, is_finite: Floats) -> Floats:
        """The log odds ratio at which the upper tail (`sign` 1) or lower tail (-1) has `tail_probability`.

        Newton's method on the logit of the tail probability, whose slope is at least 1, from Woolf's limit.
        """
        from scipy.special import logit, ndtri

        a, b, c, d = corrected = self._counts + 0.5
        woolf_error = np.sqrt((1 / corrected).sum(axis=0))
        limit = np.log(a * d / (b * c)) + sign * ndtri(tail_probability) * woolf_error
        is_in_tail = sign * self._offset >= 0
        for _ in range(MAX_NEWTON_ITERATIONS):
            weight = self._compute_weights(self._log_weight + self._expand_to_support(limit) * self._offset)
            tail, rest = weight * is_in_tail, weight * ~is_in_tail
            tail_sum, rest_sum = self._sum_by_table(tail), self._sum_by_table(rest)
            with np.errstate(divide="ignore", invalid="ignore"):
                slope = (
                    self._sum_by_table(tail * self._offset) / tail_sum
                    - self._sum_by_table(rest * self._offset) / rest_sum
                )
                step = np.where(is_finite, (np.log(tail_sum / rest_sum) - logit(tail_probability)) / slope, 0)
            limit -= step
            if (np.abs(step) < NEWTON_TOLERANCE).all():
                return np.where(is_finite, limit, -sign * np.inf)
        raise ArithmeticError(f"An odds ratio limit did not converge in {MAX_NEWTON_ITERATIONS} iterations.")

    def _compute_weights(self, log_weight: Floats) -> Floats:
        """Scaled so that each table's largest weight is 1."""
        return np.exp(log_weight - self._expand_to_support(np.maximum.reduceat(log_weight, self._starts)))

    def _expand_to_support(self, per_table: Floats) -> Floats:
        return np.repeat(per_table, self._lengths)

    def _sum_by_table(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._starts)
