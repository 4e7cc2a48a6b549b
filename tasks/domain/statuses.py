"""The status of an application, and counts by status."""

from collections import Counter
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple


class ApplicationStatus(IntEnum):
    """What happened to an application. From 1 on, these are HMDA's action codes."""

    no_decision = 0
    originated = 1
    approved_not_accepted = 2
    denied = 3
    withdrawn = 4
    closed_incomplete = 5
    purchased = 6
    preapproval_denied = 7
    preapproval_approved = 8


APPROVED = (ApplicationStatus.originated, ApplicationStatus.approved_not_accepted)
DECIDED = (*APPROVED, ApplicationStatus.denied)


class Extract(NamedTuple):
    """The rows of one source in one year."""

    source: int
    year: int  # 0 for the rows that have none


@dataclass(frozen=True, kw_only=True)
class StatusCounts:
    """The number of applications by `ApplicationStatus`."""

    persons: Counter[int]
    non_natural_persons: Counter[int]  # companies and trusts, which no other field counts
    by_extract: dict[Extract, Counter[int]]
    by_reported_group: dict[int, Counter[int]]  # by the code of `Batch.reported_group`
