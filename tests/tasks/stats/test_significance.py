"""The z-test and q-values, against statsmodels."""

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import proportions_ztest

from proxygap.tasks.stats.multiple_testing import compute_q_values
from proxygap.tasks.stats.normal import compute_p_value, compute_two_proportion_z


def test_the_two_proportion_z_test_matches_statsmodels():
    z = compute_two_proportion_z(counts=np.array([[30], [12]]), totals=np.array([[200], [50]]))
    expected_z, expected_p_value = proportions_ztest([30, 12], [200, 50])
    assert (z[0], compute_p_value(z)[0]) == pytest.approx((abs(expected_z), expected_p_value))


@pytest.mark.parametrize(("counts", "totals"), [([0, 0], [9, 5]), ([9, 5], [9, 5]), ([3, 0], [9, 0])])
def test_the_z_score_is_zero_without_variance_or_a_second_sample(counts, totals):
    assert compute_two_proportion_z(counts=np.array(counts), totals=np.array(totals)) == 0


def test_q_values_match_statsmodels_and_skip_nan():
    p_values = np.array([[0.001, np.nan, 0.04], [0.5, 0.012, 0.011]])
    is_tested, q_values = ~np.isnan(p_values), compute_q_values(p_values)
    np.testing.assert_allclose(q_values[is_tested], multipletests(p_values[is_tested], method="fdr_by")[1])
    assert np.isnan(q_values[~is_tested]).all()
