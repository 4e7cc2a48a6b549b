import pandas as pd
import pytest
from support import PROBABILITY_COLUMNS, get_cli_error, invoke_cli

import proxygap


def test_one_row_out_per_row_in_on_the_same_index(loans):
    all_scores = proxygap.score(loans)
    subset = pd.concat([loans.iloc[::-7], loans.iloc[:3], loans.iloc[:3]])
    pd.testing.assert_frame_equal(proxygap.score(subset), all_scores.loc[subset.index])
    pd.testing.assert_frame_equal(proxygap.score(loans.iloc[[5]]), all_scores.iloc[[5]])
    assert "p_white" not in loans


def test_the_command_reports_the_basis_of_the_scores(loans, tmp_path):
    rows = loans[:10].assign(last_name=["Lee"] * 7 + [""] * 3)
    rows.loc[[0, 1, 2, 3, 9], "census_tract"] = ""
    rows.to_csv(tmp_path / "in.csv", index=False)
    output = " ".join(invoke_cli("score", tmp_path / "in.csv", "--out", tmp_path / "out.csv").output.split())
    assert output.startswith(
        "10 rows. The proxy: BISG. 1 with no probabilities 4 with a listed name but no geography "
        "2 with geography but no listed name"
    )


@pytest.mark.parametrize("name", ["s.csv", "s.csv.gz", "s.tsv", "s.parquet", "s.xlsx"])
def test_the_format_follows_the_extension(name, loans, tmp_path):
    loans = loans.drop(columns="action_taken").assign(account="007")
    loans.to_csv(tmp_path / "in.csv", index=False)
    out = tmp_path / name
    assert invoke_cli("score", tmp_path / "in.csv", "--out", out).exit_code == 0
    read = {
        ".parquet": lambda: pd.read_parquet(out),
        ".xlsx": lambda: pd.read_excel(out, dtype={"account": str}),
    }.get(out.suffix, lambda: pd.read_csv(out, sep="\t" if "tsv" in name else ",", dtype={"account": str}))
    written = read()
    pd.testing.assert_frame_equal(written[PROBABILITY_COLUMNS], proxygap.score(loans)[PROBABILITY_COLUMNS])
    assert list(written["branch"]) == list(loans["branch"])
    assert set(written["account"]) == {"007"}


def test_formulas_stay_text_and_negative_numbers_stay_numbers(loans, tmp_path):
    loans.head(3).assign(note=["=1+1", "-1.5", "-2+cmd"]).to_csv(tmp_path / "in.csv")
    invoke_cli("score", tmp_path / "in.csv", "--out", tmp_path / "out.csv")
    assert list(pd.read_csv(tmp_path / "out.csv")["note"]) == ["'=1+1", "-1.5", "'-2+cmd"]


@pytest.mark.parametrize("name", ["scores.csv", "scores.xlsx"])
def test_bytes_are_written_as_text_or_rejected_by_name(name, loans, tmp_path):
    path, out = tmp_path / "loans.parquet", tmp_path / name
    for unwritable in (b"\xff", ["a"], {"a": 1}):
        loans[:3].assign(extra=[unwritable] * 3).to_parquet(path)
        assert "'extra' holds lists, records or bytes" in get_cli_error("score", path, "--out", out)
        assert not out.exists()
    loans[:3].assign(extra=b"=1+1").to_parquet(path)
    assert invoke_cli("score", path, "--out", out).exit_code == 0
    read, text = (pd.read_csv, "'=1+1") if out.suffix == ".csv" else (pd.read_excel, "=1+1")
    assert read(out)["extra"].tolist() == [text] * 3


def test_nothing_is_overwritten_or_dropped_by_default(loans_csv, tmp_path):
    assert "is the input" in get_cli_error("score", loans_csv, "--out", loans_csv, "--overwrite")
    invoke_cli("score", loans_csv, "--out", tmp_path / "s.csv")
    assert "--overwrite" in get_cli_error("score", loans_csv, "--out", tmp_path / "s.csv")
    loans_csv.write_bytes(loans_csv.read_bytes() + b"2017,1\n")
    assert "malformed" in get_cli_error("score", loans_csv, "--out", tmp_path / "t.csv")


def test_a_private_file_of_scores_stays_private(loans_csv, tmp_path):
    (out := tmp_path / "scores.csv").touch(mode=0o600)
    assert invoke_cli("score", loans_csv, "--out", out, "--overwrite").exit_code == 0
    assert out.stat().st_size and out.stat().st_mode & 0o777 == 0o600
