import hashlib
import json
import subprocess
import sys

import duckdb
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import get_cli_error, invoke_cli, make_loans, read_parquet_bytes

import proxygap
from proxygap.flows import report_writing
from proxygap.tasks.report.schema import get_schema


def test_the_cli_the_api_and_a_study_file_write_the_same_bytes(loans_csv, tmp_path):
    (tmp_path / "study.toml").write_text(
        'inputs = ["loan*.csv"]\nout = "c"\nby = ["branch"]\nreference = "black"'
    )
    assert invoke_cli("run", loans_csv, "--by", "branch", "--out", tmp_path / "a").exit_code == 0
    threads = pa.cpu_count()
    pa.set_cpu_count(4 if threads == 1 else 1)
    try:
        report = proxygap.run(loans_csv, by="branch", out=tmp_path / "b")
    finally:
        pa.set_cpu_count(threads)
    assert invoke_cli("run", "--study", tmp_path / "study.toml", "--reference", "White").exit_code == 0
    contents = [{path.name: path.read_bytes() for path in (tmp_path / name).iterdir()} for name in "abc"]
    assert contents[0] == contents[1] == contents[2]
    pd.testing.assert_frame_equal(report.rates, pd.read_parquet(tmp_path / "a/rates.parquet"))


def test_the_manifest_has_every_checksum(loans_csv, tmp_path):
    invoke_cli("run", loans_csv, "--out", out := tmp_path / "out")
    manifest = json.loads((out / "manifest.json").read_text())
    checksums = {entry["name"]: entry["sha256"] for entry in manifest["inputs"] + manifest["outputs"]}
    files = [loans_csv, *(path for path in out.iterdir() if path.name != "manifest.json")]
    assert checksums == {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}
    assert [entry["name"] for entry in manifest["reference_tables"]] == [
        "tract_2010.parquet",
        "calibration.json",
    ]
    assert str(tmp_path) not in json.dumps(manifest)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["missing.csv"], "does not exist"),
        (["--by", "region"], "no column 'region'"),
        (["--by", "census_tract", "--where", "branch=Main"], "nearly unique"),
        (["--where", "branch=Nowhere"], "keeps none"),
        (["--where", "branch"], "COLUMN=VALUE"),
        (["--where", "branch!=North"], "single quotes"),
        (["--where", "year > 2017"], "keeps none"),
        (["--where", "branch=North, action_taken=1"], "a --where of its own"),
        (["--outcome=-activity_year"], "cannot compare"),
        (["--where", "action_taken=1"], "No approval gap"),
        (["--where", "action_taken=4"], "no decided applications"),
        (["--column", "trakt=x"], "census_tract"),
        (["--column", "activity_year=", "--year", "1999"], "year 1999"),
        (["--year", "2019"], "rows with no year"),
        (["--reference", "green"], "not a group"),
        (["--threshold", "80"], "less than 1"),
        (["--study", "missing.toml"], "Cannot read"),
    ],
)
def test_bad_usage_gets_one_message_and_no_report(flags, message, loans_csv, tmp_path):
    assert message in get_cli_error("run", loans_csv, "--out", tmp_path / "out", *flags)
    assert list(tmp_path.iterdir()) == [loans_csv]


def test_a_tilde_is_the_home_directory_where_no_shell_expands_it(loans_csv, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (working_directory := tmp_path / "working_directory").mkdir()
    monkeypatch.chdir(working_directory)
    (tmp_path / "study.toml").write_text('inputs = "~loans.csv"\nout = "~/c"\npage = false')
    (tmp_path / "~loans.csv").write_bytes(loans_csv.read_bytes())
    proxygap.run("~/loan*.csv", out="~/a", page=False)
    assert invoke_cli("run", f"~/{loans_csv.name}", "--out=~/b", "--no-page").exit_code == 0
    proxygap.run(study="~/study.toml")
    assert invoke_cli("score", loans_csv, "--out=~/scored.parquet").exit_code == 0
    assert (
        read_parquet_bytes(tmp_path / "a")
        == read_parquet_bytes(tmp_path / "b")
        == read_parquet_bytes(tmp_path / "c")
        != {}
    )
    assert len(proxygap.score(f"~/{loans_csv.name}")) == len(pd.read_parquet(tmp_path / "scored.parquet"))
    assert not list(working_directory.iterdir())


@pytest.mark.parametrize(
    ("condition", "kept"),
    [
        ("ltv>80=Main,", 1),
        ("ltv>80=Main,(missing)", 2),
        ("ltv>80=Main,<20%,>=60%", 2),
        ("ltv>80=Main, IL", 2),
    ],
)
def test_where_keeps_just_the_values_listed(condition, kept, tmp_path):
    loans = make_loans(1500).assign(**{"LTV>80": ["Main", "", "North", ">=60%", "Main, IL"] * 300})
    loans.to_csv(tmp_path / "loans.csv", index=False)
    assert (
        invoke_cli(
            "run", tmp_path / "loans.csv", "--where", condition, "--no-page", "--out", tmp_path / "out"
        ).exit_code
        == 0
    )
    counts = pd.read_parquet(tmp_path / "out/accounting.parquet").set_index("status")["rows"]
    assert counts["filtered_out"] == 1500 - 300 * kept


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('inputs = "C:\\Users\\loans.csv"', "backslashes"),
        ("[alerts]\ntolerence = 0.1", "Did you mean 'tolerance'"),
    ],
)
def test_a_mistyped_study_file_gets_a_hint(text, message, tmp_path):
    (tmp_path / "study.toml").write_text(text)
    assert message in get_cli_error("run", "--study", tmp_path / "study.toml")


def test_an_unwritable_directory(loans_csv):
    assert "Cannot write" in get_cli_error("run", loans_csv, "--out", loans_csv / "below-a-file")


def test_only_a_proxygap_report_is_replaced_and_only_on_request(loans_csv, tmp_path):
    run = ("run", loans_csv, "--no-page", "--out", out := tmp_path / "out")
    invoke_cli(*run)
    assert "--overwrite" in get_cli_error(*run)
    assert invoke_cli(*run, "--overwrite", "--by", "branch").exit_code == 0
    assert "branch" in pd.read_parquet(out / "rates.parquet")
    (out / "notes.txt").write_text("mine")
    assert "notes.txt" in get_cli_error(*run, "--overwrite")
    assert "not a proxygap report" in get_cli_error("run", loans_csv, "--out", tmp_path, "--overwrite")
    assert (out / "notes.txt").exists()


def test_a_report_goes_into_the_current_directory_and_a_private_one_stays_private(
    loans_csv, tmp_path, monkeypatch
):
    (out := tmp_path / "out").mkdir(mode=0o700)
    invoke_cli("run", loans_csv, "--out", out, "--no-page", "--csv")
    assert out.stat().st_mode & 0o777 == 0o700
    monkeypatch.chdir(out)
    invoke_cli("run", loans_csv, "--out", ".", "--no-page", "--overwrite", "--by", "branch")
    assert "branch" in pd.read_parquet("rates.parquet") and not [*out.glob(".*"), *out.glob("*.csv")]
    (out / "~$report.xlsx").touch()  # as while Excel has the workbook open
    assert invoke_cli("verify", ".").exit_code == 0


def test_a_failed_write_leaves_the_earlier_report_intact(loans_csv, tmp_path, monkeypatch):
    def raise_disk_full(*arguments):
        raise OSError(28, "No space left on device")

    run = ("run", loans_csv, "--no-page", "--out", out := tmp_path / "out")
    invoke_cli(*run)
    before = read_parquet_bytes(out)
    monkeypatch.setattr(report_writing, "write_manifest", raise_disk_full)
    assert "No space left" in get_cli_error(*run, "--overwrite", "--by", "branch")
    assert read_parquet_bytes(out) == before
    assert sorted(tmp_path.iterdir()) == [loans_csv, out]


@pytest.mark.usefixtures("small_demo")
def test_the_demo_says_simulated_and_replaces_only_itself(loans_csv, tmp_path):
    for _ in range(2):
        assert "simulated" in invoke_cli("demo", "--out", tmp_path / "demo").stdout
    invoke_cli("run", loans_csv, "--no-page", "--out", tmp_path / "real")
    assert "already exists" in get_cli_error("demo", "--out", tmp_path / "real")


def test_help_loads_no_heavy_library():
    libraries = {"numpy", "pandas", "pyarrow", "duckdb", "pydantic", "prefect"}
    code = f"import sys, proxygap.cli; print({libraries} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_any_reader_of_a_table_gets_plain_text_and_each_columns_meaning(loans_csv, tmp_path):
    report = proxygap.run(loans_csv, by=["branch"], out=tmp_path / "out", page=False)
    path = tmp_path / "out" / "disparities.parquet"
    assert pq.read_schema(path).equals(get_schema("disparities", ["branch"]), check_metadata=True)
    pd.testing.assert_frame_equal(pd.read_parquet(path), report.disparities)
    assert duckdb.read_parquet(str(path)).df()["segment"].tolist() == report.disparities["segment"].tolist()
