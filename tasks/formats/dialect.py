"""Detect a text file's delimiter, header, title rows and footer rows."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice

from proxygap.tasks.common import limits
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.formats.layouts import Layout, find_layout, parse_transmittal

DELIMITERS = ",|\t;"
MAX_TITLE_ROWS = 60
SAMPLE_ROWS = 200
SUBHEADER_PATTERN = re.compile(r"[-=_+ ]*|[$%]|\(\D*\)|\[\D*\]")  # an underline, or a unit

# Returns the number of fields in a row that the caller recognizes as headers.
HeaderScorer = Callable[[list[str]], int]


@dataclass(frozen=True, kw_only=True)
class CsvDialect:
    delimiter: str
    header: list[str]
    preamble: str  # the text before the first data row
    is_quoted: bool = True
    decimal_comma: bool = False
    layout: Layout | None = None
    transmittal: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class _HeaderCandidate:
    score: int
    row_index: int
    width: int
    delimiter: str


def detect_dialect(name: str, text: str, score_header: HeaderScorer) -> CsvDialect:
    """Detect the delimiter and the header, or a headerless HMDA layout, from `text`, the start of the file."""
    samples = {delimiter: _sample_rows(text, delimiter) for delimiter in DELIMITERS}
    candidates = [
        _HeaderCandidate(score=score_header(row), row_index=row_index, width=len(row), delimiter=delimiter)
        for delimiter, rows in samples.items()
        for row_index, (row, _) in enumerate(rows[:MAX_TITLE_ROWS])
    ]
    if not candidates:
        raise InputError(f"{name} is empty.")
    best = max(candidates, key=lambda row: (row.score, -row.row_index, row.width, row.delimiter))
    if best.width > limits.MAX_COLUMNS:
        raise InputError(
            f"{name} has more than {limits.MAX_COLUMNS:,} columns. Keep only those the study needs."
        )
    if best.score < 2 and (headerless_dialect := _detect_headerless_layout(text)):
        return headerless_dialect
    if not best.score:  # the widest row is the likeliest header, for the error message that follows
        best = max(candidates, key=lambda row: (row.width, -row.row_index))
    delimiter = best.delimiter
    (header, data_offset), *later_rows = samples[delimiter][best.row_index :]
    if later_rows and all(SUBHEADER_PATTERN.fullmatch(value.strip()) for value in later_rows[0][0]):
        (_, data_offset), *later_rows = later_rows
    body = [row for row, _ in later_rows]
    return CsvDialect(
        delimiter=delimiter,
        header=_align_header(header, body),
        preamble=text[:data_offset],
        decimal_comma=_has_decimal_commas(body, delimiter),
    )


def _sample_rows(text: str, delimiter: str, *, is_quoted: bool = True) -> list[tuple[list[str], int]]:
    """Return the first nonblank rows, each with its end offset in `text`."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text, newline="")
    rows = csv.reader(
        iter(lines.readline, ""),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
    )
    return list(islice(((row, lines.tell()) for row in rows if "".join(row).strip()), SAMPLE_ROWS))


def _detect_headerless_layout(text: str) -> CsvDialect | None:
    # The official pipe files have no quoting: a quote mark in their free text is only text.
    for delimiter, is_quoted in [("|", False), *((delimiter, True) for delimiter in DELIMITERS)]:
        rows = _sample_rows(text, delimiter, is_quoted=is_quoted)
        for row_index, (row, _) in enumerate(rows[:MAX_TITLE_ROWS]):
            if (layout := find_layout(row)) is None:
                continue
            # Preceding rows with the same first field are data too, even if they are malformed.
            first_data_index = row_index
            while first_data_index and rows[first_data_index - 1][0][0] == row[0]:
                first_data_index -= 1
            previous_row, data_offset = rows[first_data_index - 1] if first_data_index else ([], 0)
            return CsvDialect(
                delimiter=delimiter,
                header=layout.columns + [""] * (len(row) - len(layout.columns)),
                preamble=text[:data_offset],
                is_quoted=is_quoted,
                decimal_comma=_has_decimal_commas([row for row, _ in rows[row_index:]], delimiter),
                layout=layout,
                transmittal=parse_transmittal(layout, previous_row),
            )
    return None


def _align_header(header: list[str], body: list[list[str]]) -> list[str]:
    """Align `header` with `body` if only one of them has a trailing delimiter, or `body` has R's row names."""
    width = Counter(map(len, body)).most_common(1)[0][0] if body else len(header)
    regular_rows = [row for row in body if len(row) == width]
    if width == len(header) + 1:
        if not any(row[-1].strip() for row in regular_rows):
            return [*header, ""]
        if all(row[0] == str(number) for number, row in enumerate(body, 1)):
            return ["", *header]
    return header[:width] if not "".join(header[width:]).strip() else header


def _has_decimal_commas(body: list[list[str]], delimiter: str) -> bool:
    """Return whether 1,234 means 1.234 in this file, judging by its unambiguous numbers."""
    values = "\n".join(value.strip() for row in body for value in row)

    def has_decimals(separator: str) -> bool:
        return bool(re.search(rf"(?m)^-?(0{separator}\d+|[\d.,]*\d{separator}(\d\d?|\d{{4,}}))%?$", values))

    if "," not in values:
        return False
    if has_decimals(","):
        return True
    return delimiter == ";" and not has_decimals(r"\.") and bool(re.search(r"(?m)^-?\d+,\d{3}%?$", values))


TOTAL_PATTERN = re.compile(r"(grand |sub-?)?totals?( \w+)?:?|sum|count|(record|row) count:?", re.IGNORECASE)
NOTE_PATTERN = re.compile(
    r"\W*(totals?|source|notes?|generated|exported|printed|page|end|confidential)\b", re.IGNORECASE
)


def is_footer(row: list[str], width: int) -> bool:
    """Return whether `row`, at the end of a file of `width` columns, is a blank, a total or a note."""
    nonblank_values = [value.strip() for value in row if value.strip()]
    if not nonblank_values:
        return True
    if width == 1:
        return False
    first_value, is_short = row[0].strip(), len(row) < width
    if TOTAL_PATTERN.fullmatch(first_value):
        return True
    has_words = " " in first_value and bool(re.search(r"[^\W\d]{2}", first_value))
    if len(nonblank_values) == 1:
        return (
            has_words
            or bool(NOTE_PATTERN.match(first_value))
            or bool(re.fullmatch(r"[-=*_`~#]{3,}", first_value))
        )
    # A comma in a sentence splits it, but leaves a space that data rows lack.
    return (
        is_short
        and has_words
        and (bool(NOTE_PATTERN.match(first_value)) or all(value[:1] in " " for value in row[1:]))
    )
