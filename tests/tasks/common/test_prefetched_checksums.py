"""Checksums that are started before they are needed."""

import hashlib

import pytest

from proxygap.tasks.common.checksums import describe_file, prefetch_checksum


@pytest.mark.parametrize("final_contents", [b"first", b"rewritten"])
def test_a_prefetched_checksum_is_that_of_the_current_contents(tmp_path, final_contents):
    path = tmp_path / "loans.csv"
    prefetch_checksum(path)
    path.write_bytes(b"first")
    prefetch_checksum(path)
    if final_contents != b"first":
        path.write_bytes(final_contents)
    assert describe_file(path)["sha256"] == hashlib.sha256(final_contents).hexdigest()
