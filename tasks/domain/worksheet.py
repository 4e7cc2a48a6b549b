"""The worksheet of a comparative file review. It holds applicant-level rows, so it is never part of a report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import pyarrow as pa

REVIEWER_COLUMNS = ("reviewer", "explanation", "conclusion")


class Section(StrEnum):
    """The values of the column `section`."""

    pair = "pair"
    unmatched_outlier = "unmatched_outlier"
    reverse_pair = "reverse_pair"
    unassigned_outlier = "unassigned_outlier"
    price_outlier = "price_outlier"
    other_price_outlier = "other_price_outlier"


@dataclass(frozen=True, kw_only=True)
class FactorRule:
    """How one column constrains a pair, in words."""

    column: str
    comparison: str
    direction_source: str = ""
    caliper: str = ""


@dataclass(frozen=True, kw_only=True)
class GroupCounts:
    """One group's applications, whatever the limit on the worksheet's size."""

    group: str
    approvals: int
    denials: int
    outlier_denials: int | None  # None without a model of approval


@dataclass(frozen=True, kw_only=True)
class Worksheet:
    rows: pa.Table = field(repr=False)  # one per member of a pair, or per outlier
    input_columns: Sequence[str]  # the names in `rows` of the factors and match columns
    match_columns: Sequence[str]  # those of `input_columns` that are declared equal within a pair
    sections: Sequence[Section]  # those that were searched, even if they have no rows
    truncated_sections: Sequence[Section]  # those that have more targets than the limit
    factor_rules: Sequence[FactorRule]
    group_counts: Sequence[GroupCounts]
    source_names: Sequence[str]
    has_proxy: bool
    has_ids: bool
    notes: Sequence[str]
    # By name in `rows`, the published label of each code.
    code_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
