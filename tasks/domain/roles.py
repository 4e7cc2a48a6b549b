"""Roles: what an input column can mean, such as `census_tract` or `last_name`, and the headers of each."""

import tomllib
from collections.abc import Iterable, Mapping
from itertools import chain

from proxygap import data
from proxygap.tasks.domain.groups import GROUPS, RACES
from proxygap.tasks.domain.published_layouts import (
    HMDA,
    PUBLISHED_LAYOUTS,
    find_published_layout,
    normalize_header,
)

MAX_HEADER_LENGTH = 200

# The header keys of each role, best first. A header key is the result of `normalize_header`.
ALIASES = {
    role: [normalize_header(header) for header in (role, *headers)] + HMDA.fields.get(role, [])
    for role, headers in tomllib.loads((data.FOLDER / "roles.toml").read_text()).items()
}
ROLE_BY_HEADER = {key: role for role, keys in ALIASES.items() for key in keys}
# Headers that have a role only if the table has all of them, as surgeo writes them.
SURGEO_HEADERS = {f"p_{race}": race for race in RACES} | {"p_aian": "native", "p_multiracial": "multiple"}
ROLE_BY_PUBLISHED_FIELD = {
    key: role for layout in PUBLISHED_LAYOUTS for role, keys in layout.fields.items() for key in keys
}

DECISION_ROLES = ("action_taken", "approved", "denied", "decision")
GEOGRAPHY_ROLES = ("state_code", "county_code", "census_tract", "block_group", "zip")
# By group: the role of a supplied probability, which is also the group's column in `applications` and `scored`.
PROBABILITY_COLUMN_BY_GROUP = {group: f"p_{group}" for group in chain(*GROUPS.values())}
OTHER_RACE_PROBABILITY = "p_other"  # added to the multiracial probability
PROBABILITY_ROLES = frozenset({*PROBABILITY_COLUMN_BY_GROUP.values(), OTHER_RACE_PROBABILITY})
RACE_SLOTS = ("race", "race_2", "race_3", "race_4", "race_5")
ETHNICITY_SLOTS = ("ethnicity", "ethnicity_2", "ethnicity_3", "ethnicity_4", "ethnicity_5")
FULL_NAME_ROLES = ("full_name", "last_first")
SURNAME_ROLES = ("last_name", *FULL_NAME_ROLES)
AGE_ROLES = ("age_above_62", "age", "date_of_birth")  # in order of preference
CO_APPLICANT = "co_applicant_"  # the prefix of a co-applicant's roles
CO_APPLICANT_RACE_SLOTS = tuple(CO_APPLICANT + role for role in RACE_SLOTS + ETHNICITY_SLOTS)
CO_APPLICANT_NAMES = ("co_applicant_last_name", "co_applicant_first_name", "co_applicant_full_name")
NAME_ROLES = ("last_name", "first_name", *FULL_NAME_ROLES, *CO_APPLICANT_NAMES)
PRODUCT_FLAGS = ("open_end_line_of_credit", "reverse_mortgage", "business_or_commercial_purpose")
PERSONAL_IDENTIFIERS = (
    "customer_id",
    "date_of_birth",
    "street_address",
)  # their values must not reach a report
HMDA_CONTROLS = (
    "income",
    "loan_amount",
    "loan_to_value_ratio",
    "debt_to_income_ratio",
    "loan_type",
    "loan_purpose",
    "lien_status",
    "occupancy_type",
    "credit_score",
    *PRODUCT_FLAGS,
)

# Declaring the column of one role in a group stops headers from being matched to the group's other roles.
EXCLUSIVE_ROLES = (
    DECISION_ROLES,
    ("activity_year", "date"),
    AGE_ROLES,
    SURNAME_ROLES,
)
# Ignoring a role also ignores these. Without race, ethnicity alone would label only the Hispanic applicants.
IGNORED_WITH = {
    "race": RACE_SLOTS + ETHNICITY_SLOTS + CO_APPLICANT_RACE_SLOTS,
    "co_applicant_race": CO_APPLICANT_RACE_SLOTS,
    "sex": ("co_applicant_sex",),
    "date": ("application_date",),
    "ethnicity": ETHNICITY_SLOTS,
    "p_white": (*(PROBABILITY_COLUMN_BY_GROUP[race] for race in RACES), OTHER_RACE_PROBABILITY),
    "p_male": ("p_female", "p_joint"),
}


def get_column_key(name: str) -> str:
    """The key by which two settings name the same column: its role if `name` is an alias, else its header key."""
    return ROLE_BY_HEADER.get(normalize_header(name), normalize_header(name) or name)


def count_known_headers(row: list[str], mapped: Mapping[str, str]) -> int:
    """The number of roles that `row` would fill as the header. `mapped` is the setting `columns`."""
    role_by_key = (
        ROLE_BY_PUBLISHED_FIELD
        | ROLE_BY_HEADER
        | {normalize_header(header): role for role, header in mapped.items() if header}
    )
    return len(
        {role_by_key.get(normalize_header(field)) for field in row if len(field) < MAX_HEADER_LENGTH} - {None}
    )


def has_role_header(headers: Iterable[str], role: str) -> bool:
    """Whether one of `headers` is an alias of `role`, or the name that their published layout has for it."""
    header_keys = set(map(normalize_header, headers))
    layout = find_published_layout(header_keys)
    layout_keys = layout.fields.get(role, []) if layout else []
    return not header_keys.isdisjoint([*layout_keys, *ALIASES[role]])
