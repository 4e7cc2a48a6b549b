"""What an analysis contributes to the executive summary: rows of the matrix, and key findings."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum, auto

from proxygap.tasks.report.codes import Area, FindingStatus


@dataclass(frozen=True, kw_only=True)
class MatrixCell:
    status: FindingStatus  # which sets its look
    status_text: str
    figure: str = ""  # with its unit


@dataclass(frozen=True, kw_only=True)
class MatrixRow:
    """One measure. It has either a cell for each group or one cell across them."""

    area: Area
    label: str
    cells: Mapping[str, MatrixCell] = field(default_factory=dict)  # by group
    spanning_cell: MatrixCell | None = None
    is_analyzed: bool = True


class Priority(IntEnum):
    """The order of the key findings."""

    adjusted_gap = auto()
    shortfall = auto()
    other_gap = auto()  # a raw gap, or one in a category
    subset = auto()  # an adverse finding in some segments or tracts
    lead = auto()  # not adverse, but it calls for an inquiry
    none = auto()  # shown only if there is no other finding


@dataclass(frozen=True, kw_only=True)
class KeyFinding:
    area: Area
    status: FindingStatus
    status_text: str = ""  # if not the status's own name
    statement: str
    detail: str = ""
    next_step: str
    command: str = ""
    priority: Priority
    size: float = 0  # orders findings of equal priority, largest first


SummaryItem = MatrixRow | KeyFinding
