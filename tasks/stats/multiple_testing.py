"""Control of the false discovery rate."""

import numpy as np

from proxygap.tasks.common.arrays import Floats


def compute_q_values(p_values: Floats) -> Floats:
    """Benjamini-Yekutieli adjusted p-values, which are valid under any dependence between the tests.

    All elements of `p_values`, of any shape, are one family. A NaN is not counted as a test, and stays NaN.
    """
    family = p_values.ravel()
    test_count = np.count_nonzero(~np.isnan(family))
    order = np.argsort(family)[:test_count]
    ranks = np.arange(1, test_count + 1)
    scaled = family[order] * test_count * (1 / ranks).sum() / ranks
    q_values = np.full(len(family), np.nan)
    q_values[order] = np.minimum.accumulate(scaled[::-1])[::-1].clip(max=1)
    return q_values.reshape(p_values.shape)
