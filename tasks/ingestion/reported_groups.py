"""Each applicant's reported race, sex or age group."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proxygap.tasks.domain.groups import RACES, SEXES, UNREPORTED
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.roles import (
    AGE_ROLES,
    CO_APPLICANT,
    CO_APPLICANT_RACE_SLOTS,
    ETHNICITY_SLOTS,
    RACE_SLOTS,
)
from proxygap.tasks.ingestion.birth_dates import BirthDateParser
from proxygap.tasks.ingestion.codes import GROUP_BY_BITS, RACE_BITS, Codebook, get_subject
from proxygap.tasks.ingestion.column_mapping import ColumnMapping

Groups = NDArray[np.int8]  # each row's index in GROUPS[attribute], or UNREPORTED

WHITE, JOINT = RACES.index("white"), SEXES.index("joint")


def _combine_sexes(applicant: Groups, co_applicant: Groups) -> Groups:
    """As HMDA's derived_sex: joint if both are reported and differ, and otherwise the applicant's."""
    is_joint = (applicant != UNREPORTED) & (co_applicant != UNREPORTED) & (applicant != co_applicant)
    return np.where(is_joint, JOINT, applicant)


def _combine_races(applicant: Groups, co_applicant: Groups) -> Groups:
    """The applicant's minority group, or else the co-applicant's, or else the applicant's White or unreported."""
    return np.where((applicant <= WHITE) & (co_applicant > WHITE), co_applicant, applicant)


def list_reported_roles(attribute: str, columns: ColumnMapping, options: IngestionOptions) -> list[str]:
    """The roles in `columns` from which the reported group of `attribute` is read."""
    if attribute == "age":
        return columns.filter_present_roles(*AGE_ROLES)[:1]
    if attribute == "sex":
        return columns.filter_present_roles("sex", "co_applicant_sex") if "sex" in columns else []
    roles = columns.filter_present_roles(*RACE_SLOTS, *ETHNICITY_SLOTS)
    if roles and options.co_applicants == "either":
        roles += columns.filter_present_roles(*CO_APPLICANT_RACE_SLOTS)
    return roles


class ReportedGroupParser:
    def __init__(self, attribute: str, columns: ColumnMapping, options: IngestionOptions) -> None:
        self._attribute = attribute
        self._is_either = attribute == "race" and options.co_applicants == "either"
        self.roles = list_reported_roles(attribute, columns, options)
        self._co_applicant_roles = [role for role in self.roles if role.startswith(CO_APPLICANT)]
        self._applicant_roles = [role for role in self.roles if not role.startswith(CO_APPLICANT)]
        self.codebooks = {
            role: Codebook.for_column(columns, role, options.values)
            for role in self.roles
            if get_subject(role)
        }
        self._birth_date_parser = (
            BirthDateParser(columns, options) if self.roles == ["date_of_birth"] else None
        )
        if self._birth_date_parser:
            self.roles = self._birth_date_parser.roles

    def parse_groups(self, by_role: Mapping[str, pa.Array], row_count: int) -> Groups:
        """Each application's reported group, with the co-applicant's combined in."""
        if not self.roles:
            return np.full(row_count, UNREPORTED, np.int8)
        if self._birth_date_parser:
            return self._birth_date_parser.parse_age_groups(by_role)
        groups = self._parse_person_groups(self._applicant_roles, by_role)
        if not self._co_applicant_roles:
            return groups
        combine_groups = _combine_races if self._attribute == "race" else _combine_sexes
        return combine_groups(groups, self._parse_person_groups(self._co_applicant_roles, by_role))

    def _parse_person_groups(self, roles: Sequence[str], by_role: Mapping[str, pa.Array]) -> Groups:
        codes = {role: self.codebooks[role].parse_column(by_role[role]) for role in roles}
        if self._is_either and "ethnicity" in codes:
            # In HMDA's derived_ethnicity, "Joint" says that one of the two is Hispanic.
            codes["ethnicity"][codes["ethnicity"] == RACE_BITS["joint"]] = RACE_BITS["hispanic"]
        combined = reduce(np.bitwise_or, codes.values())
        return GROUP_BY_BITS.take(combined) if self._attribute == "race" else combined
