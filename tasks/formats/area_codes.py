"""Geography columns as integer FIPS codes, with 0 where a row has none."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.counties import TRACTS_PER_COUNTY, find_county_by_name
from proxygap.tasks.domain.roles import SURNAME_ROLES
from proxygap.tasks.domain.states import PUERTO_RICO, STATE_BY_SPELLING, State
from proxygap.tasks.domain.tokens import normalize_token
from proxygap.tasks.formats import parsing
from proxygap.tasks.validation.geography import ZIP_PREFIXES

NAME_AFTER_CODE = r"(\d) ?[-,;( ] ?[A-Za-z]{2}.*"  # as in 031 - Cook
ROUNDED_ID = r"^\d([.,]\d{1,5})?E\+\d+$"  # as in 1.70318E+10
MISSING_ZIP_CODES = (0, 999)
# CFPB's method accepts a tract only from a rooftop match, and a ZIP code from the coarser matches too.
ZIP_PRECISION, TRACT_PRECISION = 1, 2
CFPB_PRECISION = {"USAStreetAddr": TRACT_PRECISION} | dict.fromkeys(
    ("USAStreetName", "USAZIP4", "USAZipcode"), ZIP_PRECISION
)


def parse_geography(columns: Mapping[str, pa.Array], row_count: int) -> dict[str, NDArray[Any]]:
    """Parse the GEOGRAPHY_ROLES in `columns`, which is keyed by role.

    Returns arrays of shape (row_count,): `county`, `tract`, `is_bare_tract`, `block_group` and `zip`, and also
    `state` if `columns` has both a state and a surname.
    """
    absent: NDArray[Any] = np.zeros(row_count)
    county, tract, block_group = (
        _parse_identifiers(columns[role], role) if role in columns else absent
        for role in ("county_code", "census_tract", "block_group")
    )

    county = _parse_counties(county, columns)
    tract, is_bare = _parse_tracts(tract, county, columns.get("census_tract"))

    if "block_group" in columns:
        block_group = np.where(block_group >= 10**13, block_group // 1000, block_group).astype(np.int64)
        is_digit = (block_group > 0) & (block_group < 10) & (tract > 0)
        block_group = np.where(
            is_digit, tract * 10 + block_group, np.where(block_group >= 10**10, block_group, 0)
        )
        tract = np.where(tract > 0, tract, block_group // 10)

    zip_code = _parse_zip_codes(columns) if "zip" in columns else absent.astype(np.int32)
    if "geocode_precision" in columns:
        precision = parsing.map_unique_values(
            columns["geocode_precision"], lambda text: CFPB_PRECISION.get(text, 0), np.int8
        )
        tract = np.where(precision == TRACT_PRECISION, tract, 0)
        block_group = np.where(precision == TRACT_PRECISION, block_group, 0)
        zip_code = np.where(precision >= ZIP_PRECISION, zip_code, 0)

    county = np.where(county > 0, county, tract // TRACTS_PER_COUNTY).astype(np.int32)
    # A state refines a surname's probabilities, but is too coarse to be a proxy alone.
    has_state_fallback = "state_code" in columns and columns.keys() & SURNAME_ROLES
    return {
        **({"state": _parse_state_codes(columns["state_code"])} if has_state_fallback else {}),
        "county": county,
        "tract": tract,
        "is_bare_tract": is_bare,
        "block_group": block_group.astype(np.int64),
        "zip": zip_code,
    }


def count_unparsed_tracts(column: pa.Array, tract: NDArray[Any]) -> int:
    """Count the rows whose `tract` is 0 though `column` has digits other than the missing-value codes 0 and 9."""
    text, value_indices = parsing.factorize_column(column.take(np.flatnonzero(tract == 0)))
    return int(pc.match_substring_regex(text, "[1-8]").to_numpy(zero_copy_only=False)[value_indices].sum())


def parse_state(text: str) -> State | None:
    """The state that `text` names, as in IL, Illinois, 17, N.Y., 17 - Illinois or Illinois (IL)."""
    token = normalize_token(text)
    spellings = (
        token,
        token.replace(".", ""),
        re.sub(NAME_AFTER_CODE, r"\1", token),
        re.sub(r"[-:(].*", "", token),
    )
    for spelling in spellings:
        if state := STATE_BY_SPELLING.get(normalize_token(spelling)):
            return state
    return None


def _parse_state_codes(column: pa.Array) -> NDArray[Any]:
    return parsing.map_unique_values(
        column, lambda text: state.fips if (state := parse_state(text)) else 0, np.int64
    )


def _parse_counties(number: NDArray[np.float64], columns: Mapping[str, pa.Array]) -> NDArray[np.int64]:
    """Five-digit codes. A county's name, or its number within the state, needs the row's state."""
    county = np.where(number < 10**5, number, 0).astype(np.int64)
    rows = np.flatnonzero(county < 1000)
    if "county_code" not in columns or not len(rows):
        return county
    state = np.zeros(len(rows), np.int64)
    if "state_code" in columns:
        state = _parse_state_codes(columns["state_code"].take(rows))
    named_county = _parse_county_names(columns["county_code"].take(rows), state)
    county[rows] = np.where((county[rows] > 0) & (state > 0), state * 1000 + county[rows], named_county)
    return county


def _parse_county_names(column: pa.Array, states: NDArray[np.int64]) -> NDArray[np.int64]:
    def find_county(text: str, state: int) -> int:
        name, _, state_text = text.partition(",")  # as in Cook County, IL
        named_state = parse_state(state_text) if state_text else None
        return find_county_by_name(named_state.fips if named_state else state, name)

    text, value_indices = parsing.factorize_column(column)
    if not pc.any(pc.match_substring_regex(text, "[A-Za-z]{3}")).as_py():
        return np.zeros(len(column), np.int64)
    names = text.to_pylist()
    pairs, pair_indices = np.unique(value_indices.astype(np.int64) * 100 + states, return_inverse=True)
    return np.array([find_county(names[pair // 100], pair % 100) for pair in pairs.tolist()], np.int64).take(
        pair_indices
    )


def _parse_tracts(
    number: NDArray[np.float64], county: NDArray[np.int64], column: pa.Array | None
) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Eleven-digit ids, and which came from a bare number.

    A bare 100 is tract 100.00 in HMDA, but tract 1.00 if it is the Census's 000100 with its zeros lost.
    It is read HMDA's way here, and create_stated_areas.sql applies each file's tract format.
    """
    is_bare = np.zeros(len(number), bool)
    if column is None:
        return number.astype(np.int64), is_bare
    values = column.dictionary if pa.types.is_dictionary(column.type) else column
    if values.type in (pa.string(), pa.large_string()):
        may_have_block_groups = (pc.max(pc.binary_length(values)).as_py() or 0) > 11
    else:
        may_have_block_groups = pa.types.is_dictionary(column.type)
    if not may_have_block_groups and ((number == 0) | ((number >= 10**9) & (number < 10**11))).all():
        return number.astype(np.int64), is_bare
    text, value_indices = parsing.factorize_column(column)
    is_padded_code = pc.match_substring_regex(text, r"^0\d{4,5}$").to_numpy(zero_copy_only=False)[
        value_indices
    ]
    is_decimal = pc.match_substring_regex(text, r"[.,]\d\d$").to_numpy(zero_copy_only=False)[value_indices]
    is_block_group = pc.match_substring_regex(text, r"^(\d{5,7}US)?0\d{11}$").to_numpy(zero_copy_only=False)
    number = np.where(is_block_group[value_indices], number // 10, number)
    is_number = (number < 10**4) & ~is_padded_code
    code = np.where(is_number, np.rint(number * 100), number)
    tract = np.select(
        [number >= 10**13, number >= 10**11, number >= 10**9, number >= 10**7, number >= 10**6, number > 0],
        [
            number // 10**4,  # a block
            number // 10,  # a block group
            number,
            np.rint(number * 100),  # state, county and 0301.01 concatenated
            0,
            np.where(county > 0, county * TRACTS_PER_COUNTY + code, 0),
        ],
    ).astype(np.int64)
    return tract, is_number & ~is_decimal & (number % 1 == 0) & (tract > 0)


def _parse_identifiers(column: pa.Array, role: str) -> NDArray[Any]:
    """Ids as floats, which hold 15 digits exactly."""
    if column.type == pa.float32() and role != "county_code" and (pc.max(column).as_py() or 0) > 10**7:
        raise InputError(
            f"The {role} column has lost digits: it is stored as float32. Export it again as text."
        )
    if parsing.holds_exact_numbers(column):
        values = parsing.parse_numbers(column, decimal_comma=False)
    elif column.type in (pa.string(), pa.large_string()):
        values = _parse_text_identifiers(column.fill_null("") if column.null_count else column)
    else:
        text, value_indices = parsing.factorize_column(column)
        values = _parse_text_identifiers(text).take(value_indices)
    return np.where((values > 0) & (values < 10**15), values, 0)


def _parse_text_identifiers(text: pa.Array) -> NDArray[np.float64]:
    """Nearly every id is distinct and is only digits, so the patterns run on the rest alone."""
    is_digits = pc.and_(pc.ascii_is_decimal(text), pc.less(pc.binary_length(text), 19))
    is_other = ~is_digits.to_numpy(zero_copy_only=False)
    values = np.zeros(len(text))
    values[~is_other] = (text.filter(is_digits) if is_other.any() else text).cast(pa.int64()).to_numpy()
    if is_other.any():
        values[is_other] = _parse_formatted_identifiers(text.filter(pc.invert(is_digits)))
    return values


def _parse_formatted_identifiers(column: pa.Array) -> NDArray[np.float64]:
    text, value_indices = parsing.factorize_column(column)
    text = pc.replace_substring_regex(text, ROUNDED_ID, "")
    text = pc.replace_substring_regex(text, r"(?i)^(\d{5,7}US|(census )?tract |ct )", "")
    text = pc.replace_substring_regex(text, r"^\w{2,5}-(\d\d-\d{3}-\d{4})", r"\1")  # drops an MSA prefix
    text = pc.replace_substring_regex(text, NAME_AFTER_CODE, r"\1")
    text = pc.replace_substring_regex(text, r"(\d)[-/ ](\d)", r"\1\2")
    return parsing.parse_number_text(text, decimal_comma=False).take(value_indices)


def _parse_zip_codes(columns: Mapping[str, pa.Array]) -> NDArray[np.int32]:
    text, value_indices = parsing.factorize_column(columns["zip"])
    # The second form has the state, and perhaps the city, in front.
    ungrouped = pc.replace_substring_regex(text, r"^(\d\d?),(\d{3})\b|^\D*[A-Z]{2},? (\d{5})", r"\1\2\3")
    first_five = pc.replace_substring_regex(ungrouped, r"^(\d{3,5})[\p{Pd} ]*(?:\d{4})?(?:[.,]0+)?$", r"\1")
    digits = pc.if_else(pc.match_substring_regex(first_five, r"^\d{3,5}$"), first_five, "0")
    codes = digits.cast(pa.int32()).to_numpy()
    digit_counts = np.where(np.isin(codes, MISSING_ZIP_CODES), 0, pc.binary_length(digits).to_numpy())
    zip_codes, is_short = codes.take(value_indices), (digit_counts == 3).take(value_indices)
    if not is_short.any():
        return zip_codes
    states = (
        _parse_state_codes(columns["state_code"]) if "state_code" in columns else np.zeros(len(zip_codes))
    )
    is_puerto_rico = set(np.unique(states[is_short])) - {0} == {PUERTO_RICO}
    ZIP_PREFIXES.evaluate(max_digit_count=digit_counts.max(), is_puerto_rico=is_puerto_rico)
    return np.where(is_short & ~np.isin(states, (0, PUERTO_RICO)), 0, zip_codes)
