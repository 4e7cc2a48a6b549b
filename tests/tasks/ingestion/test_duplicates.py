"""Loans given twice, and files that do not belong together."""

import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import (
    assert_same_tables,
    find_files_containing,
    get_cli_error,
    get_status_counts,
    invoke_cli,
    make_loans,
)

import proxygap


def make_numbered_loans(row_count=1500, seed=0):
    return make_loans(row_count, seed).assign(loan_number=np.arange(7_000_001, 7_000_001 + row_count))


def write_files(directory, **frames):
    """Each keyword is a file's name, with _ for its dot."""
    paths = [directory / name.replace("_", ".") for name in frames]
    for path, frame in zip(paths, frames.values(), strict=True):
        getattr(frame, f"to_{path.suffix[1:]}")(path, index=False)
    return paths


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_year_to_date_extracts_are_rejected(tmp_path, suffix):
    loans = make_loans()
    files = write_files(tmp_path, **{f"june_{suffix}": loans[:700], f"july_{suffix}": loans})
    assert "start with the same loans" in get_cli_error("run", *files, "--out", tmp_path / "out")


@pytest.mark.parametrize("row_count", [1500, 24_000])
def test_overlapping_extracts_are_rejected_in_any_order_and_format(tmp_path, row_count):
    loans = make_numbered_loans(row_count)
    later = loans[row_count // 2 :].sample(frac=1, random_state=0)
    later["loan_number"] = "00" + later["loan_number"].astype(str)
    files = write_files(tmp_path, first_parquet=loans[: row_count * 2 // 3], second_csv=later)
    message = get_cli_error("run", *files, "--out", tmp_path / "out")
    assert "first.parquet and second.csv share loans" in message
    report = proxygap.run(files, columns={"application_id": ""})
    assert sum(get_status_counts(report).values()) == row_count * 2 // 3 + row_count // 2


def test_just_over_a_tenth_of_the_loans_is_an_overlap(tmp_path):
    loans = make_numbered_loans(1894).assign(action_taken=np.resize([1, 3], 1894))
    files = write_files(tmp_path, first_csv=loans[:1000], second_csv=loans[894:])
    assert "share loans" in get_cli_error("run", *files, "--out", tmp_path / "out")


def test_an_id_that_is_not_utf8_hides_no_overlap(tmp_path):
    files = [tmp_path / "first.parquet", tmp_path / "second.parquet"]
    for file, start in zip(files, (0, 500), strict=True):
        ids = pa.array([b"\xf1", *(b"L%d" % index for index in range(start + 1, start + 1000))]).view(
            pa.string()
        )
        table = pa.table({"census_tract": ["17031010100"] * 1000, "action_taken": [1, 3] * 500})
        pq.write_table(table.append_column("loan_number", ids), file)
    assert "share loans" in get_cli_error("run", *files, "--out", tmp_path / "out")


def make_public_loans(row_count):
    random = np.random.default_rng(3)
    return make_loans(row_count).assign(
        lei=random.choice(["LENDER1", "LENDER2", "LENDER3"], row_count, p=[0.02, 0.28, 0.7]),
        loan_amount=random.integers(10, 50, row_count) * 10_000 + 5000.0,
        income=np.where(random.random(row_count) < 0.1, np.nan, random.integers(30, 200, row_count)),
    )


@pytest.mark.parametrize("row_count", [1500, 24_000])
def test_a_lenders_public_file_with_its_market_file_is_rejected(tmp_path, row_count):
    market = make_public_loans(row_count)
    lender_loans = market[market["lei"] == "LENDER1"].astype({"loan_amount": int})
    files = write_files(tmp_path, lender_csv=lender_loans, market_parquet=market)
    message = get_cli_error("run", *files, "--out", tmp_path / "out")
    assert "lender.csv and market.parquet share loans" in message and "lender, amount, income" in message
    report = proxygap.run(files, columns={"application_id": ""})
    assert sum(get_status_counts(report).values()) == row_count + len(lender_loans)


def test_public_files_that_do_not_overlap_are_pooled_though_some_loans_are_alike(tmp_path):
    market = make_public_loans(20_000)
    report = proxygap.run(write_files(tmp_path, first_csv=market[:10_000], second_csv=market[10_000:]))
    assert_same_tables(report, proxygap.run(market))
    assert report.manifest["repeated_share"] == 0


def test_files_that_number_loans_independently_are_pooled(tmp_path):
    report = proxygap.run(
        write_files(tmp_path, first_csv=make_numbered_loans(seed=1), second_csv=make_numbered_loans(seed=2))
    )
    assert sum(get_status_counts(report).values()) == 3000
    assert report.manifest["repeated_share"] < 0.01


@pytest.mark.parametrize(("row_count", "tolerance"), [(1500, 0.001), (24_000, 0.015)])
def test_a_row_for_each_borrower_is_named_in_the_report(tmp_path, row_count, tolerance):
    loans = make_numbered_loans(row_count)
    borrowers = pd.concat([loans, loans[::3].assign(race="white")])
    decided = borrowers[borrowers["action_taken"] != 4]
    (file,) = write_files(tmp_path, borrowers_csv=borrowers)
    result = invoke_cli("run", file, "--out", tmp_path / "out", "--no-page")
    assert "of decided rows repeat another's id" in " ".join(result.output.split())
    share = proxygap.run(file).manifest["repeated_share"]
    assert share == pytest.approx(decided["loan_number"].duplicated().mean(), abs=tolerance)
    assert not find_files_containing("7000001", tmp_path / "out")


@pytest.mark.parametrize("placeholder", ["NA", "Exempt", "0", "99999"])
def test_a_placeholder_is_no_loan_number(tmp_path, placeholder):
    first, second = (make_loans(seed=seed).assign(loan_number=placeholder) for seed in (1, 2))
    assert (
        proxygap.run(write_files(tmp_path, first_csv=first, second_csv=second)).manifest["repeated_share"]
        == 0
    )


def test_a_loan_number_that_cannot_be_read_is_ignored(tmp_path, baseline_report):
    loans = make_numbered_loans()
    pd.concat([loans, loans["loan_number"]], axis=1).to_csv(tmp_path / "joined.csv", index=False)
    ids = pa.array([uuid.UUID(int=2**128 - 1 - index).bytes for index in range(len(loans))], pa.uuid())
    pq.write_table(pa.table(make_loans()).append_column("loan_id", ids), tmp_path / "uuid.parquet")
    for name in ("joined.csv", "uuid.parquet"):
        assert get_status_counts(proxygap.run(tmp_path / name)) == get_status_counts(baseline_report)


@pytest.mark.parametrize(
    ("low", "factor", "is_rejected"), [(40, 1000, True), (0.3, 100, True), (2000, 100, False)]
)
def test_an_amount_must_have_one_unit_in_every_file(tmp_path, low, factor, is_rejected):
    amounts = np.random.default_rng(0).uniform(low, 3 * low, 1500).round(3)
    first, second = (
        make_loans(seed=1).assign(amount=amounts),
        make_loans(seed=2).assign(amount=amounts * factor),
    )
    files = write_files(tmp_path, first_csv=first, second_csv=second)
    result = invoke_cli("run", *files, "--control", "amount", "--out", tmp_path / "out", "--no-page")
    assert result.exit_code == 2 * is_rejected
    assert (f"about {factor:,} times as large in second.csv as in first.csv" in result.stderr) == is_rejected
