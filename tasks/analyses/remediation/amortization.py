"""Level monthly payments, and the part of them that a gap in the rate causes. Rates are annual proportions."""

import numpy as np

from proxygap.tasks.common.arrays import Floats

MONTHS_PER_YEAR = 12


def compute_payment(*, amount: Floats, term: Floats, rate: Floats) -> Floats:
    """The monthly payment that repays `amount` in `term` months."""
    monthly_rate = rate / MONTHS_PER_YEAR
    with np.errstate(invalid="ignore", divide="ignore"):
        factor = monthly_rate / -np.expm1(-term * np.log1p(monthly_rate))
    return amount * np.where(monthly_rate > 0, factor, 1 / term)


def compute_overcharge(
    *, amount: Floats, term: Floats, rate: Floats, gap: Floats, expected_life: float | None
) -> Floats:
    """The payments at `rate` less those at `rate` minus `gap`, over `term` or a shorter `expected_life`.

    The reduced rate is never under 0. The arrays broadcast.
    """
    payment = compute_payment(amount=amount, term=term, rate=rate)
    reduced_payment = compute_payment(amount=amount, term=term, rate=(rate - gap).clip(0))
    return (payment - reduced_payment) * np.minimum(term, expected_life or np.inf)
