"""Which column of one table has which role."""

import re
from collections.abc import Mapping

from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.domain.published_layouts import (
    find_published_layout,
    normalize_header,
)
from proxygap.tasks.domain.roles import (
    ALIASES,
    EXCLUSIVE_ROLES,
    IGNORED_WITH,
    ROLE_BY_HEADER,
    SURGEO_HEADERS,
)
from proxygap.tasks.formats.table import Table

OPERATORS = re.compile(r"[!<>~^≠≤≥]|^-")


class ColumnMapping:
    """The indices of one table's columns, by role or by header. `declared_headers` is the setting `columns`."""

    def __init__(self, table: Table, declared_headers: Mapping[str, str]) -> None:
        self.table, self._declared_headers = table, declared_headers
        self.layout = find_published_layout(set(map(normalize_header, table.header)))
        self._indices_by_key: dict[str, list[int]] = {}
        for index, header in enumerate(table.header):
            self._indices_by_key.setdefault(normalize_header(header) or header, []).append(index)
        declared = {role: header for role, header in declared_headers.items() if header}
        # The roles that the settings fill, ignore or displace, so that no header is matched to them.
        self.configured_roles = {
            role for roles in EXCLUSIVE_ROLES if declared.keys() & roles for role in roles
        }
        self.configured_roles.update(declared_headers)
        for role in declared_headers.keys() - declared.keys():
            self.configured_roles.update(IGNORED_WITH.get(role, ()))
        for role, header in declared.items():
            if not self.has_header(header):
                raise self.make_missing_error(
                    f"no column {header!r}, which --column names as {role}. Check its spelling."
                )
        self._headers = {
            role: headers[0] for role in ALIASES if (headers := self.list_matching_headers(role))
        } | declared
        if "application_date" in declared and "date" not in self.configured_roles:
            self._headers.setdefault("date", declared["application_date"])

    def list_matching_headers(self, role: str) -> list[str]:
        """The undeclared headers that are a name of `role`, best first, with the published layout's first."""
        if role in self.configured_roles:
            return []
        keys = [*(self.layout.fields.get(role, ()) if self.layout else ()), *ALIASES[role]]
        if role in SURGEO_HEADERS and all(map(self.has_header, SURGEO_HEADERS.values())):
            keys.append(SURGEO_HEADERS[role])
        declared_keys = set(map(normalize_header, self._declared_headers.values()))
        return [
            self.table.header[self._indices_by_key[key][0]]
            for key in dict.fromkeys(keys)
            if key in self._indices_by_key and key not in declared_keys
        ]

    def is_published_field(self, header: str) -> bool:
        """Whether `header` is the field name that the table's published layout has for a role."""
        return bool(
            self.layout and any(normalize_header(header) in keys for keys in self.layout.fields.values())
        )

    def get_origin(self, role: str) -> str:
        """What gave `role` its column: "setting", "layout" or "header"."""
        if role in self._declared_headers:
            return "setting"
        return "layout" if self.is_published_field(self._headers[role]) else "header"

    def get_field_name(self, header: str) -> str:
        """The published layout's usual name for a field without a role: purchaser_type for "Type of Purchaser"."""
        return self.layout.synonyms.get(normalize_header(header), header) if self.layout else header

    def __contains__(self, role: str) -> bool:
        return role in self._headers

    def filter_present_roles(self, *roles: str) -> list[str]:
        """Those of `roles` that have a column, in the same order."""
        return [role for role in roles if role in self._headers]

    def is_unambiguous(self, role: str) -> bool:
        """Whether the role has just one column. A join may leave its key in twice."""
        return role in self and len(self._find_header_indices(self._headers[role])) == 1

    def find_unrecognised_headers(self, pattern: str) -> list[str]:
        """The headers that match the regular expression `pattern` and are not an alias of any role."""
        return [
            header
            for header in self.table.header
            if re.search(pattern, header)
            and not self.get_role(header)
            and normalize_header(header) not in ROLE_BY_HEADER
        ]

    def has_header(self, name: str) -> bool:
        return bool(self._find_header_indices(name))

    def _find_header_indices(self, header: str) -> list[int]:
        if indices := self._indices_by_key.get(normalize_header(header) or header):
            return indices
        field_key = normalize_header(self.get_field_name(header))
        return [
            index
            for index, name in enumerate(self.table.header)
            if field_key and normalize_header(self.get_field_name(name)) == field_key
        ]

    def get_unit(self, name: str) -> int:
        """The multiplier that the published layout gives the column that `name` stands for, or 1."""
        header = self._headers.get(self.get_role(name) or "", name)
        return self.layout.units.get(normalize_header(header), 1) if self.layout else 1

    def get_header(self, role: str) -> str:
        return self._headers[role]

    def describe_column(self, role: str) -> str:
        """The column of `role` and its table, for an error message."""
        return f"Column {self._headers[role]!r} of {self.table.name}"

    def get_role(self, name: str) -> str | None:
        """The role that a user means by `name`: its column's, or else the one that the name stands for."""
        key = normalize_header(name)
        if key in self._indices_by_key:
            return next(
                (role for role, header in self._headers.items() if normalize_header(header) == key), None
            )
        return ROLE_BY_HEADER.get(key)

    def list_source_roles(self, name: str) -> set[str]:
        """The role of the column `name`, and of every column that --derive computes it from."""
        lineage = {normalize_header(header): sources for header, sources in self.table.lineage.items()}
        names = [name, *lineage.get(normalize_header(name), ())]
        roles = set(filter(None, map(self.get_role, names)))
        if any(normalize_header(header) in ALIASES["street_address"] for header in names):
            roles.add("street_address")  # a table may have several, of which one at most has the role
        return roles

    def get_role_index(self, role: str) -> int:
        return self._get_unique_index(self._headers[role])

    def get_role_indices(self, *roles: str) -> dict[str, int]:
        return {role: self.get_role_index(role) for role in roles}

    def get_column_index(self, name: str, option: str, *, substitute_role: str | None = None) -> int:
        """The column that a user named in a setting, by its header or by any name of its role.

        `substitute_role` is a role whose column is used if the table has no such header.
        """
        header = (
            name if self.has_header(name) else self._headers.get(substitute_role or self.get_role(name) or "")
        )
        if header is None:
            raise self.make_missing_error(f"no column {name!r}, which {option} names. Check its spelling.")
        index = self._get_unique_index(header)
        # Headers match whatever their punctuation, so branch!=North would otherwise mean branch=North.
        if set(OPERATORS.findall(name)) - set(self.table.header[index]):
            raise InputError(
                f"{option} cannot compare or negate, as {name!r} asks. Name the column alone, or compute "
                "one with --derive NAME=EXPRESSION."
            )
        return index

    def _get_unique_index(self, header: str) -> int:
        indices = self._find_header_indices(header)
        if len(indices) > 1:
            raise InputError(f"{self.table.name} has {len(indices)} columns named {header!r}. Rename one.")
        return indices[0]

    def make_missing_error(self, problem: str) -> InputError:
        """An error that reads "TABLE has `problem`", with the table's headers as its details."""
        # In a file with no header, these are an applicant's values.
        return InputError(
            f"{self.table.name} has {problem}", f"Its columns: {format_values(self.table.header, 40)}"
        )
