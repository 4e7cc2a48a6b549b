"""Applicants that are companies or trusts. They have no race, sex or age, so no comparison includes them.

Investors borrow at other prices and in other areas than residents do, which would be mistaken for a gap.
"""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxygap.tasks.domain.applications import Applications
from proxygap.tasks.domain.groups import NON_NATURAL_PERSON
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.statuses import APPROVED, DECIDED, ApplicationStatus, StatusCounts
from proxygap.tasks.formats import parsing
from proxygap.tasks.ingestion.codes import normalize_word, remove_code_prefix
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.validation.decision_coverage import ONLY_COMPANIES

NOT_APPLICABLE = "not applicable"
MIN_MARKER_COLUMNS = 2  # a person sometimes has one such code, most often age 8888


class NonNaturalPersonDetector:
    """Finds companies and trusts by HMDA's "not applicable" codes, with one rule for all attributes."""

    def __init__(self, columns: ColumnMapping, options: IngestionOptions) -> None:
        roles = columns.filter_present_roles("race", "ethnicity")
        if len(roles) < MIN_MARKER_COLUMNS:
            roles += filter(columns.is_unambiguous, ("sex", "age"))
        self.roles = roles if len(roles) >= MIN_MARKER_COLUMNS else []
        # A code that --value maps has the user's meaning.
        declared_codes = {
            str(subject): set(map(normalize_word, meanings)) for subject, meanings in options.values.items()
        }
        codes = columns.layout.not_applicable_codes if columns.layout else {}
        self._markers = {}
        for role in self.roles:
            has_code = role in codes and columns.is_published_field(columns.get_header(role))
            markers = {NOT_APPLICABLE, str(codes[role])} if has_code else {NOT_APPLICABLE}
            self._markers[role] = markers - declared_codes.get(role, set())

    def find_rows(self, by_role: Mapping[str, pa.Array], status: NDArray[np.int8]) -> NDArray[np.intp]:
        """The indices of the non-natural persons' rows. A purchased loan has the same codes whoever the borrower is."""
        if not self.roles:
            return np.empty(0, np.intp)
        first_role, *other_roles = self.roles
        indices = np.flatnonzero(
            self._flag_markers(first_role, by_role[first_role]) & (status != ApplicationStatus.purchased)
        )
        for role in other_roles:
            indices = indices[self._flag_markers(role, by_role[role].take(indices))]
        return indices

    def _flag_markers(self, role: str, column: pa.Array) -> NDArray[np.bool_]:
        markers = self._markers[role]
        codes = [marker for marker in markers if marker.isdigit()]
        if pa.types.is_integer(column.type) and len(codes) == 1:
            return pc.equal(column, int(codes[0])).fill_null(False).to_numpy(zero_copy_only=False)
        return parsing.map_unique_values(
            column, lambda text: remove_code_prefix(normalize_word(text)) in markers, bool
        )


def exclude_non_natural_persons(
    applications: Applications, counts: StatusCounts, *, needs_both_decisions: bool
) -> float:
    """Delete the rows of non-natural persons, and return their share of the decided applications.

    Raises InputError if that leaves no decision or, with `needs_both_decisions`, no approval or no denial.
    """
    entity_count = sum(counts.non_natural_persons[status] for status in DECIDED)
    person_count = sum(counts.persons[status] for status in DECIDED)
    decisions = (
        {"approved": APPROVED, "denied": (ApplicationStatus.denied,)}
        if needs_both_decisions
        else {"decided": DECIDED}
    )
    for decision, statuses in decisions.items():
        ONLY_COMPANIES.evaluate(
            decision=decision,
            company_count=sum(counts.non_natural_persons[status] for status in statuses),
            person_count=sum(counts.persons[status] for status in statuses),
        )
    if counts.non_natural_persons.total():
        applications.database.run_query(
            "ingestion/delete_non_natural_persons", non_natural_person=NON_NATURAL_PERSON
        )
    return entity_count / (entity_count + person_count or 1)
