import numpy as np

RATES = np.linspace(5, 7, 200)
COUNTS = np.ones(201)


def make_column(last_value):
    return {"column": "rate", "values": np.append(RATES, last_value), "counts": COUNTS}


def make_performance(unoriginated_values):
    values = np.concatenate([np.arange(100) % 2, unoriginated_values])
    return {"column": "bad", "values": values, "counts": np.ones(120), "is_originated": np.arange(120) < 100}


EXAMPLES = {
    "constant_outcomes": (
        {"outcomes": ["approval", "fee"], "varying_count": 0},
        {"outcomes": ["approval", "fee"], "varying_count": 1},
    ),
    "likely_sentinel": (make_column(999), make_column(9)),
    "extreme_outliers": (make_column(612), make_column(12)),
    "values_without_loan": (
        {"column": "fee", "unoriginated_count": 1},
        {"column": "fee", "unoriginated_count": 0},
    ),
    "sparse_outcome": (
        {"column": "fee", "value_count": 74, "originated_count": 100},
        {"column": "fee", "value_count": 75, "originated_count": 100},
    ),
    "performance_without_loan": (make_performance(np.zeros(20)), make_performance(np.arange(20) % 2)),
    "banded_identifier": (
        {"column": "dealer_id", "values": np.arange(26.0)},
        {"column": "balance_with_lender", "values": RATES},
    ),
    "mixed_units": (
        {"column": "amount", "medians": [(200, "a.csv"), (200_000, "b.csv")]},
        {"column": "amount", "medians": [(2_000, "a.csv"), (200_000, "b.csv")]},
    ),
}
