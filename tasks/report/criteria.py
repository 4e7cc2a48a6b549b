"""The criteria by which an outcome's gaps are classified: tolerance, adverse direction and unit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from proxygap.tasks.report.codes import CATEGORY_KINDS, Direction, Unit
from proxygap.tasks.report.manifest import RecordedSettings


@dataclass(frozen=True, kw_only=True)
class Criteria:
    tolerance: float  # in the outcome's units
    adverse_direction: Direction | None
    unit: str | None  # None unless a layout or the study declares it


def get_criteria(outcome: Mapping[str, Any], settings: RecordedSettings) -> Criteria:
    """The criteria for one row of the outcomes table. An adjusted outcome has those of its raw outcome."""
    raw_name = outcome["adjusts"] or outcome["outcome"]
    tolerance = settings.tolerance * (1 if outcome["is_binary"] else outcome["deviation"])
    direction = Direction.below if outcome["higher_is_better"] else None  # repayment has no adverse direction
    if outcome["kind"] in CATEGORY_KINDS:
        raw_name = raw_name.partition("=")[0]
    if outcome["kind"] in ("column", *CATEGORY_KINDS):
        if (declared_tolerance := settings.get_outcome_tolerance(raw_name)) is not None:
            tolerance = declared_tolerance
        direction = None if outcome["kind"] == "category" else direction or Direction.above
    unit = Unit.proportion if outcome["is_binary"] else outcome["unit"]
    return Criteria(tolerance=tolerance, adverse_direction=direction, unit=unit)
