"""Age groups from dates of birth."""

from datetime import date

import pyarrow as pa
import pytest

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.formats.table import Table
from proxygap.tasks.ingestion.birth_dates import BirthDateParser
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.study import Study

YOUNGER, OLDER, UNREPORTED = 0, 1, -1


def parse_age_group(**row):
    columns = ColumnMapping(
        Table(name="loans.csv", header=list(row), read_chunks=lambda indices: iter(())), {}
    )
    parser = BirthDateParser(columns, Study())
    by_role = {role: pa.array([row[columns.get_header(role)]]) for role in parser.roles}
    return parser.parse_age_groups(by_role)[0]


@pytest.mark.parametrize(
    ("birth_date", "expected"),
    [
        *[(text, OLDER) for text in ("1962-06-15", "19620615", "6/15/1962", "15.06.1962", "June 15th, 1962")],
        *[(text, YOUNGER) for text in ("1962-06-16 00:00:00", "6161962", "16-JUN-1962", "22813", "1963")],
        (date(1962, 6, 15), OLDER),
        (1961, OLDER),
        ("03/04/1962", OLDER),  # March or April
        ("1962-05", OLDER),
        ("03/08/1962", UNREPORTED),  # March or August
        *[(text, UNREPORTED) for text in ("1962", "1962-06", "", "NA", "01/01/1900", "0000-00-00")],
    ],
)
def test_age_at_the_application_date(birth_date, expected):
    assert (
        parse_age_group(dob=birth_date, action_date="2024-12-31", application_date="2024-06-15") == expected
    )


def test_the_action_date_and_then_the_year_replace_a_missing_application_date():
    assert parse_age_group(dob="1962-07-01", application_date="NA", action_date="7/15/24") == OLDER
    assert parse_age_group(dob="1962-07-01", application_date="", year=2024) == UNREPORTED
    assert parse_age_group(dob="1962-07-01", year=2025) == OLDER


@pytest.mark.parametrize(
    ("birth_date", "message"),
    [
        ("06/15/62", "two-digit years"),
        ("1962-02-30", "invalid dates"),
        ("2062-06-15", "after the application"),
        ("1885-06-15", "125 years"),
    ],
)
def test_an_unusable_birth_date_is_listed_in_the_details_only(birth_date, message):
    with pytest.raises(InputError, match=message) as raised:
        parse_age_group(dob=birth_date, date="2024-06-15")
    assert birth_date in raised.value.details and birth_date not in str(raised.value)


def test_a_birth_date_needs_a_date_or_year():
    with pytest.raises(InputError, match="--year"):
        parse_age_group(dob="1962-06-15")
