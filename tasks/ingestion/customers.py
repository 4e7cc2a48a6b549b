"""Customer ids as integers, by which standard errors are clustered. The ids themselves are not kept."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxygap.tasks.domain.tokens import MISSING_TOKENS
from proxygap.tasks.formats import parsing

CUSTOMER_ID = "customer_id"  # the role


def hash_customer_ids(column: pa.Array) -> NDArray[np.int64]:
    """A positive 63-bit hash of each id, or 0 for a blank. Case, leading zeros and a trailing ".0" are ignored."""
    from pandas.util import hash_array  # a run without customer ids does not load pandas

    text, indices = parsing.factorize_column(column)
    text = pc.utf8_lower(text)
    ids = pc.ascii_ltrim(pc.replace_substring_regex(text, r"^(\d+)\.0+$", r"\1"), "0")
    is_blank = pc.or_(pc.is_in(text, pa.array(sorted(MISSING_TOKENS))), pc.equal(ids, ""))
    hashes = (hash_array(ids.to_numpy(zero_copy_only=False), categorize=False) >> 1).astype(np.int64)
    return np.where(is_blank.to_numpy(zero_copy_only=False), 0, hashes.clip(1)).take(indices)
