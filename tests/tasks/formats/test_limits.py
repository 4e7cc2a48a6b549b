"""Input over a limit is rejected with an error that names it, in a process with memory and CPU time limits."""

import gzip
import subprocess
import sys
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from support import build_command, get_status_counts, invoke_cli

import proxygap
from proxygap.tasks.common import limits

VALID_CSV = b"year,tract,approved\n" + b"2017,17031010100,yes\n2017,17031010100,no\n" * 10_000
ULIMIT_PREFIX = ["sh", "-c", 'ulimit -v 2000000 && ulimit -t 30 && exec "$@"', "capped"]


def write_long_line(path):
    path.write_bytes(VALID_CSV + b"2017," + b"1" * 3 * limits.MAX_LINE_BYTES + b",no\n" + VALID_CSV[20:])


def write_many_columns(path):
    path.write_text("year,tract,approved" + ",c" * limits.MAX_COLUMNS + "\n")


def write_oversized_zip(path, member="loans.csv"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(member, VALID_CSV)
        # As stated in the directory, past which nothing is read.
        archive.getinfo(member).file_size = 4 * 10**9


def write_oversized_gzip(lines, path):
    """Ten gigabytes of lines."""
    path.write_bytes(gzip.compress(VALID_CSV) + gzip.compress(lines * (10**7 // len(lines))) * 1000)


def write_workbook(path, write=lambda workbook, sheet: None):
    with path.open("wb") as file, xlsxwriter.Workbook(file) as workbook:
        sheet = workbook.add_worksheet()
        for number, line in enumerate(VALID_CSV.decode().splitlines()[:101]):
            sheet.write_row(number, 0, line.split(","))
        write(workbook, sheet)


def write_understated_workbook(path):
    """A stray value outside the extent that the sheet states."""
    write_workbook(path, lambda _, sheet: sheet.write("XFD1048576", "x"))
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(b'ref="A1:XFD1048576"', b'ref="A1:C101"'))


def write_long_notes(row_count, workbook, sheet):
    sheet.write_column(0, 3, ["note", *["x" * 32_000] * row_count])


def write_long_column(header, size, path):
    row_count = 100_000
    text = pa.DictionaryArray.from_arrays(np.zeros(row_count, np.int32), ["x" * size])
    loans = {
        "year": [2017] * row_count,
        "tract": [17031010100] * row_count,
        "approved": np.arange(row_count) % 2,
    }
    pq.write_table(pa.table(loans | {header: text}), path, store_schema=False)


def write_compressed_column(path):
    """With no dictionary: only compression makes the file small."""
    rows = pa.table(
        {"tract": [17031010100] * 100, "approved": np.arange(100) % 2, "last_name": ["x" * 10**5] * 100}
    )
    with pq.ParquetWriter(path, rows.schema, use_dictionary=False, compression="zstd") as file:
        for _ in range(110):
            file.write_table(rows)


def write_branches(branch_count, rows_per_branch, path):
    branch = np.arange(branch_count * rows_per_branch) // rows_per_branch
    loans = {
        "year": 2017,
        "tract": 17031010100,
        "approved": branch % 2,
        "branch": [f"b{index}" for index in branch],
    }
    pd.DataFrame(loans).to_parquet(path)


CASES = {
    "line": (write_long_line, [], "more than 1,000,000 bytes"),
    "columns": (write_many_columns, [], "more than 5,000 columns"),
    "zip": (write_oversized_zip, [], "500 times its size"),
    "gzip": (partial(write_oversized_gzip, b"\n"), [], "500 times its size"),
    "malformed": (partial(write_oversized_gzip, b"a\n"), [], "300,000 in all"),
    "workbook": (partial(write_oversized_zip, member="xl/workbook.xml"), [], "Save it as CSV"),
    "sheet": (
        partial(write_workbook, write=lambda _, sheet: sheet.write("XFD1048576", "x")),
        [],
        "column XFD",
    ),
    "understated sheet": (write_understated_workbook, [], "column XFD and row 1,048,576"),
    "repeated notes": (
        partial(write_workbook, write=partial(write_long_notes, 40_000)),
        [],
        "repeats long text",
    ),
    "repeated names": (partial(write_long_column, "last_name", 30_000), [], "repeats long text"),
    "longer than the rest of its file": (
        partial(write_long_column, "last_name", 900_000),
        [],
        "repeats long text",
    ),
    "packed names": (write_compressed_column, [], "repeats long text"),
    "segments": (partial(write_branches, limits.MAX_SEGMENTS + 1, 3), ["--by", "branch"], "50,001 segments"),
    "ids as segments": (
        partial(write_branches, 110_000, 1),
        ["--by", "branch"],
        "or more. The limit is 50,000",
    ),
    "levels": (
        partial(write_branches, limits.MAX_CONTROL_LEVELS + 1, 3),
        ["--control", "branch"],
        "1,501 categories",
    ),
    "ids as levels": (
        partial(write_branches, 5000, 1),
        ["--control", "branch"],
        "or more. The limit is 1,500",
    ),
}


def run_with_ulimits(*arguments):
    command = ULIMIT_PREFIX * (sys.platform == "linux") + build_command(*arguments)
    return subprocess.run(command, capture_output=True, text=True)


@pytest.mark.parametrize(("write", "options", "message"), CASES.values(), ids=CASES)
def test_error_names_the_exceeded_limit(write, options, message, tmp_path):
    write(tmp_path / "loans")
    result = run_with_ulimits("run", tmp_path / "loans", "--out", tmp_path / "out", *options)
    assert result.returncode == 2, result.stderr
    assert message in result.stderr
    assert not (tmp_path / "out").exists()


def test_repeated_text_in_parquet_counts_only_where_it_is_read(tmp_path):
    write_long_column("note", 30_000, loans := tmp_path / "loans.parquet")
    assert get_status_counts(proxygap.run(loans)) == {"decided_tract": 100_000}
    result = run_with_ulimits("score", loans, "--out", tmp_path / "scores.parquet")
    assert result.returncode == 2, result.stderr
    assert "repeats long text" in result.stderr


def test_memory_error_is_not_reported_as_a_corrupt_file(tmp_path, monkeypatch):
    write_long_column("note", 1, loans := tmp_path / "loans.parquet")
    monkeypatch.setattr(pq.ParquetFile, "iter_batches", lambda *_, **__: pa.allocate_buffer(1 << 60))
    result = invoke_cli("run", loans, "--out", tmp_path / "out")
    assert result.exit_code == 1 and "Out of memory" in result.stderr


def test_long_text_below_the_limit_is_read(tmp_path):
    write_workbook(tmp_path / "loans.xlsx", partial(write_long_notes, 100))
    write_long_column("note", 300, tmp_path / "loans.parquet")
    assert list(proxygap.score(tmp_path / "loans.xlsx")["note"]) == ["x" * 32_000] * 100
    assert list(proxygap.score(tmp_path / "loans.parquet")["note"]) == ["x" * 300] * 100_000


def test_formatted_blank_cell_does_not_extend_the_sheet(tmp_path):
    def format_last_cell(workbook, sheet):
        sheet.write_blank("XFD1048576", None, workbook.add_format({"bg_color": "yellow"}))

    write_workbook(tmp_path / "loans.xlsx", format_last_cell)
    assert get_status_counts(proxygap.run(tmp_path / "loans.xlsx")) == {"decided_tract": 100}
