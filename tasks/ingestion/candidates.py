"""Which headers compete for a role. Only headers are read, and data/candidates.toml holds the patterns."""

import re
import tomllib
from collections.abc import Sequence

from proxygap import data
from proxygap.tasks.domain.groups import GROUPS
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.published_layouts import normalize_header
from proxygap.tasks.domain.roles import (
    AGE_ROLES,
    CO_APPLICANT_NAMES,
    DECISION_ROLES,
    FULL_NAME_ROLES,
    PROBABILITY_COLUMN_BY_GROUP,
    ROLE_BY_HEADER,
)
from proxygap.tasks.ingestion.column_mapping import ColumnMapping

PATTERNS = tomllib.loads((data.FOLDER / "candidates.toml").read_text())


def split_header_words(header: str) -> str:
    """The lower-case words of `header`, joined by spaces: dealerZIP is "dealer zip"."""
    return " ".join(re.findall(r"[^\W_]+|%", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).casefold()))


class CandidateFinder:
    """Finds the headers of one table that might fill a role, so that the user can be asked."""

    def __init__(
        self, columns: ColumnMapping, headers: Sequence[str], options: IngestionOptions, *, scoring: bool
    ) -> None:
        self._columns, self._headers, self._options, self._scoring = columns, headers, options, scoring
        single_columns = (
            options.repaid,
            options.defaulted,
            options.model_decision,
            *options.model_scores,
            options.weight,
        )
        analysis_columns = [
            *options.controls,
            *options.outcomes,
            *options.model_inputs,
            *filter(None, single_columns),
        ]
        self._analysis_keys = set(map(normalize_header, analysis_columns))

    def list_used_roles(self) -> list[str]:
        """The roles for which the study would read a column, and in which a wrong column changes a result."""
        options, columns = self._options, self._columns
        roles = [] if self._scoring else ["decision"]
        is_joint = "sex" in options.attributes or options.co_applicants == "either" or options.cfpb
        for attribute in options.attributes:
            if not self._scoring:
                roles += {
                    "race": ["race", "ethnicity"],
                    "sex": ["sex", "co_applicant_sex"],
                    "age": columns.filter_present_roles(*AGE_ROLES)[:1],
                }[attribute]
            probabilities = columns.filter_present_roles(
                *(PROBABILITY_COLUMN_BY_GROUP[group] for group in GROUPS[attribute])
            )
            if probabilities and not (self._scoring or options.cfpb):
                roles += probabilities
            elif attribute != "age":
                name_role = "last_name" if attribute == "race" else "first_name"
                full_name_roles = (
                    [] if name_role in columns else columns.filter_present_roles(*FULL_NAME_ROLES)[:1]
                )
                roles += [*(full_name_roles or [name_role]), "first_name"]
                roles += CO_APPLICANT_NAMES if is_joint else ()
                if attribute == "race":
                    has_tract = columns.filter_present_roles("census_tract", "block_group", "latitude")
                    roles += ["block_group", "county_code"]
                    roles += ["census_tract"] if "census_tract" in columns or not has_tract else []
                    roles += ["zip"] if "zip" in columns or not has_tract else []
        roles += ["street_address"] if options.addresses else []
        return list(dict.fromkeys([*roles, "activity_year"]))

    def find_candidates(self, role: str) -> dict[str, str]:
        """The role that each competing header would have, by header. Empty if `role` raises no question."""
        columns = self._columns
        roles = DECISION_ROLES if role == "decision" else (role,)
        if columns.configured_roles.issuperset(roles):
            return {}
        matches = {header: name for name in roles for header in columns.list_matching_headers(name)}
        if any(map(columns.is_published_field, matches)):
            return {}
        is_generic_year = matches and all(
            normalize_header(header) in PATTERNS["generic_year"] for header in matches
        )
        if is_generic_year and (dates := self._find_date_headers()):
            return matches | dict.fromkeys(dates, "date")
        keyword_matches = {} if columns.configured_roles.intersection(roles) else self._match_keywords(role)
        # A candidate that the study names for another purpose, such as --defaulted loan_status, is accounted for.
        used_headers = [columns.get_header(name) for name in columns.filter_present_roles(*roles)[:1]]
        candidates = {
            header: name
            for header, name in (matches | keyword_matches).items()
            if header in used_headers or normalize_header(header) not in self._analysis_keys
        }
        fields = {re.sub(PATTERNS["label_suffix"], "", split_header_words(header)) for header in candidates}
        is_flag_pair = sorted(candidates.values()) == ["approved", "denied"]
        return {} if matches and (len(fields) == 1 or is_flag_pair) else candidates

    def _find_date_headers(self) -> list[str]:
        if "date" in self._columns.configured_roles:
            return []
        return self._columns.list_matching_headers("date") or [
            header for header in self._headers if re.search(PATTERNS["date"], split_header_words(header))
        ]

    def _match_keywords(self, role: str) -> dict[str, str]:
        if not (patterns := PATTERNS["roles"].get(role)):
            return {}
        return {
            header: role
            for header in self._headers
            if re.search(patterns["include"], words := split_header_words(header))
            and not re.search(f"{patterns['exclude']}|{PATTERNS['excluded']}", words)
            and not (self._columns.get_role(header) or normalize_header(header) in ROLE_BY_HEADER)
        }

    def find_weight_candidates(self) -> list[str]:
        """The headers that may be frequency weights, unless the study sets `weight`."""
        if self._scoring or self._options.weight is not None:
            return []
        keys = set(map(normalize_header, PATTERNS["weight"])) - self._analysis_keys
        return [header for header in self._headers if normalize_header(header) in keys]
