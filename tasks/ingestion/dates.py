"""Dates as intervals of days, so that a bare year or an ambiguous order of day and month needs no guess."""

import calendar
import re
from contextlib import suppress
from datetime import date, timedelta
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.domain.tokens import normalize_token
from proxygap.tasks.formats import parsing
from proxygap.tasks.ingestion.years import SPREADSHEET_EPOCH, TIME_OF_DAY

YEARS = range(1880, 2100)
MONTH_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:length]: number for number, name in enumerate(MONTH_NAMES.split(), 1) for length in (3, 4, 9)}
# What databases and spreadsheets store where a date is required and there is none.
PLACEHOLDER_PATTERN = (
    r"[0\W]*|exempt|unknown|not (provided|applicable)|9999\W?12\W?31|12\W31\W9999|0001\W01\W01"
)
PLACEHOLDER_DAYS = {date(1900, 1, 1), SPREADSHEET_EPOCH}


class DateIntervals(NamedTuple):
    """The first and last day that each value may mean, as YYYYMMDD. Both are 0 for a blank."""

    earliest: NDArray[np.int32]
    latest: NDArray[np.int32]


def parse_date_intervals(column: pa.Array, description: str, *, century: int | None) -> DateIntervals:
    """Parse `column`, which `description` names in an error.

    `century` completes a two-digit year. If it is None, such a year is an error.
    """
    text, indices = parsing.factorize_column(column)
    days, day_indices = parsing.factorize_column(pc.replace_substring_regex(text, TIME_OF_DAY, ""))
    intervals = {day: _parse_interval(day, century) for day in days.to_pylist()}
    invalid_values = sorted(day for day, interval in intervals.items() if interval is None)
    if invalid_values:
        has_short_years = any(_parse_interval(day, 1900) for day in invalid_values)
        problem = "two-digit years, whose century is not known" if has_short_years else "invalid dates"
        raise InputError(
            f"{description} holds {problem}. Write dates as YYYY-MM-DD, or leave them blank.",
            f"Not understood: {format_values(invalid_values)}",
        )
    bounds = np.array([intervals[day] for day in days.to_pylist()], np.int32).reshape(-1, 2)
    return DateIntervals(*bounds.take(day_indices.take(indices), axis=0).T)


@lru_cache(1 << 16)
def _parse_interval(value: str, century: int | None) -> tuple[int, int] | None:
    text = normalize_token(value)
    if re.fullmatch(PLACEHOLDER_PATTERN, text):
        return 0, 0
    days = []
    for year, month, day in _list_interpretations(text, century):
        with suppress(ValueError, OverflowError):
            if year in YEARS and day is not None and month is not None:
                days.append(date(year, month, day))
            elif year in YEARS:
                first_month, last_month = (1, 12) if month is None else (month, month)
                last_day = calendar.monthrange(year, last_month)[1]
                days += [date(year, first_month, 1), date(year, last_month, last_day)]
    if not days:
        return None
    if PLACEHOLDER_DAYS.issuperset(days):
        return 0, 0
    numbers = [day.year * 10_000 + day.month * 100 + day.day for day in days]
    return min(numbers), max(numbers)


def _list_interpretations(text: str, century: int | None) -> list[tuple[int, int | None, int | None]]:
    """Each (year, month, day) that `text` may mean, valid or not. None is a part that it does not state."""
    if match := re.fullmatch(r"(\d{5})(\.\d+)?", text, re.ASCII):
        day = SPREADSHEET_EPOCH + timedelta(int(match[1]))
        return [(day.year, day.month, day.day)]
    if re.fullmatch(r"\d{7,8}", text, re.ASCII):
        digits = text.zfill(8)
        spellings = (f"{digits[:4]}-{digits[4:6]}-{digits[6:]}", f"{digits[:2]}-{digits[2:4]}-{digits[4:]}")
        return [
            interpretation
            for spelling in spellings
            for interpretation in _list_interpretations(spelling, None)
        ]
    tokens = re.findall(r"[0-9]+|[^\W\d_]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", text))
    named_months = [MONTHS[token] for token in tokens if token in MONTHS]
    numbers = [token for token in tokens if re.fullmatch(r"[0-9]{1,4}", token)]
    if not numbers or len(named_months) > 1 or not len(tokens) == len(numbers) + len(named_months) <= 3:
        return []
    is_year_first = len(numbers[0]) == 4
    year_text = numbers.pop(0 if is_year_first else -1)
    year = int(year_text)
    # The year of 24-01-05 could be at either end.
    if century and len(year_text) == 2 and len(tokens) == 3 and (named_months or "-" not in text):
        year += century
    parts = [*named_months, *map(int, numbers)]
    if len(parts) < 2:
        return [(year, parts[0] if parts else None, None)]
    if is_year_first or named_months:
        return [(year, parts[0], parts[1])]
    return [(year, parts[0], parts[1]), (year, parts[1], parts[0])]
