"""Each application's status, from one decision column or several."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.roles import DECISION_ROLES
from proxygap.tasks.domain.statuses import APPROVED, ApplicationStatus
from proxygap.tasks.domain.tokens import normalize_token
from proxygap.tasks.formats import parsing
from proxygap.tasks.ingestion.codes import Codebook
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.validation.rows import CONFLICTING_DECISIONS

MEANING_OF_NO = {"approved": ApplicationStatus.denied, "denied": ApplicationStatus.originated}


def list_decision_roles(columns: ColumnMapping) -> list[str]:
    """`action_taken` alone if the table has it, and otherwise every decision role that it has."""
    return columns.filter_present_roles("action_taken") or columns.filter_present_roles(*DECISION_ROLES)


class DecisionParser:
    def __init__(self, columns: ColumnMapping, options: IngestionOptions, *, scoring: bool) -> None:
        self._columns = columns
        self.roles = [] if scoring else list_decision_roles(columns)
        self.codebooks = {role: Codebook.for_column(columns, role, options.values) for role in self.roles}

    def parse_statuses(self, by_role: Mapping[str, pa.Array], row_count: int) -> NDArray[np.int8]:
        """Each row's `ApplicationStatus`. A flag's "no" includes withdrawals, so a later column overrides it."""
        if not self.roles:
            return np.full(row_count, ApplicationStatus.originated, np.int8)
        first_role, *other_roles = self.roles
        status = first_status = self.codebooks[first_role].parse_column(by_role[first_role])
        for role in other_roles:
            is_overridden = np.isin(first_status, (MEANING_OF_NO[first_role], ApplicationStatus.no_decision))
            other_status = self.codebooks[role].parse_column(by_role[role])
            if role == "denied":
                other_status[other_status == MEANING_OF_NO[role]] = ApplicationStatus.no_decision
            else:
                is_overridden &= parsing.map_unique_values(by_role[role], normalize_token, bool)
            CONFLICTING_DECISIONS.evaluate(
                conflict_count=np.count_nonzero(_get_sign(other_status) * _get_sign(status) < 0),
                headers=list(map(self._columns.get_header, self.roles)),
            )
            status = np.where(is_overridden, other_status, status)
        return status


def _get_sign(status: NDArray[np.int8]) -> NDArray[np.int8]:
    """1 for an approval, -1 for a denial and 0 otherwise."""
    return np.isin(status, APPROVED).astype(np.int8) - (status == ApplicationStatus.denied)
