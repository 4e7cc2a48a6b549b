"""The columns that --by and --where name: each row's segment, and whether it is kept."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.roles import NAME_ROLES, PERSONAL_IDENTIFIERS
from proxygap.tasks.domain.source_profile import SEGMENT_SEPARATOR
from proxygap.tasks.domain.tokens import MISSING_LABEL_TOKENS, normalize_token
from proxygap.tasks.formats import area_codes, parsing
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.expressions import make_condition
from proxygap.tasks.ingestion.years import parse_years

MISSING_LABEL = "(missing)"

Arrays = Mapping[str, pa.Array]


class RowSelector:
    """Its methods take a chunk's columns under two keys: `by_name` as the study names them, and `by_role`."""

    def __init__(self, columns: ColumnMapping, options: IngestionOptions, *, year_is_in_date: bool) -> None:
        self._columns, self._by, self._where = columns, options.by, options.where
        flags = dict.fromkeys(options.where, "--where") | dict.fromkeys(options.by, "--by")
        self._year_from_date_names = {
            name for name in flags if year_is_in_date and columns.get_role(name) == "activity_year"
        }
        self.column_indices = {
            name: columns.get_column_index(
                name, option, substitute_role="date" if name in self._year_from_date_names else None
            )
            for name, option in flags.items()
        }
        self._conditions = [make_condition(text, columns.table, options) for text in options.conditions]
        for condition in self._conditions:
            self.column_indices |= {
                _make_operand_key(index): index for index in condition.column_indices.values()
            }
        for name in options.by:
            if columns.list_source_roles(name).intersection(NAME_ROLES):
                raise InputError(
                    f"--by {name} would put applicants' names in the report. Choose another column."
                )
            if columns.list_source_roles(name).intersection(PERSONAL_IDENTIFIERS):
                raise InputError(
                    f"--by {name} would identify applicants in the report. Choose another column."
                )
        self._where_tokens = {name: self._normalize_where_values(name) for name in options.where}
        self._matched_conditions: set[str] = set()

    def _normalize_where_values(self, name: str) -> dict[str, str]:
        role, values = self._columns.get_role(name), self._where[name]
        if role == "county_code" and any(
            re.fullmatch(r"\d{1,3}", normalize_token(value)) for value in values
        ):
            raise InputError(f"--where {name} takes five-digit codes, state first, such as 17031.")
        return {
            value: _normalize_label(_get_state_label(value) if role == "state_code" else value)
            for value in values
        }

    def build_segment_labels(self, by_name: Arrays, by_role: Arrays) -> pa.DictionaryArray:
        """Each row's labels in the --by columns, joined by SEGMENT_SEPARATOR."""
        labels = [self._parse_labels(name, by_name[name], by_role) for name in self._by]
        if len(labels) == 1:
            return labels[0]
        texts = [column.cast(pa.string()) for column in labels]
        return pc.binary_join_element_wise(*texts, SEGMENT_SEPARATOR).dictionary_encode()

    def flag_matching_rows(self, by_name: Arrays, by_role: Arrays) -> NDArray[np.bool_]:
        """Whether each row has one of the listed values in every --where column, and meets every condition."""
        masks = []
        for condition in self._conditions:
            arrays = {
                name: by_name[_make_operand_key(index)] for name, index in condition.column_indices.items()
            }
            masks.append(condition.evaluate_rows(arrays).fill_null(False).to_numpy(zero_copy_only=False))
        for name in self._where:
            is_match = self._match_labels(name, self._parse_labels(name, by_name[name], by_role))
            if (
                self._columns.get_role(name) == "county_code"
            ):  # --where may also give it as the file writes it
                is_match |= self._match_labels(name, by_name[name])
            masks.append(is_match)
        return np.logical_and.reduce(masks)

    def _match_labels(self, name: str, labels: pa.Array) -> NDArray[np.bool_]:
        texts, value_indices = parsing.factorize_column(labels)
        tokens = [_normalize_label(text) for text in texts.to_pylist()]
        token_by_value = self._where_tokens[name]
        matched_tokens = set(token_by_value.values()).intersection(tokens)
        self._matched_conditions.update(
            [f"{name}={value}" for value, token in token_by_value.items() if token in matched_tokens]
        )
        return np.array([token in matched_tokens for token in tokens], bool)[value_indices]

    def list_unmatched_conditions(self) -> list[str]:
        """The conditions of --where, as NAME=VALUE, that no row has met so far."""
        conditions = []
        for name, values in self._where.items():
            # The CLI passes "Austin, TX" both unsplit and split at the comma, and only one of the two is meant.
            redundant_values = set()
            for value in values:
                if "," in value and set(filter(str.strip, value.split(","))) <= set(values):
                    redundant_values.add(value)
                    if f"{name}={value}" in self._matched_conditions:
                        redundant_values.update(value.split(","))
            conditions += [f"{name}={value}" for value in values if value not in redundant_values]
        return [condition for condition in conditions if condition not in self._matched_conditions]

    def _parse_labels(self, name: str, column: pa.Array, by_role: Arrays) -> pa.Array:
        """A column as text. States, counties and years read the same whichever layout they came in."""
        role = self._columns.get_role(name)
        if name in self._year_from_date_names:
            years = parse_years(column, self._columns.describe_column("date"))
            column = pa.array(years, mask=years == 0)
        values, value_indices = parsing.factorize_column(column)
        values = parsing.normalize_labels(values)
        if role == "state_code":
            values = pa.array([_get_state_label(value) for value in values.to_pylist()], pa.string())
        is_missing = pc.is_in(pc.utf8_lower(values), pa.array(sorted(MISSING_LABEL_TOKENS)))
        text = pa.DictionaryArray.from_arrays(value_indices, pc.if_else(is_missing, MISSING_LABEL, values))
        if role == "county_code":
            county = area_codes.parse_geography(by_role, len(column))["county"]
            code = pc.utf8_lpad(pa.array(county).cast(pa.string()), 5, "0")
            text = pc.if_else(county > 0, code, text.cast(pa.string())).dictionary_encode()
        return text


def _make_operand_key(header_index: int) -> str:
    """The key in `by_name` of a column that a condition reads. It cannot be the name of a column."""
    return f"{SEGMENT_SEPARATOR}{header_index}"


def _get_state_label(text: str) -> str:
    state = area_codes.parse_state(text)
    return state.postal if state else text


def _normalize_label(text: str) -> str:
    return normalize_token(text) or MISSING_LABEL
