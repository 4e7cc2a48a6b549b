import re

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from support import get_cli_error

from proxygap.tasks.formats import parsing

TEXT = st.sampled_from(["1", "2", "Y", "", "10", "é", None])


@given(
    st.one_of(
        *(st.lists(strategy, min_size=1, max_size=6) for strategy in (TEXT, st.sampled_from([7, 2024, None])))
    ),
    st.integers(0, 3),
    st.booleans(),
)
@example(["1", "2", "", ""], 2, False)  # as many bytes as rows, but not these rows' bytes
@example(["10", ""], 0, False)
@example(["é", ""], 0, False)
@example(["Y", "1", "Y"], 0, False)
@example([2024, 2024, None], 0, False)
@example(["1", "2", None], 1, True)
def test_factorize_returns_exactly_the_values_of_the_rows(values, start, is_dictionary):
    column = pa.array(values)
    column = column.dictionary_encode() if is_dictionary and column.type == pa.string() else column
    text, value_indices = parsing.factorize_column(column[start:])
    expected = ["" if value is None else str(value) for value in values[start:]]
    assert text.take(value_indices).to_pylist() == expected
    assert set(text.to_pylist()) == set(expected)


@given(st.lists(st.text("07.", max_size=5), min_size=1))
def test_digits_with_one_point_are_a_number(texts):
    expected = [float(text) if re.fullmatch(r"\d+\.?\d*|\.\d+", text) else np.nan for text in texts]
    np.testing.assert_array_equal(parsing.parse_number_text(pa.array(texts), decimal_comma=False), expected)


def test_a_trailing_minus_is_a_sign():
    numbers = parsing.parse_number_text(pa.array(["0.25-", "1,200-", "-", "20-30"]), decimal_comma=False)
    np.testing.assert_array_equal(numbers, [-0.25, -1200, np.nan, np.nan])


def test_a_column_with_decimal_points_in_a_file_with_decimal_commas_is_rejected(tmp_path):
    rows = ["approved;race;ltv;spread", "Y;white;80,5;1.590", "N;black;91,25;0.610"]
    (tmp_path / "loans.csv").write_text("\n".join(rows))
    error = get_cli_error("run", tmp_path / "loans.csv", "--outcome", "spread", "--out", tmp_path / "out")
    assert "Column 'spread' has '.' as a decimal separator" in error


@pytest.mark.parametrize(
    ("texts", "decimal_comma"),
    [(["1,590", "610", "2,000.5"], False), (["1.590", "0,61"], True), (["0.61", "1.5"], True)],
)
def test_thousands_separators_and_unambiguous_decimals_are_accepted(texts, decimal_comma):
    parsing.validate_decimal_separator(pa.array(texts), "fee", decimal_comma=decimal_comma)
    assert not np.isnan(parsing.parse_number_text(pa.array(texts), decimal_comma=decimal_comma)).any()


LATIN_1 = pa.array([b"Mu\xf1oz", b"Y"])


@pytest.mark.parametrize("header", ["last_name", "approved", "application_date"])
@pytest.mark.parametrize(
    "column", [LATIN_1, LATIN_1.view(pa.string()), pa.array([[1], [2]])], ids=["bytes", "text", "lists"]
)
def test_parquet_column_that_is_not_utf8_text_is_rejected(header, column, tmp_path):
    rows = {"census_tract": ["17031010100"] * 2, "approved": ["Y", "N"], header: column}
    pq.write_table(pa.table(rows), tmp_path / "loans.parquet")
    assert "nor UTF-8 text" in get_cli_error("run", tmp_path / "loans.parquet", "--out", tmp_path / "out")
