"""The external sort against Python's `sorted`."""

import resource

import numpy as np
import pytest

from proxygap import InputError
from proxygap.tasks.outcomes import external_sort
from proxygap.tasks.outcomes.external_sort import concatenate_rows, sort_rows

KEYS = ["area", "group", "digest"]


def make_parts(row_counts, area_count):
    generator = np.random.default_rng(0)
    return [
        {
            "area": generator.integers(0, area_count, row_count) * 2**52,
            "group": generator.integers(-128, 128, row_count).astype(np.int8) // 127 * 63,
            "digest": generator.integers(0, 4, row_count).astype(np.uint64) << np.uint64(62),
            "value": generator.random(row_count),
        }
        for row_count in row_counts
    ]


def list_rows(parts):
    return list(zip(*(values.tolist() for values in concatenate_rows(parts).values()), strict=True))


@pytest.mark.parametrize("area_count", [1, 3, 1000])
@pytest.mark.parametrize("row_counts", [[0], [90], [64, 0, 1, 200], [30] * 40])
def test_rows_are_sorted_and_none_is_lost(row_counts, area_count, monkeypatch):
    for name, value in {"BLOCK_ROWS": 8, "MERGE_BLOCKS": 3, "CACHE_ROWS": 7}.items():
        monkeypatch.setattr(external_sort, name, value)
    parts = make_parts(row_counts, area_count)
    expected, actual = sorted(list_rows(parts)), list_rows(list(sort_rows(parts, KEYS)))
    assert [row[:3] for row in actual] == [row[:3] for row in expected]
    assert sorted(actual) == expected


def test_rows_with_equal_keys_do_not_accumulate_in_the_merge(monkeypatch):
    monkeypatch.setattr(external_sort, "MERGE_BLOCKS", 2)
    parts = [{"key": np.zeros(2 * external_sort.BLOCK_ROWS, np.int8)}] * 5
    assert [len(part["key"]) for part in sort_rows(parts, ["key"])] == [2 * external_sort.BLOCK_ROWS] * 5


def test_a_failed_write_names_the_temporary_directory():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(InputError, match="set TMPDIR"):
            list(sort_rows(make_parts([5000, 5000], 10), KEYS))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
