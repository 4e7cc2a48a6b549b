"""Passes over stored chunks, and the summaries that they add, against whole arrays."""

import errno
import weakref
from functools import partial
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.outcomes.discretizer import count_values
from proxygap.tasks.stats import summaries
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.summaries import Moments

VALUES = np.random.default_rng(0).normal(1e6, 100, 1000).round()


def store_values(values):
    return Chunks.from_iterable(np.split(values, [0, 1, 300, 301, 777]))


def test_stored_chunks_are_released_and_read_back():
    references = []

    def iterate_chunks():
        for chunk in map(np.copy, np.split(VALUES, 10)):
            references.append(weakref.ref(chunk))
            yield chunk

    chunks = Chunks.from_iterable(iterate_chunks())
    assert all(reference() is None for reference in references)
    np.testing.assert_array_equal(np.concatenate(list(chunks.map(np.negative).persist())), -VALUES)


def test_nested_records_add_elementwise():
    record = store_values(VALUES).sum(lambda chunk: (len(chunk), {"total": chunk.sum(), "absent": None}))
    assert record == (1000, {"total": VALUES.sum(), "absent": None})


def test_sampled_rows_are_evenly_spaced_across_chunks():
    (sample,) = store_values(VALUES).sample_rows(
        lambda chunk: np.flatnonzero(chunk > 1e6), lambda chunk, rows: [chunk[rows]], 70
    )
    eligible = VALUES[VALUES > 1e6]
    np.testing.assert_array_equal(sample, eligible[:: 1 + len(eligible) // 70])


def test_merged_moments_are_those_of_all_values():
    values = np.r_[np.nan, VALUES]
    moments = store_values(values).sum(lambda chunk: Moments.from_values(chunk, np.full(len(chunk), 2)))
    assert (moments.count, moments.minimum, moments.has_missing) == (2000, VALUES.min(), True)
    assert (moments.mean, moments.squared_deviations / 2000) == pytest.approx(
        (VALUES.mean(), VALUES.var()), rel=1e-11
    )


def test_value_counts_are_exact_until_there_are_too_many(monkeypatch):
    values = np.r_[VALUES, 999.99, -9999999]
    count_all = partial(store_values(values).sum, lambda chunk: count_values(chunk, np.ones(len(chunk))))
    exact = count_all()
    assert dict(zip(exact.keys, exact.sums[0], strict=True)) == pd.Series(values).value_counts().to_dict()
    monkeypatch.setattr(summaries, "MAX_EXACT_KEYS", 50)
    rounded = count_all()
    assert len(rounded.keys) < 50 and rounded.keys[:2].tolist() == [-9999999, 999.99]
    np.testing.assert_allclose(
        np.repeat(rounded.keys, rounded.sums[0].astype(int)), np.sort(values), rtol=2**-12
    )


def test_a_full_disk_gets_a_message_that_names_the_fix(monkeypatch):
    full_file = Mock(**{"tell.return_value": 0, "seek.return_value": 0})
    full_file.write.side_effect = OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr("tempfile.TemporaryFile", lambda: full_file)
    with pytest.raises(InputError, match="set TMPDIR"):
        store_values(VALUES)
