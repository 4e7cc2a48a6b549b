"""What is declared about a control, an outcome or a column of a model audit."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from proxygap.tasks.domain.tokens import normalize_token

Purpose = Literal[
    "control",
    "outcome",
    "category",
    "model_input",
    "model_score",
    "challenger_score",
    "model_decision",
    "performance",
    "price",
    "contract",
]
ColumnType = Literal["amount", "category", "yes_no"]
Population = Literal["all", "decided", "originated", "denied"]
Timing = Literal["before_decision", "at_decision", "after_decision"]


@dataclass(frozen=True, kw_only=True)
class ColumnSpec:
    """Every field is a JSON value, as stored in the manifest. The fields from `type` on are keys of `[fields]`."""

    name: str  # as the study names it
    header: str
    role: str | None
    purpose: Purpose
    column: str  # in the table `applications`; the name is opaque
    layout: str | None = None  # the published layout that declares the header
    study_keys: list[str] = field(default_factory=list)  # the fields that the study declares
    inputs: list[str] = field(
        default_factory=list
    )  # of a derived column, the headers that it is computed from
    # Of a categorical outcome, whose purpose is "category". A category's key is its token.
    categories: dict[str, str] = field(default_factory=dict)  # each one's spelling
    cells: list[list[str]] = field(default_factory=list)  # each distinct cell's categories
    code_labels: dict[str, list[str]] = field(default_factory=dict)  # the publisher's

    type: ColumnType | None = None  # None: numbers are amounts, and text is categories or yes/no words
    unit: str | None = None  # of the values after `scale`
    scale: float = 1
    missing: list[str] = field(default_factory=list)
    yes: list[str] = field(default_factory=list)
    no: list[str] = field(default_factory=list)
    blank_is_zero: bool = False
    rows: Population = "all"
    known: Timing = "before_decision"
    higher_is_better: bool = False
    credit_factor: bool = False
    adverse: list[str] = field(default_factory=list)
    separator: str | None = None


# A category is stored as a number at or below this one, from a checksum of its text.
MAX_CATEGORY_CODE = -(2.0**52)


WITHDRAWAL = "withdrawal"  # the outcome that is derived from the status, and so needs no input column

# The column of `applications` with the reported race, in a study of sex. The proxy is checked within each race.
REPORTED_RACE_COLUMN = "reported_race"
# The column of `applications` with the hash of the customer id, if an input has one.
CUSTOMER_COLUMN = "customer"
# The columns that `applications` has only for a row-level output. A number follows each prefix.
ROW_NUMBER_COLUMN, ID_TEXT_COLUMN = "input_row", "text_id"
REASON_COLUMN_PREFIX, SHOWN_COLUMN_PREFIX = "text_reason_", "text_shown_"


def select_specs(specs: Sequence[ColumnSpec], purpose: Purpose) -> list[ColumnSpec]:
    return [spec for spec in specs if spec.purpose == purpose]


def encode_category(text: str) -> float:
    """The category code under which `text` is stored, or NaN for a missing value."""
    token = normalize_token(text)
    return MAX_CATEGORY_CODE - zlib.crc32(token.encode()) if token else math.nan


def encode_cell(tokens: Sequence[str]) -> float:
    """The code under which a cell of a categorical outcome is stored, from its categories' sorted tokens."""
    return MAX_CATEGORY_CODE - zlib.crc32("\n".join(tokens).encode())
