"""Column projection changes no parsed value, and hides no malformed row."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_same_tables, get_cli_error, get_status_counts, make_loans

import proxygap
from proxygap.tasks.common import limits
from proxygap.tasks.formats import projection


@st.composite
def draw_table(draw):
    """Rows of fields, and the columns to read."""
    width = draw(st.sampled_from([2, 3, 9, 65, 99, projection.MAX_PROJECTED_FIELDS]))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    lengths = random.integers(0, draw(st.sampled_from([1, 2, 4, 90])), (draw(st.integers(1, 12)), width))
    rows = [[("7 é" * 30)[:length] for length in row] for row in lengths]
    return rows, draw(st.lists(st.integers(0, width - 1), max_size=6))


def encode_rows(rows, delimiter, line_end):
    return "".join(delimiter.join(row) + line_end for row in rows).encode()


@settings(max_examples=150)
@given(draw_table(), st.sampled_from(",|;\t"), st.sampled_from(["\n", "\r\n", "\r", "\n\n"]))
def test_projection_returns_the_kept_fields_of_each_row(table, delimiter, line_end):
    rows, columns = table
    projector = projection.ColumnProjector(delimiter, len(rows[0]), columns)
    assert set(columns) <= set(projector.kept_indices)
    expected = encode_rows(
        [[row[index] for index in projector.kept_indices] for row in rows], delimiter, line_end
    )
    assert projector.project_columns(encode_rows(rows, delimiter, line_end)).to_pybytes() == expected


@settings(max_examples=150)
@given(draw_table(), st.sampled_from(",\t"), st.data())
def test_malformed_row_stays_malformed_after_projection(table, delimiter, data):
    rows, columns = table
    text = encode_rows(rows, delimiter, "\n")
    for _ in range(data.draw(st.integers(1, 3))):
        index = data.draw(st.integers(0, len(text) - 1))
        inserted = data.draw(st.sampled_from([b"", b"\n", b"\r", delimiter.encode()]))
        text = text[:index] + inserted + text[index + (not inserted) :]
    projector = projection.ColumnProjector(delimiter, len(rows[0]), columns)

    def is_well_formed(text, width):
        return all(line.count(delimiter.encode()) == width - 1 for line in text.splitlines() if line)

    projected = projector.project_columns(text)
    appears_well_formed = projected is not None and is_well_formed(
        projected.to_pybytes(), len(projector.kept_indices)
    )
    assert not appears_well_formed or is_well_formed(text, len(rows[0]))


LOANS = make_loans()
WIDE_LINES = LOANS.assign(**{f"spare_{index}": "x" for index in range(30)}).to_csv(index=False).splitlines()


@pytest.mark.parametrize(
    ("lines", "malformed"),
    [
        ([WIDE_LINES[1].replace("x,x", "x\n,x", 1)], 2),
        ([WIDE_LINES[1] + ",x", WIDE_LINES[1].removesuffix(",x")], 2),
        ([WIDE_LINES[1] + WIDE_LINES[1]], 1),
    ],
    ids=["a break in an unread field", "one field too many, then one too few", "two rows on a line"],
)
def test_malformed_rows_of_a_wide_file_are_counted(lines, malformed, tmp_path):
    (path := tmp_path / "wide.csv").write_text("\n".join([*WIDE_LINES[:500], *lines, *WIDE_LINES[500:], ""]))
    report = proxygap.run(path)
    assert get_status_counts(report) == get_status_counts(proxygap.run(LOANS)) | {"malformed": malformed}


def test_projection_across_several_slices_gives_the_same_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(projection, "SLICE_BYTES", 1024)
    (path := tmp_path / "wide.csv").write_text("\n".join(WIDE_LINES))
    assert_same_tables(proxygap.run(path, by="branch"), proxygap.run(LOANS, by="branch"))


def test_overlong_line_is_rejected_even_if_its_long_field_is_unused(tmp_path):
    long_line = WIDE_LINES[1].replace("x,x", "x," + "x" * 2 * limits.MAX_LINE_BYTES, 1)
    (path := tmp_path / "wide.csv").write_text(
        "\n".join([*WIDE_LINES[:500], long_line, *WIDE_LINES[500:], ""])
    )
    assert "a line of more than" in get_cli_error("run", path, "--out", tmp_path / "out")
