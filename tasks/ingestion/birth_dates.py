"""Age groups from dates of birth. The dates themselves are not kept, and appear only in an error's `details`."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proxygap.tasks.common.errors import format_values
from proxygap.tasks.domain.groups import MAX_AGE, OLDER_GROUP_MIN_AGE, UNREPORTED
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.formats import parsing
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.dates import DateIntervals, parse_date_intervals
from proxygap.tasks.ingestion.years import parse_years
from proxygap.tasks.validation.rows import IMPOSSIBLE_BIRTH_DATES

YEAR_STEP = 10_000  # the difference between two YYYYMMDD numbers a year apart
JANUARY_1, DECEMBER_31 = 101, 1231


class BirthDateParser:
    def __init__(self, columns: ColumnMapping, options: IngestionOptions) -> None:
        self._columns, self._default_year = columns, options.year or 0
        self._date_roles = columns.filter_present_roles("application_date", "date", "activity_year")
        if not self._date_roles and not options.year:
            raise columns.make_missing_error(
                "a date of birth and no date at which to take the age. Name one with --column date=HEADER, "
                "or give --year."
            )
        self.roles = ["date_of_birth", *self._date_roles]

    def parse_age_groups(self, by_role: Mapping[str, pa.Array]) -> NDArray[np.int8]:
        """Each row's age group, or UNREPORTED unless every interpretation of its two dates gives the same group."""
        description = self._columns.describe_column("date_of_birth")
        birth = parse_date_intervals(by_role["date_of_birth"], description, century=None)
        application = self._parse_application_dates(by_role)
        is_dated = (birth.latest > 0) & (application.latest > 0)
        min_age = (application.earliest - birth.latest) // YEAR_STEP
        max_age = (application.latest - birth.earliest) // YEAR_STEP
        is_impossible = is_dated & ((max_age < 0) | (min_age > MAX_AGE))
        values, _ = parsing.factorize_column(by_role["date_of_birth"].filter(is_impossible))
        IMPOSSIBLE_BIRTH_DATES.evaluate(
            column=description,
            impossible_count=is_impossible.sum(),
            max_age=MAX_AGE,
            details=f"Not possible: {format_values(sorted(values.to_pylist()))}",
        )
        is_older = min_age >= OLDER_GROUP_MIN_AGE
        is_certain = is_dated & (is_older | (max_age < OLDER_GROUP_MIN_AGE))
        return np.where(is_certain, is_older, UNREPORTED).astype(np.int8)

    def _parse_application_dates(self, by_role: Mapping[str, pa.Array]) -> DateIntervals:
        """Each row's application date, or else its action date, or else its year."""
        dates = _make_year_intervals(np.full(len(by_role["date_of_birth"]), self._default_year, np.int32))
        for role in reversed(self._date_roles):
            description = self._columns.describe_column(role)
            if role == "activity_year":
                preferred_dates = _make_year_intervals(
                    parse_years(by_role[role], description).astype(np.int32)
                )
            else:
                preferred_dates = parse_date_intervals(by_role[role], description, century=2000)
            dates = DateIntervals(*np.where(preferred_dates.latest > 0, preferred_dates, dates))
        return dates


def _make_year_intervals(years: NDArray[np.int32]) -> DateIntervals:
    return DateIntervals(
        *(np.where(years > 0, years * YEAR_STEP + day, 0) for day in (JANUARY_1, DECEMBER_31))
    )
