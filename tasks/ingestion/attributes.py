"""The columns that one attribute needs: the reported group, and the names or probabilities for its proxy."""

from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.column_spec import REPORTED_RACE_COLUMN
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.roles import CO_APPLICANT, NAME_ROLES
from proxygap.tasks.ingestion.co_applicant_names import find_unused_name_headers
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.proxy_inputs import ProxyInputParser
from proxygap.tasks.ingestion.reported_groups import ReportedGroupParser


class AttributeParser:
    """Parses the columns of the single attribute in `options`."""

    def __init__(
        self, columns: ColumnMapping, options: IngestionOptions, *, scoring: bool, decimal_comma: bool
    ) -> None:
        self._columns, self._options, self._scoring = columns, options, scoring
        (self._attribute,) = options.attributes
        self.proxy_parser = ProxyInputParser(columns, options, scoring=scoring, decimal_comma=decimal_comma)
        self._group_parsers = (
            {} if scoring else {"reported": ReportedGroupParser(self._attribute, columns, options)}
        )
        if self._attribute == "sex" and self.proxy_parser.roles and not scoring:
            self._group_parsers[REPORTED_RACE_COLUMN] = ReportedGroupParser("race", columns, options)
        self.reported_roles = [role for parser in self._group_parsers.values() for role in parser.roles]
        self.codebooks = {
            role: codebook
            for parser in self._group_parsers.values()
            for role, codebook in parser.codebooks.items()
        }
        self.roles = self.reported_roles + self.proxy_parser.roles

    def require_columns(self, geography_roles: Sequence[str]) -> None:
        """Raise InputError unless the table has a reported group or what a proxy needs."""
        attribute = self._attribute
        has_geography = bool(set(geography_roles) - {"state_code", "geocode_precision"})
        has_group_inputs = bool(self.roles) or (attribute == "race" and has_geography)
        if attribute == "race" and not (has_geography if self._options.cfpb else has_group_inputs):
            raise self._columns.make_missing_error(
                "no place column. It needs a census tract, block group, ZIP code, county code, street address or "
                "coordinates. Name the column with --column street_address=HEADER or --column census_tract=HEADER"
                + (
                    "."
                    if self._scoring or self._options.cfpb
                    else ", or a reported race with --column race=HEADER."
                )
            )
        if attribute == "age" and self._scoring:
            raise InputError("Age has no proxy, so there is nothing to score. Leave out --attribute.")
        if not has_group_inputs:
            role = "first_name" if attribute == "sex" and self._scoring else attribute
            raise self._columns.make_missing_error(
                f"no column to tell {attribute} by. Name one with --column {role}=HEADER"
                + (", or --column date_of_birth=HEADER." if attribute == "age" else ".")
            )
        if attribute == "race" and self._options.co_applicants == "either":
            self._require_co_applicant_columns()

    def _require_co_applicant_columns(self) -> None:
        """A name column may hold joint names, and HMDA's derived fields describe both persons."""
        is_declared = any(role.startswith(CO_APPLICANT) for role in [*self.roles, *self._options.columns])
        may_hold_both = set(self.roles) & set(NAME_ROLES) - {"last_name"}
        if not (is_declared or may_hold_both or self._columns.has_header("derived_ethnicity")):
            raise self._columns.make_missing_error(
                "no co-applicant's race or name for --co-applicants either to use. Name the column, as in --column "
                "co_applicant_race=HEADER. If the file has no co-applicants, add --column co_applicant_race="
            )

    def find_unused_co_applicant_headers(self) -> list[str]:
        """The headers of co-applicant names that this attribute's proxy could use and does not."""
        if self._attribute == "race" or self.proxy_parser.roles:
            return find_unused_name_headers(self._columns, self.roles)
        return []

    def parse_columns(self, by_role: Mapping[str, pa.Array], row_count: int) -> dict[str, Any]:
        """The column `reported`, unless scoring, and the proxy's input columns."""
        groups = {
            name: parser.parse_groups(by_role, row_count) for name, parser in self._group_parsers.items()
        }
        return groups | self.proxy_parser.parse_columns(by_role, row_count)
