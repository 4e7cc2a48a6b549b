"""A proxy's inputs other than geography: names, or group probabilities that the user supplies."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.roles import (
    CO_APPLICANT_NAMES,
    FULL_NAME_ROLES,
    OTHER_RACE_PROBABILITY,
    PROBABILITY_COLUMN_BY_GROUP,
    SURNAME_ROLES,
)
from proxygap.tasks.domain.tokens import (
    MISSING_NAME_TOKENS,
    normalize_token,
)
from proxygap.tasks.formats import parsing
from proxygap.tasks.ingestion.co_applicant_names import parse_co_applicant_names
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.names import is_given_name, split_names
from proxygap.tasks.validation.proxy_inputs import FIRM_NAMES, INVALID_PROBABILITIES, SWAPPED_NAMES

MAX_NAME_BYTES = 200
SAMPLE_ROW_COUNT = 1000
MULTIRACIAL_PROBABILITY = PROBABILITY_COLUMN_BY_GROUP["multiracial"]


class ProxyInputParser:
    """Parses supplied probabilities if the table has them, and otherwise names."""

    def __init__(
        self, columns: ColumnMapping, options: IngestionOptions, *, scoring: bool, decimal_comma: bool
    ) -> None:
        self._columns, self._options, self._decimal_comma = columns, options, decimal_comma
        self._probability_columns = [PROBABILITY_COLUMN_BY_GROUP[group] for group in options.groups]
        # Scoring replaces the probabilities that a file has.
        self.probability_roles = (
            [] if scoring or options.cfpb else columns.filter_present_roles(*self._probability_columns)
        )
        if self.probability_roles and MULTIRACIAL_PROBABILITY in self._probability_columns:
            self.probability_roles += columns.filter_present_roles(OTHER_RACE_PROBABILITY)
        output_name_roles = {
            "race": ("last_name", "co_applicant_last_name" if options.cfpb else "first_name"),
            "sex": ("first_name",),
            "age": (),
        }[options.attributes[0]]
        self._output_name_roles = () if self.probability_roles else output_name_roles
        self._name_roles = columns.filter_present_roles(*self._output_name_roles)
        if self._output_name_roles and self._output_name_roles[0] not in columns:
            self._name_roles += columns.filter_present_roles(*FULL_NAME_ROLES)[:1]
        if options.cfpb and not set(SURNAME_ROLES) & set(self._name_roles):
            raise columns.make_missing_error(
                "no surname column, which --cfpb needs. Name it with --column last_name=HEADER."
            )
        self._reads_co_applicant = options.attribute == "sex" or options.co_applicants == "either"
        if self._name_roles and self._reads_co_applicant:
            self._name_roles += columns.filter_present_roles(*CO_APPLICANT_NAMES)
        self.roles = self.probability_roles or self._name_roles

    def parse_columns(self, by_role: Mapping[str, pa.Array], row_count: int) -> dict[str, Any]:
        """The probability or name columns of `applications`. Empty if the table has neither."""
        if self.probability_roles:
            return self._parse_probabilities(by_role)
        if not self._name_roles:
            return {}
        names = {role: _clean_names(by_role[role]) for role in self._name_roles}
        parsed_names: dict[str, pa.Array] = {}
        for role in names.keys() & FULL_NAME_ROLES:
            parsed_names = split_names(names[role], is_surname_first=role == "last_first")
        co_applicant = (
            parse_co_applicant_names(names, parsed_names, row_count) if self._reads_co_applicant else {}
        )
        if self._options.attribute == "sex":
            del co_applicant["co_applicant_last_name"]
        names |= {
            role: parsed_names[role]
            for role in ("last_name", "first_name")
            if parsed_names and role not in names
        }
        self._validate_names(names)
        return {
            role: names.get(role, pa.repeat("", row_count)) for role in self._output_name_roles
        } | co_applicant

    def _validate_names(self, names: Mapping[str, pa.Array]) -> None:
        role = next((role for role in SURNAME_ROLES if role in self._name_roles), None)
        if role is None or role in self._options.columns:
            return
        column, step = self._columns.describe_column(role), len(names[role]) // SAMPLE_ROW_COUNT + 1
        if self._columns.get_header(role).casefold() == "name":
            FIRM_NAMES.evaluate(column=column, names=names[role][::step].to_pylist())
        words = pc.unique(pc.replace_substring_regex(names["last_name"][::step], r"(?s)\PL.*", ""))
        SWAPPED_NAMES.evaluate(column=column, is_given_name=list(map(is_given_name, words.to_pylist())))

    def _parse_probabilities(self, by_role: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
        """Rescale each row to sum to 1. A group with no column gets 0, and a blank row gets nulls."""
        columns = [by_role[role] for role in self.probability_roles]
        values = np.array(
            [parsing.parse_numbers(column, decimal_comma=self._decimal_comma) for column in columns]
        )
        has_text = any(
            parsing.map_unique_values(column.filter(is_nan), normalize_token, bool).any()
            for column, is_nan in zip(columns, np.isnan(values), strict=True)
        )
        INVALID_PROBABILITIES.evaluate(roles=self.probability_roles, probabilities=values, has_text=has_text)
        is_blank, totals = np.isnan(values).all(axis=0), np.nansum(values, axis=0)
        values = np.nan_to_num(values) / np.where(is_blank | (np.abs(totals - 1) < 1e-9), 1, totals)
        probabilities = dict.fromkeys(self._probability_columns, np.zeros(len(totals)))
        for role, column in zip(self.probability_roles, values, strict=True):
            group_role = MULTIRACIAL_PROBABILITY if role == OTHER_RACE_PROBABILITY else role
            probabilities[group_role] = probabilities[group_role] + column
        return {role: pa.array(column, mask=is_blank) for role, column in probabilities.items()}


def _clean_names(column: pa.Array) -> pa.Array:
    """Trim each name, and replace a null, a missing-value token or an overlong name with an empty string."""
    if pa.types.is_dictionary(column.type):
        values, value_indices = parsing.dictionary_encode(column)
        return _clean_names(values).take(value_indices)
    text = pc.utf8_trim_whitespace(parsing.cast_to_text(column).fill_null(""))
    is_absent = pc.or_(
        pc.is_in(text, pa.array(sorted(MISSING_NAME_TOKENS))),
        pc.greater(pc.binary_length(text), MAX_NAME_BYTES),
    )
    return pc.if_else(is_absent, "", text) if is_absent.true_count else text
