"""Exact tests and intervals against SciPy, and their size and coverage by enumeration."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import stats

from proxygap.tasks.stats.exact import ConditionalTables, compute_clopper_pearson
from proxygap.tasks.stats.two_sample import compare_proportions

COUNT = st.integers(0, 6) | st.integers(0, 3000)
TABLES = st.lists(st.tuples(COUNT, COUNT, COUNT, COUNT), min_size=1, max_size=3)


@given(TABLES)
@example([(2_000_000, 400_000, 0, 29), (50_000, 0, 1, 50_000), (0, 0, 0, 0)])
def test_tables_match_scipy(cells):
    tables = ConditionalTables(np.array(cells).T)
    results = zip(cells, tables.compute_p_values(), *tables.compute_odds_ratio_interval(0.05), strict=True)
    for counts, p_value, low, high in results:
        table = np.reshape(counts, (2, 2))
        assert p_value == pytest.approx(stats.fisher_exact(table).pvalue, rel=1e-6, abs=1e-250)
        if table.sum() < 3000:  # SciPy's interval is slow beyond that
            expected = stats.contingency.odds_ratio(table).confidence_interval()
            assert (low, high) == pytest.approx(expected, rel=1e-5)


@given(COUNT, COUNT.filter(bool))
def test_clopper_pearson_matches_scipy(successes, failures):
    for counts in ((successes, failures), (failures, successes)):
        expected = stats.binomtest(counts[0], sum(counts)).proportion_ci()
        assert compute_clopper_pearson(*np.array(counts, float), 0.05) == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize(
    ("sizes", "min_coverage"),
    [((5, 5), 0.92), ((19, 5), 0.95), ((12, 29), 0.95), ((100, 8), 0.95), ((300, 28), 0.95)],
)
def test_intervals_agree_with_the_test_and_keep_their_coverage(sizes, min_coverage):
    """Over all tables, weighted by binomial probability. MOVER undercovers extreme gaps at 5 against 5."""
    size = np.array(sizes)[:, None]
    successes = np.indices(size[:, 0] + 1).reshape(2, -1)
    result = compare_proportions(successes * 1.0, size - successes * 1.0, 0.05)
    is_significant = result.p_value < 0.05
    for (low, high), null_value in ((result.difference, 0), (result.ratio, 1)):
        np.testing.assert_array_equal((low > null_value) | (high < null_value), is_significant)

    rates = [0.02, 0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.98]
    for first in rates:
        for second in rates:
            probability = stats.binom.pmf(successes, size, [[first], [second]]).prod(axis=0)
            if first == second:
                assert probability @ is_significant <= 0.05
            for (low, high), truth in (
                (result.difference, first - second),
                (result.ratio, first / second),
                (result.odds_ratio, first * (1 - second) / (second * (1 - first))),
            ):
                assert probability @ ((low <= truth) & (truth <= high)) >= min_coverage
