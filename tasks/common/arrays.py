"""Type aliases for NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[Any]  # of float64; numpy's own hints lose track of that too often
Integers = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]
