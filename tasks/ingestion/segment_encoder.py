"""Segment labels as integers, on which the database groups and joins in half the time."""

from collections.abc import Sequence
from threading import Lock

import pyarrow as pa

from proxygap.tasks.common import limits


class SegmentEncoder:
    """Shared by all input tables. Threads assign the integers in any order, so no result may depend on it."""

    def __init__(self, by: Sequence[str]) -> None:
        self._option, self._lock = f"--by {' with '.join(by)}", Lock()
        self._labels, self._taken_count = pa.array([], pa.string()), 0

    def encode_labels(self, text: pa.DictionaryArray) -> pa.Array:
        """The integer of each row's label."""
        with self._lock:
            encoded = pa.concat_arrays([self._labels, text.dictionary]).dictionary_encode()
            numbers, self._labels = encoded.indices[len(self._labels) :], encoded.dictionary
        limits.validate_distinct_count(self._option, len(encoded.dictionary), limits.MAX_SEGMENTS)
        return numbers.take(text.indices)

    def take_new_labels(self) -> list[str]:
        """The labels added since the last call, in the order of their integers."""
        new_labels, self._taken_count = self._labels[self._taken_count :], len(self._labels)
        return new_labels.to_pylist()
