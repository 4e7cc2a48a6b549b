"""Summaries of a column that merge with `+`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.stats.grouped_sums import flag_run_starts, sum_by_key, sum_runs

MAX_EXACT_KEYS = 1 << 17  # more than the census tracts of the nation


@dataclass(frozen=True, kw_only=True)
class Moments:
    """Of the frequency-weighted values that are not NaN."""

    count: float = 0.0
    mean: float = 0.0
    squared_deviations: float = 0.0
    minimum: float = np.inf
    maximum: float = -np.inf
    is_binary: bool = True
    has_missing: bool = False

    @classmethod
    def from_values(cls, values: Floats, weights: Floats) -> "Moments":
        has_value = ~np.isnan(values)
        if has_missing := not has_value.all():
            values, weights = values[has_value], weights[has_value]
        if not len(values):
            return cls(has_missing=has_missing)
        mean = np.average(values, weights=weights)
        return cls(
            count=weights.sum(),
            mean=mean,
            squared_deviations=weights @ (values - mean) ** 2,
            minimum=values.min(),
            maximum=values.max(),
            is_binary=bool(((values == 0) | (values == 1)).all()),
            has_missing=has_missing,
        )

    @property
    def is_constant(self) -> bool:
        return not self.minimum < self.maximum

    def __add__(self, other: "Moments") -> "Moments":
        """Chan, Golub and LeVeque's update, which does not cancel as raw sums of squares do."""
        count, shift = self.count + other.count, other.mean - self.mean
        share = other.count / (count or 1)
        return Moments(
            count=count,
            mean=self.mean + share * shift,
            squared_deviations=self.squared_deviations
            + other.squared_deviations
            + self.count * share * shift**2,
            minimum=min(self.minimum, other.minimum),
            maximum=max(self.maximum, other.maximum),
            is_binary=self.is_binary and other.is_binary,
            has_missing=self.has_missing or other.has_missing,
        )


@dataclass(frozen=True, kw_only=True)
class KeyedSums:
    """Sums for each distinct key. With `round_keys`, a merge of over `MAX_EXACT_KEYS` rounds them to bound its size."""

    keys: Floats  # ascending; integers or floats, but not NaN
    sums: Floats  # (columns, keys)
    round_keys: Callable[[Floats], Floats] | None = None
    is_rounded: bool = False

    @classmethod
    def from_rows(
        cls, keys: Floats, *columns: Floats, round_keys: Callable[[Floats], Floats] | None = None
    ) -> "KeyedSums":
        # Hashing takes a fraction of the time of a sort. Adding 0 makes -0.0 equal to 0.0.
        encoded = pa.array(keys + 0).dictionary_encode()
        distinct, indices = encoded.dictionary.to_numpy(), encoded.indices.to_numpy().astype(np.intp)
        order = distinct.argsort()
        sums = np.array([sum_by_key(indices, column, len(distinct)).take(order) for column in columns])
        return cls(keys=distinct.take(order), sums=sums, round_keys=round_keys)

    def __add__(self, other: "KeyedSums") -> "KeyedSums":
        keys, sums = np.concatenate([self.keys, other.keys]), np.hstack([self.sums, other.sums])
        is_rounded = self.is_rounded or other.is_rounded or len(self.keys) > MAX_EXACT_KEYS
        if is_rounded and self.round_keys:
            keys = self.round_keys(keys)
        order = keys.argsort(kind="stable")  # which merges sorted runs in linear time
        starts = np.flatnonzero(flag_run_starts(keys.take(order)))
        sums = sum_runs(sums.take(order, axis=1), starts)
        return replace(self, keys=keys.take(order.take(starts)), sums=sums, is_rounded=is_rounded)

    def get_sums(self, keys: Floats) -> Floats:
        """The sums at each of `keys`, as (columns, len(keys)). Every key must be present."""
        return self.sums.take(np.searchsorted(self.keys, keys), axis=1)


class ScatteredSums:
    """Sums of `columns` by a key in range(`key_count`), where there can be more keys than rows in a chunk.

    Terms stay unsummed while they take less space than a sum for every key. `+` changes its left side in place.
    """

    def __init__(self, keys: Integers, columns: Sequence[Floats], key_count: int) -> None:
        self._terms, self._shape = [(keys, columns)], (len(columns), key_count)
        self._sums: Floats | None = None

    def __add__(self, other: "ScatteredSums") -> "ScatteredSums":
        self._terms += other._terms
        if other._sums is not None:
            self._sums = (
                other._sums if self._sums is None else np.add(self._sums, other._sums, out=self._sums)
            )
        if self._sums is not None or 2 * sum(len(keys) for keys, _ in self._terms) > self._shape[1]:
            self.compute_sums()
        return self

    def compute_sums(self) -> Floats:
        """Shape (columns, keys)."""
        sums = np.zeros(self._shape) if self._sums is None else self._sums
        self._sums = None
        self.add_to(sums)
        self._terms, self._sums = [], sums
        return sums

    def add_to(self, sums: Floats) -> None:
        if self._sums is not None:
            sums += self._sums
        for keys, columns in self._terms:
            for column_sums, column in zip(sums, columns, strict=True):
                np.add.at(column_sums, keys, column)


def truncate_significand(values: Floats, bit_count: int) -> Floats:
    """`values` rounded toward zero, to `bit_count` binary digits after the leading one."""
    return (values.view(np.int64) & -(1 << 52 - bit_count)).view(float)
