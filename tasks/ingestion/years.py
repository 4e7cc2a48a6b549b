"""The year of a row, from a year or from a date in any usual spelling."""

import re
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.domain.tokens import normalize_token
from proxygap.tasks.formats import parsing

SPREADSHEET_EPOCH = date(1899, 12, 30)
TIME_OF_DAY = r"[T ]+\d\d?(:\d\d.*|\.\d\d\.\d\d(\D.*)?)$"  # Oracle writes 09.30.00


def parse_years(column: pa.Array, description: str) -> NDArray[Any]:
    """Each row's year, or 0 if it has none. `description` names the column in an error."""
    if pa.types.is_temporal(column.type):
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):  # an unknown zone, or a time with no day
            return pc.fill_null(pc.year(column), 0).to_numpy().astype(np.int16)
    text, value_indices = parsing.factorize_column(column)
    # Without the time of day, few distinct values remain.
    days, day_indices = parsing.factorize_column(pc.replace_substring_regex(text, TIME_OF_DAY, ""))
    years = {day: _parse_year(normalize_token(day)) for day in days.to_pylist()}
    if invalid_values := [day for day, year in years.items() if year is None]:
        raise InputError(
            f"{description} holds values that are not years or dates. Write years in full, or ignore the column "
            "with --column activity_year= (or --column date=) and give --year.",
            f"Not understood: {format_values(invalid_values)}",
        )
    year_by_day = np.array([years[day] for day in days.to_pylist()], np.int16)
    return parsing.expand_values(year_by_day.take(day_indices), value_indices)


def _parse_year(text: str) -> int | None:
    if text in ("", "0", "exempt"):
        return 0
    if match := (
        re.fullmatch(r"((?:19|20)\d\d)(?:[01]\d(?:[0-3]\d)?)?", text, re.ASCII)
        or re.fullmatch(r"[0-3]?\d[0-3]\d(20\d\d)", text, re.ASCII)
        or re.search(
            r"(?<!\d)(\d{4})(?!\d)", re.sub(r"^(\d),(?=\d{3}$)|^(\d{5})\.\d+$", r"\1\2", text), re.ASCII
        )
    ):
        return int(match[1])
    if match := re.fullmatch(r"([34]\d{4})(\.\d+)?", text, re.ASCII):
        return (SPREADSHEET_EPOCH + timedelta(int(match[1]))).year
    # 24-01-05 is invalid: its year could be at either end.
    if match := re.fullmatch(
        r"(?:\d\d?[/.]\d\d?[/.]|(?:\d\d?[- ])?[a-z]{3,9}[- ]|\d\d[a-z]{3})(\d\d)", text, re.ASCII
    ):
        return 2000 + int(match[1])
    return None
