"""Text columns of simulated files."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc


def decode_labels(labels: Sequence[str], indices: Any) -> pa.Array:
    return pa.array(labels, pa.string()).take(np.asarray(indices, np.int32))


def format_padded(numbers: Any, width: int, prefix: str = "") -> pa.Array:
    return pc.binary_join_element_wise(
        prefix, pc.utf8_lpad(pa.array(numbers).cast(pa.string()), width, "0"), ""
    )


def format_leis(lender_indices: Any) -> pa.Array:
    """Identifiers of an LEI's length, which no real lender has."""
    return format_padded(lender_indices, 11, "SIMULATED")
