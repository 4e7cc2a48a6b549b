"""Frequency weights: the number of applications that each row of an aggregated file represents."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.formats import parsing

MAX_TOTAL_WEIGHT = 100_000_000  # over all inputs; the column `n` of `applications` is a 32-bit integer


def parse_weights(column: pa.Array, header: str, *, decimal_comma: bool) -> NDArray[np.int32]:
    """Each row's weight. Raises InputError, naming `header`, unless all are non-negative integers."""
    weights = parsing.parse_numbers(column, decimal_comma=decimal_comma)
    is_invalid = ~(weights >= 0) | (weights != np.floor(weights))
    if is_invalid.any():
        raise InputError(
            f"--weight {header} takes a whole number of applications, 0 or more, in every row. Correct the "
            "blank, negative or fractional values. Sampling weights are not supported.",
            f"Not understood: {format_values(parsing.factorize_column(column.filter(is_invalid))[0].to_pylist())}",
        )
    validate_total_weight(weights.sum())
    return weights.astype(np.int32)


def validate_total_weight(total: float) -> None:
    if total > MAX_TOTAL_WEIGHT:
        raise InputError(
            f"The --weight column sums to over {MAX_TOTAL_WEIGHT:,} applications, which is the limit. Check that it "
            "is a count and not an amount."
        )
