"""Latitude and longitude in degrees, as decimals or as in 87°37'47" W."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxygap.tasks.formats import parsing

NUMBER, SEPARATOR = r"\d+(?:\.\d+)?", r"[^\pL\d]"
SEXAGESIMAL_PATTERN = (
    rf"(?i)^(?P<before>[-\x{{2212}}NSEW]?):?(?P<degrees>{NUMBER})(?:(?:{SEPARATOR}|º)+(?P<minutes>{NUMBER}))?"
    rf"(?:{SEPARATOR}+(?P<seconds>{NUMBER}))?(?:{SEPARATOR}|º)*(?P<after>[NSEW]?)$"
)


def parse_coordinates(longitude: pa.Array, latitude: pa.Array) -> tuple[NDArray[Any], NDArray[Any]]:
    """Longitude and latitude in signed degrees, NaN where invalid. An unsigned US longitude is made negative."""
    x, y = _parse_degrees(longitude), _parse_degrees(latitude)
    x = np.where((x > 180) & (x <= 360), x - 360, x)
    # Many files omit the minus sign. These longitudes are east only in the Marianas, and in the last Aleutians.
    return np.where((x > 64) & (x < 172) & ((y > 17) | (x < 144)), -x, x), y


def _parse_degrees(column: pa.Array) -> NDArray[Any]:
    if parsing.holds_exact_numbers(column):
        return parsing.parse_numbers(column, decimal_comma=False)
    text, value_indices = parsing.factorize_column(column)
    # Degrees have no thousands, so neither a comma nor a space groups digits.
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), " ", ":")
    values = parsing.parse_number_text(text, decimal_comma=False)
    is_sexagesimal = np.isnan(values)
    parts = pc.extract_regex(text.filter(is_sexagesimal), SEXAGESIMAL_PATTERN).flatten()
    has_negative_prefix, has_negative_suffix = (
        pc.is_in(sign, pa.array([*"-\N{MINUS SIGN}SWsw"])) for sign in (parts[0], parts[-1])
    )
    degrees, minutes, seconds = (parsing.parse_numbers(part, decimal_comma=False) for part in parts[1:-1])
    magnitude = degrees + np.nan_to_num(minutes) / 60 + np.nan_to_num(seconds) / 3600
    values[is_sexagesimal] = np.where(pc.or_(has_negative_prefix, has_negative_suffix), -magnitude, magnitude)
    return values.take(value_indices)
