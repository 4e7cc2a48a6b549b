"""Steps in the mean of a residual along an ordered variable."""

import math
from itertools import pairwise

import numpy as np

from proxygap.tasks.common.arrays import Floats, Integers


def find_change_points(
    counts: Floats, totals: Floats, squares: Floats, starts: Integers, min_variance: float
) -> Integers:
    """One round of binary segmentation: the best split of each interval, where it lowers the Schwarz criterion.

    `counts`, `totals` and `squares` are the residuals' sums for each distinct value, in increasing order. `starts`
    has each interval's first index. A split costs two parameters, its location and its step. It is judged against
    the interval's own variance, or `min_variance` if that is larger.
    """
    penalty, splits = 2 * math.log(counts.sum()), []
    for start, end in pairwise([*starts.tolist(), len(counts)]):
        if end - start < 2:
            continue
        left_counts, left_totals = np.cumsum(counts[start:end]), np.cumsum(totals[start:end])
        count, mean = left_counts[-1], left_totals[-1] / left_counts[-1]
        deviations, left_counts = (left_totals - mean * left_counts)[:-1], left_counts[:-1]
        explained = deviations**2 * count / (left_counts * (count - left_counts))
        variance = (squares[start:end].sum() - explained.max()) / count - mean**2
        if explained.max() > penalty * max(variance, min_variance):
            splits.append(start + 1 + explained.argmax())
    return np.array(splits, np.intp)


def find_roundest_number(low: float, high: float) -> float:
    """The number with the fewest significant digits that is above `low` and at most `high`."""
    if low < 0 <= high:
        return 0.0
    largest_exponent = math.ceil(math.log10(max(abs(low), abs(high))))
    for digits in range(-largest_exponent, 17 - largest_exponent):
        nearest = round(high, digits)
        candidate = nearest if nearest <= high else round(nearest - 10.0**-digits, digits)
        if low < candidate <= high:
            return candidate
    return high
