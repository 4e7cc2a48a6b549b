import gzip
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from support import invoke_cli, make_loans

import proxygap
from proxygap.tasks.formats import stata_sas
from proxygap.tasks.formats.reader import TableReader

LOANS = make_loans(rows=25).drop(columns="branch")
RECORDS = LOANS.to_dict("records")


def read_rows(path):
    (table,) = TableReader(lambda header: "race" in header).read_tables(path)
    chunks = table.read_chunks(range(len(table.header)))
    return pa.concat_tables(chunk.rows for chunk in chunks).rename_columns(table.header).to_pylist()


JSON_FILES = {
    "array": json.dumps(RECORDS, indent=2).encode(),
    "envelope": json.dumps({"links": [{"url": "a"}], "page": {"results": RECORDS}}).encode(),
    "lines": "\n".join(map(json.dumps, RECORDS)).encode(),
    "bom": json.dumps(RECORDS).encode("utf-8-sig"),
    "utf-16": json.dumps(RECORDS).encode("utf-16"),
    "gzip": gzip.compress(json.dumps(RECORDS).encode()),
}


@pytest.mark.parametrize("variant", JSON_FILES)
def test_json_records_are_read(variant, tmp_path):
    (tmp_path / "loans").write_bytes(JSON_FILES[variant])
    assert read_rows(tmp_path / "loans") == LOANS.astype(str).to_dict("records")


def test_json_keys_may_be_nested_or_absent(tmp_path):
    (tmp_path / "loans").write_text('{"a": 1.50}\n{"a": null, "applicant": {"zip": "02124"}, "b": true}')
    assert read_rows(tmp_path / "loans") == [
        {"a": "1.50", "applicant.zip": None, "b": None},
        {"a": None, "applicant.zip": "02124", "b": "true"},
    ]


@pytest.mark.parametrize("chunk_row_count", [5, 10, 100])
@pytest.mark.parametrize("write_file", [pyreadstat.write_dta, pyreadstat.write_xport])
def test_stata_and_sas_files_are_read_in_chunks(write_file, chunk_row_count, tmp_path, monkeypatch):
    monkeypatch.setattr(stata_sas, "CHUNK_ROWS", chunk_row_count)
    write_file(LOANS, tmp_path / "loans")
    assert read_rows(tmp_path / "loans") == RECORDS


@pytest.mark.parametrize("version", [114, 118])
def test_stata_value_labels_replace_codes(version, tmp_path):
    frame = pd.DataFrame({"race": [1, 2, 7, None], "score": pd.array([700, None, 1, 2], "Int16")})
    labels = {"race": {1: "White", 2: "Black"}}
    frame.to_stata(tmp_path / "loans.dta", value_labels=labels, version=version, write_index=False)
    rows = read_rows(tmp_path / "loans.dta")
    assert [tuple(row.values()) for row in rows] == [("White", 700), ("Black", None), ("7", 1), (None, 2)]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (b"%PDF-1.7\n", "unsupported format: PDF"),
        (b"$FL2@(#) IBM", "unsupported format: SPSS"),
        (b"SQLite format 3\0", "unsupported format: SQLite"),
        (b'<?xml version="1.0"?>', "unsupported format: XML"),
        (JSON_FILES["array"][:-40], "not valid UTF-8 JSON"),
        (b"[[1, 2]]", "not an object"),
        (b"<stata_dta><header>", "corrupt Stata file"),
        (b"\0" * 12 + b"\xc2\xea\x81\x60", "corrupt SAS file"),
    ],
)
def test_unreadable_format_is_named(content, expected, tmp_path):
    (tmp_path / "loans").write_bytes(content)
    with pytest.raises(proxygap.InputError, match=expected):
        read_rows(tmp_path / "loans")


def test_unknown_time_zone_keeps_the_instant(tmp_path):
    timestamps = pa.array([86_400_000] * len(LOANS), pa.timestamp("ms", "Central Standard Time"))
    pq.write_table(pa.table(LOANS).append_column("updated", timestamps), tmp_path / "loans.parquet")
    assert invoke_cli("score", tmp_path / "loans.parquet", "--out", tmp_path / "out.csv").exit_code == 0
    assert pd.Timestamp(pd.read_csv(tmp_path / "out.csv")["updated"][0]) == pd.Timestamp(
        "1970-01-02", tz="UTC"
    )
