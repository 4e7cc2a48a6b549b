"""Output files and report directories: size limits, a full disk, and permissions."""

import gc
import os
import resource
import stat
import zipfile

import openpyxl
import pyarrow as pa
import pytest
from support import get_cli_error, invoke_cli

from proxygap import InputError
from proxygap.tasks.formats.export import MAX_CELL_CHARACTERS, write_rows
from proxygap.tasks.report.directory import write_directory_atomically, write_manifest
from proxygap.tasks.report.manifest import Manifest


@pytest.mark.parametrize(
    "text", ["x" * (MAX_CELL_CHARACTERS + 1), "\U0001f600" * 16_384], ids=["ascii", "astral"]
)
def test_score_rejects_a_cell_that_xlsx_would_truncate(text, loans, tmp_path):
    loans.assign(notes=["", text] + [""] * (len(loans) - 2)).to_parquet(tmp_path / "loans.parquet")
    message = get_cli_error("score", tmp_path / "loans.parquet", "--out", tmp_path / "scored.xlsx")
    assert "'notes' has over 32,767 characters in sheet row 3" in message and text[:9] not in message
    assert list(tmp_path.iterdir()) == [tmp_path / "loans.parquet"]


def test_a_sheet_past_the_zip_size_limit_is_written_in_full(tmp_path, monkeypatch):
    row = ("x" * MAX_CELL_CHARACTERS, 7)
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 20_000)  # in place of 2 GiB
        write_rows([pa.table({"notes": [row[0]], "amount": [row[1]]})], tmp_path / "rows.xlsx")
    assert list(openpyxl.load_workbook(tmp_path / "rows.xlsx").active.values) == [("notes", "amount"), row]


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("row_count", [1, 2000], ids=["while closing", "while writing rows"])
def test_a_failed_xlsx_write_keeps_the_earlier_file(row_count, tmp_path):
    output_file = tmp_path / "rows.xlsx"
    output_file.write_bytes(b"earlier")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises(InputError, match=r"Cannot write to .*rows\.xlsx: File too large"):
            write_rows([pa.table({"amount": range(row_count)})], output_file)
        gc.collect()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [output_file] and output_file.read_bytes() == b"earlier"


@pytest.fixture
def group_id():
    """A group that this user can assign, other than the primary group."""
    group_ids = {12345} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
    return min(group_ids) if group_ids else pytest.skip("the user has no supplementary group")


def get_permissions(path):
    return path.stat().st_gid, stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("directory_mode", [0o750, 0o2770], ids=["plain", "setgid"])
def test_a_replaced_report_keeps_its_group_and_modes(directory_mode, group_id, tmp_path):
    report_directory = tmp_path / "report"

    def write_report(*names):
        with write_directory_atomically(report_directory, overwrite=True) as temporary_directory:
            for name in names:
                (temporary_directory / name).write_text(name)
            write_manifest(
                Manifest.model_construct(product="proxygap", format_version=2), temporary_directory
            )

    write_report("existing.csv")
    for path in report_directory.iterdir():
        path.chmod(0o640)
        if not directory_mode & stat.S_ISGID:
            os.chown(path, -1, group_id)
    os.chown(report_directory, -1, group_id)
    report_directory.chmod(directory_mode)
    write_report("existing.csv", "added.csv")
    assert get_permissions(report_directory) == (group_id, directory_mode)
    assert [get_permissions(path) for path in report_directory.iterdir()] == [(group_id, 0o640)] * 3


def test_a_replaced_score_file_keeps_its_group_and_mode(group_id, loans_csv, tmp_path):
    output_file = tmp_path / "scored.csv"
    output_file.touch(0o640)
    os.chown(output_file, -1, group_id)
    assert invoke_cli("score", loans_csv, "--out", output_file, "--overwrite").exit_code == 0
    assert get_permissions(output_file) == (group_id, 0o640)
