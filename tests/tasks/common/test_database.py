import resource

import pytest
from support import assert_same_tables, invoke_cli, make_loans

import proxygap
from proxygap.tasks.common.database import open_database


def test_a_step_that_cannot_spill_gets_more_memory(monkeypatch):
    loans = make_loans(10_000, county="06")
    expected = proxygap.run(loans)
    monkeypatch.setattr("proxygap.tasks.common.database.INITIAL_MEMORY_MB", 2)
    assert_same_tables(proxygap.run(loans), expected)


def test_duckdb_out_of_memory_gives_one_message_and_leaves_no_files(loans_csv, tmp_path, monkeypatch):
    monkeypatch.setattr("proxygap.tasks.common.database.INITIAL_MEMORY_MB", 1)
    monkeypatch.setattr("proxygap.tasks.common.database.MAX_MEMORY_MB", 0)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    result = invoke_cli("run", loans_csv, "--out", tmp_path / "report")
    assert result.exit_code == 1 and "Out of memory" in result.stderr
    assert list(tmp_path.iterdir()) == [loans_csv]


def test_a_failed_spill_names_the_temporary_directory(monkeypatch):
    sql = "SELECT hash(i) AS digest FROM range(6000000) AS numbers (i) ORDER BY digest"
    monkeypatch.setattr("proxygap.tasks.common.database.INITIAL_MEMORY_MB", 30)
    monkeypatch.setattr("proxygap.tasks.common.database.read_query", lambda name: sql)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(proxygap.InputError, match="set TMPDIR"), open_database() as database:
            database.stream_query("sorted_digests", 2048).read_all()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
