"""A co-applicant's name, from separate columns or from a joint name such as "John & Mary Smith"."""

from collections.abc import Collection, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.domain.roles import CO_APPLICANT_NAMES
from proxygap.tasks.domain.tokens import NO_CO_APPLICANT_TOKENS
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.names import split_names

LAST_NAME, FIRST_NAME, FULL_NAME = CO_APPLICANT_NAMES
UNKNOWN_NAME = "?"  # of a co-applicant whose first name is not given; it is on no list
NAME_HEADER = (
    r"(?i)(?<![a-z])(co.?(app|bor|buy|sign|mak)|(joint|second(ary)?).?(app|bor|buy)).*(name|nm)[\W_\d]*$"
)
# A header with one of these words holds a label and not a name, as HMDA's co_applicant_sex_name does.
LABEL_HEADER_WORDS = ("race", "ethnic", "sex", "score", "model", "employer")


def parse_co_applicant_names(
    columns: Mapping[str, pa.Array], parsed_names: Mapping[str, pa.Array], row_count: int
) -> dict[str, pa.Array]:
    """The surname and first name, "" where there is none.

    `columns` has the name columns of both persons, by role. `parsed_names` is the applicant's full name, split.
    """
    blank = pa.repeat("", row_count)
    last_name, first_name = columns.get(LAST_NAME, blank), columns.get(FIRST_NAME, blank)
    first_name = _clear_placeholders(first_name)
    last_name = pc.if_else(pc.equal(first_name, ""), _clear_placeholders(last_name), last_name)
    fallbacks = []
    if FULL_NAME in columns:
        fallbacks.append(split_names(_clear_placeholders(columns[FULL_NAME]), is_surname_first=False))
    if parsed_names:
        fallbacks.append({"last_name": parsed_names[LAST_NAME], "first_name": parsed_names[FIRST_NAME]})
    if "first_name" in columns:  # as in "John & Mary"
        second_names = pc.extract_regex(columns["first_name"], r"(?i)(?:[&/;+]| and )\s*(?P<name>.*)")
        fallbacks.append(
            {"last_name": blank, "first_name": pc.struct_field(second_names, "name").fill_null("")}
        )
    for names in fallbacks:
        last_name = _fill_blanks(last_name, names["last_name"])
        first_name = _fill_blanks(first_name, names["first_name"])
    is_first_name_unknown = pc.and_(pc.equal(first_name, ""), pc.not_equal(last_name, ""))
    return {LAST_NAME: last_name, FIRST_NAME: pc.if_else(is_first_name_unknown, UNKNOWN_NAME, first_name)}


def _clear_placeholders(names: pa.Array) -> pa.Array:
    return pc.if_else(pc.is_in(pc.utf8_lower(names), pa.array(sorted(NO_CO_APPLICANT_TOKENS))), "", names)


def _fill_blanks(names: pa.Array, fallback: pa.Array) -> pa.Array:
    return pc.if_else(pc.equal(names, ""), fallback, names)


def find_unused_name_headers(columns: ColumnMapping, used_roles: Collection[str]) -> list[str]:
    """The headers that hold a co-applicant's name, or look as if they do, if the proxy reads no such column."""
    if any(role in used_roles for role in CO_APPLICANT_NAMES):
        return []
    return [columns.get_header(role) for role in columns.filter_present_roles(*CO_APPLICANT_NAMES)] + [
        header
        for header in columns.find_unrecognised_headers(NAME_HEADER)
        if not any(word in header.lower() for word in LABEL_HEADER_WORDS)
    ]
