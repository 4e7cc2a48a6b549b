"""Parse Arrow columns as text or numbers, whatever their storage type.

Each parser runs on a column's unique values, and its results are then expanded to the rows.
"""

import re
import unicodedata
from collections.abc import Callable
from string import digits
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

from proxygap.tasks.common.errors import InputError

SAMPLE_ROWS = 2000


def factorize_column(column: pa.Array) -> tuple[pa.Array, NDArray[np.integer]]:
    """Return the unique values as trimmed text, with "" for null, and each row's index into them.

    Values that differ only before trimming remain separate entries.
    """
    if pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
        raise _make_column_type_error(column.type)
    if pa.types.is_null(column.type):
        column = column.cast(pa.string())
    values, value_indices = dictionary_encode(column)
    text = cast_to_text(values).fill_null("")
    if pa.types.is_decimal(values.type) and values.type.scale > 2:  # a database's 1.0000000000, and its 0E-10
        text = pc.replace_substring_regex(text, r"^(0)E-\d+$|\.0+$|(\.\d*[1-9])0+$", r"\1\2")
    if not is_alphanumeric(text):
        text = pc.utf8_trim_whitespace(text)
        if any(quote in text.buffers()[2].to_pybytes() for quote in (b'"', b"'")):
            # Spreadsheets keep leading zeros by writing ="0123" or '0123.
            text = pc.replace_substring_regex(text, r"""^="(.*)"$|^'(\d.*)$|^"(.*)"$""", r"\1\2\3")
    return text, value_indices


def cast_to_text(column: pa.Array) -> pa.Array:
    """Return `column` as strings, or raise InputError if it is not valid UTF-8, which Parquet does not enforce."""
    try:
        text = column.cast(pa.string())
        text.validate(full=True)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        raise _make_column_type_error(column.type) from None
    return text


def _make_column_type_error(column_type: pa.DataType) -> InputError:
    return InputError(
        f"A column that the study reads, of the type {column_type}, holds neither numbers nor UTF-8 text. "
        "Convert it to text or numbers."
    )


def dictionary_encode(column: pa.Array) -> tuple[pa.Array, NDArray[np.integer]]:
    """Return the unique values of `column` in its storage type, and each row's index into them."""
    if pa.types.is_dictionary(column.type):
        return _drop_unused_values(column.dictionary, column.indices.cast(pa.int32()))
    if len(column) and not column.null_count:
        if pa.types.is_integer(column.type) and len(set(pc.min_max(column).values())) == 1:  # a constant
            return column[:1], np.zeros(len(column), np.int32)
        if column.type == pa.string() and (byte_values := _view_as_uint8(column)) is not None:
            values, value_indices = dictionary_encode(byte_values)
            return values.view(pa.binary(1)), value_indices
    encoded = pc.dictionary_encode(column, null_encoding="encode")
    return encoded.dictionary, encoded.indices.to_numpy()


def _view_as_uint8(text: pa.Array) -> pa.Array | None:
    """Return a uint8 view, which hashes several times faster, if every value is one byte long. Otherwise None."""
    buffer = text.buffers()[2]
    if len(buffer or b"") != len(text) or pc.min(pc.binary_length(text)).as_py() != 1:
        return None
    return pa.Array.from_buffers(pa.uint8(), len(text), [None, buffer])


def _drop_unused_values(values: pa.Array, indices: pa.Array) -> tuple[pa.Array, NDArray[np.integer]]:
    """Remove the dictionary `values` that no row refers to, and renumber `indices`."""
    if indices.null_count:
        values, indices = pa.concat_arrays([values, pa.nulls(1, values.type)]), indices.fill_null(len(values))
    value_indices = indices.to_numpy()
    for sample in (value_indices[:SAMPLE_ROWS], value_indices):  # the first rows usually suffice
        if (is_used := np.bincount(sample, minlength=len(values)) > 0).all():
            return values, value_indices
    return values.filter(is_used), (np.cumsum(is_used, dtype=np.int32) - 1).take(value_indices)


def expand_values(results: NDArray[Any], value_indices: NDArray[np.integer]) -> NDArray[Any]:
    """Expand `results`, one per unique value, to one per row. `value_indices` is from `factorize_column`."""
    return np.full(len(value_indices), results[0]) if len(results) == 1 else results.take(value_indices)


def is_alphanumeric(text: pa.Array) -> bool:
    """Return whether all of `text` is ASCII letters and digits, so that slow regex cleaning can be skipped."""
    return bool(pc.all(pc.ascii_is_alnum(text), min_count=0).as_py())


def map_unique_values(column: pa.Array, convert: Callable[[str], object], dtype: DTypeLike) -> NDArray[Any]:
    """Return `convert(text)` for each row of `column`, calling it per unique value rather than per row."""
    if (nonblank_indices := _find_nonblank_rows_if_sparse(column)) is not None:
        results = np.full(len(column), convert(""), dtype)
        results[nonblank_indices] = map_unique_values(column.take(nonblank_indices), convert, dtype)
        return results
    values, value_indices = factorize_column(column)
    return expand_values(np.array([convert(value) for value in values.to_pylist()], dtype), value_indices)


def _find_nonblank_rows_if_sparse(column: pa.Array) -> NDArray[np.intp] | None:
    """Return the nonblank rows' indices if over 75% are blank, as in HMDA's race fields 2 to 5, or else None."""
    if column.null_count > 0.75 * len(column):
        return pc.indices_nonzero(column.is_valid()).to_numpy()
    if pa.types.is_string(column.type) and len(column.buffers()[2] or b"") < len(column) / 4:
        return np.flatnonzero(pc.binary_length(column).fill_null(0).to_numpy())
    return None


def flag_empty_values(column: pa.Array) -> NDArray[np.bool_]:
    """Flag the rows that are null, NaN or whitespace. A missing-value token such as "NA" is not empty."""
    if holds_exact_numbers(column):
        return column.is_null(nan_is_null=True).to_numpy(zero_copy_only=False)
    text, value_indices = factorize_column(column)
    return (pc.binary_length(text).to_numpy() == 0).take(value_indices)


def normalize_labels(text: pa.Array) -> pa.Array:
    """Normalize `text` for display: 1.0 becomes 1 and whitespace collapses, but case and leading zeros remain."""
    if is_alphanumeric(text):
        return text
    # Some systems store combining accents, which Arrow 23's NFC normalization does not compose.
    text = pa.array([unicodedata.normalize("NFC", label) for label in text.to_pylist()], pa.string())
    return pc.replace_substring_regex(
        pc.replace_substring_regex(text, r"^(-?\d+)\.0$", r"\1"), r"[\s\pC]+", " "
    )


def holds_exact_numbers(column: pa.Array) -> bool:
    """Return whether `column` can be cast to float64 directly. A float32 0.1 would become 0.100000001."""
    return pa.types.is_integer(column.type) or column.type == pa.float64()


def parse_numbers(column: pa.Array, *, decimal_comma: bool) -> NDArray[np.float64]:
    """Return `column` as floats, with NaN for each value that is not a finite number."""
    if holds_exact_numbers(column):
        values = column.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        return np.where(np.isfinite(values), values, np.nan)
    text, value_indices = factorize_column(column)
    return parse_number_text(text, decimal_comma=decimal_comma).take(value_indices)


def parse_number_text(text: pa.Array, *, decimal_comma: bool) -> NDArray[np.float64]:
    """Parse 1234.5, $1,234.50, 1.234,5, 12%, (3) and 3-, or give NaN. `decimal_comma` decides forms like 1,234."""
    values = _parse_unsigned_decimals(text, decimal_comma=decimal_comma)
    if (is_unparsed := np.isnan(values)).any():
        values[is_unparsed] = _parse_formatted_numbers(text.filter(is_unparsed), decimal_comma=decimal_comma)
    return np.where(np.isfinite(values), values, np.nan)


def validate_decimal_separator(text: pa.Array, column_name: str, *, decimal_comma: bool) -> None:
    """Raise InputError if the table's thousands separator is a decimal one in `text`, as in 0.610 beside 1.590."""
    separator = "." if decimal_comma else ","
    if separator.encode() not in bytes(text.buffers()[2] or b""):  # avoids a slow regex
        return
    is_ambiguous = pc.match_substring_regex(text, rf"^[-+]?[1-9]\d{{0,2}}\{separator}\d{{3}}$")
    is_decimal = pc.match_substring_regex(text, rf"^[-+]?\d+\{separator}\d+$")
    if pc.any(is_ambiguous).as_py() and pc.any(pc.and_not(is_decimal, is_ambiguous)).as_py():
        raise InputError(
            f"Column {column_name!r} has {separator!r} as a decimal separator, unlike the rest of its file, so a "
            f"value such as 1{separator}250 is ambiguous. Save the file with decimal points throughout."
        )


def parse_plain_numbers(column: pa.Array, *, decimal_comma: bool) -> NDArray[np.float64] | None:
    """Parse the unformatted numbers, with NaN for other values. Return None if factorizing would be faster."""
    if holds_exact_numbers(column):
        return parse_numbers(column, decimal_comma=decimal_comma)
    if (
        column.type in (pa.string(), pa.large_string())
        and len(pc.unique(column[:SAMPLE_ROWS])) > SAMPLE_ROWS / 2
    ):
        return _parse_unsigned_decimals(column.fill_null(""), decimal_comma=decimal_comma)
    return None


def _parse_unsigned_decimals(text: pa.Array, *, decimal_comma: bool) -> NDArray[np.float64]:
    is_plain = pc.ascii_is_decimal(text)
    if not decimal_comma:
        has_point = pc.equal(pc.ascii_trim(text, digits), ".")
        is_plain = pc.or_(is_plain, pc.and_not(has_point, pc.equal(text, ".")))
    values = np.full(len(text), np.nan)
    values[is_plain.to_numpy(zero_copy_only=False)] = text.filter(is_plain).cast(pa.float64()).to_numpy()
    return values


def _parse_formatted_numbers(text: pa.Array, *, decimal_comma: bool) -> NDArray[np.float64]:
    """Parse numbers with a sign, exponent, currency or percent symbol, parentheses or thousands separators."""
    float_pattern = r"^[-+]?(\d+\.?\d*|\.\d+)([eE](\+?\d{1,2}|-\d{1,3}))?$"
    if decimal_comma or not pc.all(pc.match_substring_regex(text, float_pattern + "|^[A-Za-z]*$")).as_py():
        text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), r"[$%\s]", "")
        text = pc.replace_substring_regex(text, r"^\((.*)\)$|^\x{2212}(.*)$|^(.*\d)-$", r"-\1\2\3")
        for separator, decimal_pattern in ((".", ","), (",", r"\.")):
            quantifier = "+" if decimal_comma == (separator == ".") else "{2,}"
            prefix = rf"^[-+]?[1-9]\d{{0,2}}(\{separator}\d{{3}})"
            has_separators = pc.match_substring_regex(
                text, rf"{prefix}{quantifier}$|{prefix}+{decimal_pattern}\d*$"
            )
            text = pc.if_else(has_separators, pc.replace_substring(text, separator, ""), text)
        text = pc.replace_substring(text, ",", ".")
    float_text = pc.if_else(pc.match_substring_regex(text, float_pattern), text, None)
    return float_text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def parse_band(text: str) -> tuple[float, float] | None:
    """Return the (lower, upper) bounds of a number or band, such as 36, 25-34, 20%-<30%, <25 or 65+, or None."""
    number = r"(\d+(?:\.\d+)?)"
    text = re.sub(r"[\s%]|years?", "", text).replace(",", ".")
    if match := re.fullmatch(rf"{number}(?:(?:-|to)<?{number})?", text, re.ASCII):
        return float(match[1]), float(match[2] or match[1])
    if match := re.fullmatch(rf"(?:<|under){number}", text, re.ASCII):
        return 0, float(np.nextafter(float(match[1]), 0))
    if match := re.fullmatch(rf"(?:>=?|over){number}|{number}\+", text, re.ASCII):
        return float(match[1] or match[2]), np.inf
    return None
