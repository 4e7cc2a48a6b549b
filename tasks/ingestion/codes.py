"""Decisions and reported groups, from words, a published layout's codes or the setting `values`."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proxygap import data
from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.domain.groups import GROUPS, MAX_AGE, OLDER_GROUP_MIN_AGE, RACES, UNREPORTED
from proxygap.tasks.domain.published_layouts import HMDA, PublishedLayout, normalize_header
from proxygap.tasks.domain.roles import (
    CO_APPLICANT,
    DECISION_ROLES,
    ETHNICITY_SLOTS,
    RACE_SLOTS,
    ROLE_BY_HEADER,
)
from proxygap.tasks.domain.statuses import ApplicationStatus
from proxygap.tasks.domain.tokens import normalize_token
from proxygap.tasks.formats import parsing
from proxygap.tasks.ingestion.column_mapping import ColumnMapping

SPELLINGS = tomllib.loads((data.FOLDER / "codes.toml").read_text())
YES, NO = ("1", "y", "yes", "true", "t"), ("0", "n", "no", "false", "f")
HISPANIC_FLAG_HEADERS = ("hispanic", "ishispanic", "hispanicflag", "hispanicorlatino")  # 1 is Hispanic
MAX_UNKNOWN_VALUES = 100  # with more, the wrong column is mapped, and reading stops


# Each race or ethnicity value sets one bit, so that a row's values combine by OR.
RACE_BITS = {"unreported": 0, **{race: 1 << index for index, race in enumerate((*RACES, "joint"))}}


def _get_race_index(bits: int) -> int:
    if bits & RACE_BITS["hispanic"]:
        return RACES.index("hispanic")
    if not bits or bits & RACE_BITS["joint"]:
        return UNREPORTED
    return bits.bit_length() - 1 if bits.bit_count() == 1 else RACES.index("multiracial")


GROUP_BY_BITS = np.array([_get_race_index(bits) for bits in range(2 * RACE_BITS["joint"])], np.int8)


@lru_cache(4096)
def normalize_word(text: str) -> str:
    """`normalize_token`, with punctuation replaced by spaces if `text` has a letter."""
    text = normalize_token(text)
    return re.sub(r"[\W_]+", " ", text).strip() if re.search(r"[^\W\d]", text) else text


def index_spellings(*tables: Mapping[str, Any]) -> dict[str, str]:
    """The meaning of each spelling in tables of codes.toml, keyed by `normalize_word`."""
    return {
        normalize_word(str(spelling)): meaning
        for table in tables
        for meaning, spellings in table.items()
        for spelling in (meaning, *spellings)
    }


def remove_code_prefix(word: str) -> str:
    """The label in a normalized code and label: "1 loan originated" gives "loan originated"."""
    return re.sub(r"^\d+ (?=\D)", "", word)


SUBJECT_ROLES = {
    "decision": DECISION_ROLES,
    "race": RACE_SLOTS,
    "ethnicity": ETHNICITY_SLOTS,
    "sex": ("sex",),
    "age": ("age", "age_above_62"),
}


def get_subject(role: str) -> str:
    """The key of the setting `values` that applies to `role`, or "" if the role has no codes."""
    role = role.removeprefix(CO_APPLICANT)
    return next((subject for subject, roles in SUBJECT_ROLES.items() if role in roles), "")


def get_model_decision_role(header: str) -> str:
    """`approved` or `denied` for a header that says what yes means, such as model_approved. Otherwise `decision`."""
    role = ROLE_BY_HEADER.get(normalize_header(header).removeprefix("model"))
    return role if role in ("approved", "denied") else "decision"


def _get_vocabulary(subject: str) -> tuple[dict[str, str], Mapping[str, int]]:
    """The meaning of each word, and the number of each meaning."""
    if subject == "decision":
        return index_spellings(SPELLINGS["decision"], {"no_decision": [""]}), ApplicationStatus.__members__
    if subject in ("race", "ethnicity"):
        return index_spellings(SPELLINGS["race"], {"unreported": [""]}), RACE_BITS
    words = index_spellings({"unreported": ["", *SPELLINGS["race"]["unreported"]]}, SPELLINGS[subject])
    return words, {"unreported": UNREPORTED} | {group: index for index, group in enumerate(GROUPS[subject])}


def _get_flag_meanings(role: str, header: str) -> Mapping[str, tuple[str, ...]]:
    """Yes and no have a meaning only where the role or the header states it."""
    if role.endswith("ethnicity") and normalize_header(header) in HISPANIC_FLAG_HEADERS:
        return {"hispanic": YES, "unreported": NO}
    return {
        "approved": {"originated": YES, "denied": NO},
        "denied": {"denied": YES, "originated": NO},
        "age_above_62": {"62_and_over": YES, "under_62": NO},
    }.get(role, {})


class UnknownCodesError(InputError):
    """A column holds values that have no declared meaning."""


class Codebook:
    """Parses one coded column, and records the codes that it has seen and the values that are unknown."""

    def __init__(
        self,
        role: str,
        description: str,
        values: Mapping[Any, Mapping[str, str]],
        *,
        header: str = "",
        layout: PublishedLayout | None = None,
    ) -> None:
        self._role, self._description, self.subject = role, description, get_subject(role)
        words, self._numbers = _get_vocabulary(self.subject)
        self.meanings = [meaning for meaning in self._numbers if meaning != "joint" or self.subject == "sex"]
        declared = {}
        for value, meaning in values.get(self.subject, {}).items():
            if not normalize_word(meaning) or normalize_word(meaning) not in words:
                raise InputError(f"{meaning!r} is not a {self.subject}. Use {', '.join(self.meanings)}.")
            declared[normalize_word(value)] = words[normalize_word(meaning)]
        flags = index_spellings(_get_flag_meanings(role, header))
        origins = {
            "word": words,
            "layout": index_spellings(layout.codes.get(self.subject, {})) if layout else {},
            "header": flags,
            "setting": declared,
        }
        # `values` may be meant for another decision column, in which 0 and 1 have other meanings.
        if role in ("approved", "denied"):
            origins["setting"] = {word: meaning for word, meaning in declared.items() if word not in flags}
        self._entries = {
            word: (meaning, "word" if word in words and origin != "setting" else origin)
            for origin, table in origins.items()
            for word, meaning in table.items()
        }
        self._seen_words: set[str] = set()
        self._unknown_values: set[str] = set()

    @classmethod
    def for_column(
        cls,
        columns: ColumnMapping,
        role: str,
        values: Mapping[Any, Mapping[str, str]],
        *,
        header: str | None = None,
    ) -> Self:
        """A layout's codes apply under its field names, and to a column that is declared to be `action_taken`."""
        header = header or columns.get_header(role)
        layout = columns.layout if columns.is_published_field(header) else None
        if role == "action_taken":
            layout = columns.layout or HMDA
        return cls(role, f"Column {header!r}", values, header=header, layout=layout)

    def parse_column(self, column: pa.Array) -> NDArray[Any]:
        """Each row's status, race bits or group index. An unknown value gives 0 until `validate_values` raises."""
        numbers = parsing.map_unique_values(column, self._parse_value, np.int8)
        if len(self._unknown_values) > MAX_UNKNOWN_VALUES:
            self.validate_values()
        return numbers

    def _look_up_word(self, text: str) -> int | None:
        for word in (normalize_word(text), remove_code_prefix(normalize_word(text))):
            if word in self._entries:
                self._seen_words.add(word)
                return self._numbers[self._entries[word][0]]
        return None

    def _parse_value(self, text: str) -> int:
        if (number := self._look_up_word(text)) is not None:
            return number
        if self.subject in ("race", "ethnicity"):
            parts = [self._look_up_word(part) for part in re.split(r"[;|/+&]|, | and ", text)]
            if None not in parts:
                return int(np.bitwise_or.reduce(np.array(parts)))
        if self._role == "age":
            min_age, max_age = parsing.parse_band(normalize_token(text)) or (0, 0)
            if max_age > 0 and min_age <= MAX_AGE and not min_age < OLDER_GROUP_MIN_AGE <= max_age:
                return int(min_age >= OLDER_GROUP_MIN_AGE)
        self._unknown_values.add(text)
        return 0

    def find_unknown_values(self, values: Iterable[str]) -> list[str]:
        """Parse `values`, and return every unknown value seen so far."""
        for value in values:
            self._parse_value(value)
        return sorted(self._unknown_values)

    def get_seen_codes(self) -> dict[str, dict[str, str]]:
        """The meaning of each code or word that was read, and the origin of that meaning."""
        return {
            word: {"meaning": self._entries[word][0], "origin": self._entries[word][1]}
            for word in sorted(self._seen_words - {""})
        }

    def describe_remedy(self) -> str:
        """The sentences that tell the user how to declare an unknown value."""
        example = "denied" if self.subject == "decision" else "unreported"
        alternatives = {
            "decision": " For a yes/no column, add --column approved=HEADER or --column denied=HEADER instead.",
            "age": " For bands that do not say whether an applicant is 62 or over, add --column age_above_62=HEADER.",
        }
        return (
            f"Say so as in --value {self.subject}:VALUE={example}, or under [values.{self.subject}] in study.toml."
            f"{alternatives.get(self._role, '')} If it is the wrong column, choose another with --column."
        )

    def validate_values(self) -> None:
        """Raise UnknownCodesError if any value was not understood."""
        if self._unknown_values:
            raise UnknownCodesError(
                f"{self._description} holds {self.subject} values that are not understood. What does each mean: "
                f"{', '.join(self.meanings)}? {self.describe_remedy()}",
                f"Not understood: {format_values(sorted(self._unknown_values))}",
            )
