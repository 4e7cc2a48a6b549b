import hashlib

import pytest

from proxygap.tasks.common import checksums
from proxygap.tasks.common.errors import InputError, TransientInputError
from proxygap.tasks.ingestion.input_checksums import InputChecksums

CONTENT = bytes(range(256)) * 20


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.csv").write_bytes(CONTENT)
    return tmp_path / "a.csv"


def test_the_entry_covers_every_block(path, monkeypatch):
    monkeypatch.setattr(checksums, "READ_BYTES", 1000)
    assert InputChecksums([path]).wait_for_entries() == [
        {"name": "a.csv", "bytes": len(CONTENT), "sha256": hashlib.sha256(CONTENT).hexdigest()}
    ]


def test_a_file_that_changes_during_the_run_is_a_transient_error(path):
    input_checksums = InputChecksums([path])
    path.write_bytes(CONTENT + b"more")
    with pytest.raises(TransientInputError, match="changed while it was being read"):
        input_checksums.wait_for_entries()


def test_a_repeated_path_is_rejected_before_hashing_and_a_copy_after(path):
    with pytest.raises(InputError, match="are the same file"):
        InputChecksums([path, path])
    path.with_name("b.csv").write_bytes(CONTENT)
    input_checksums = InputChecksums([path, path.with_name("b.csv")])
    with pytest.raises(InputError, match=r"a\.csv and b\.csv are the same file"):
        input_checksums.wait_for_entries()


def test_a_read_error_reaches_the_caller(tmp_path):
    with pytest.raises(FileNotFoundError):
        InputChecksums([tmp_path / "missing.csv"]).wait_for_entries()
