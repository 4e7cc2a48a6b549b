"""Read a categorical outcome: its published codes, its cells, and HMDA's denial reasons as one column."""

from collections.abc import Mapping
from dataclasses import replace
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.common.limits import MAX_OUTCOME_CATEGORIES
from proxygap.tasks.domain.column_spec import ColumnSpec, encode_cell
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.published_layouts import (
    HMDA_BEFORE_2018,
    load_published_categories,
    normalize_header,
)
from proxygap.tasks.domain.roles import DECISION_ROLES
from proxygap.tasks.domain.tokens import normalize_label_token
from proxygap.tasks.formats import parsing
from proxygap.tasks.formats.table import Table
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.derived_columns import derive_column
from proxygap.tasks.ingestion.products import PRODUCT

DENIAL_REASON_KEYS = ("denialreason", "denialreasons")
REASON_SEPARATOR = ";"


class TextOutcomeError(InputError):
    """An outcome with no declared type holds text, so it must be read again as categories."""

    def __init__(self, name: str) -> None:
        super().__init__(f"Column {name!r} holds text. Declare it with --field {name}:type=category.")
        self.name = name


def add_denial_reason_column(table: Table, options: IngestionOptions) -> Table:
    """`table` with every reason of an application in one cell, if an outcome is `denial_reason` or its plural."""
    columns = ColumnMapping(table, options.columns)
    for pattern in ("denial_reason_{}", "denial_reason_name_{}"):
        if slots := list(filter(columns.has_header, map(pattern.format, range(1, 5)))):
            break
    for name in options.outcomes if slots else ():
        if normalize_header(name) in DENIAL_REASON_KEYS and not columns.has_header(name):
            indices = {slot: columns.get_column_index(slot, "--outcome") for slot in slots}
            lineage = {**table.lineage, name: [table.header[index] for index in indices.values()]}
            table = replace(table, header=[*table.header, name], lineage=lineage)
            table = derive_column(table, len(table.header) - 1, indices, _join_reasons)
    return table


def is_joined_reasons(spec: ColumnSpec, options: IngestionOptions) -> bool:
    """Whether `spec` is of the column that `add_denial_reason_column` adds."""
    is_named = normalize_header(spec.header) in DENIAL_REASON_KEYS
    return is_named and bool(spec.inputs) and spec.header not in options.derive


def _join_reasons(slots: Mapping[str, pa.Array]) -> pa.Array:
    factorized = map(parsing.factorize_column, slots.values())
    return pc.binary_join_element_wise(
        *(text.take(indices) for text, indices in factorized), REASON_SEPARATOR
    )


def declare_categories(spec: ColumnSpec, columns: ColumnMapping, options: IngestionOptions) -> ColumnSpec:
    """The spec of a categorical outcome, with what its publisher declares and the study does not."""
    settings: dict[str, Any] = {}
    is_section_1071 = columns.has_header("ct_credit_product") or columns.has_header("app_method")
    has_action = "action_taken" in columns
    entry = _find_entry(spec, "section_1071" if is_section_1071 else "hmda") if has_action else {}
    spellings = {code: list(labels) for code, labels in entry.get("labels", {}).items()}
    if columns.layout is HMDA_BEFORE_2018 and "31" in spellings:  # its only code for a refinancing is 3
        spellings["3"] += spellings.pop("31")
    if spec.rows == "all" and columns.filter_present_roles(*DECISION_ROLES):
        settings["rows"] = (
            "originated" if normalize_header(spec.name) == PRODUCT else entry.get("rows", "all")
        )
    settings["separator"] = REASON_SEPARATOR if is_joined_reasons(spec, options) else entry.get("separator")
    settings = {key: value for key, value in settings.items() if key not in spec.study_keys}
    return replace(spec, purpose="category", type="category", unit=None, code_labels=spellings, **settings)


def _find_entry(spec: ColumnSpec, layout: str) -> dict[str, Any]:
    """The name comes first, since it decides which era's occupancy codes stay as they are."""
    keys = [(layout, normalize_header(name)) for name in (spec.name, spec.header)]
    return next(filter(None, map(load_published_categories().get, keys)), {})


class CategoryParser:
    """Encodes each cell of one categorical outcome as a number, and collects the distinct cells. Threads share it."""

    def __init__(self, spec: ColumnSpec, *, decimal_comma: bool, is_inferred: bool) -> None:
        """With `is_inferred`, the column is categorical only by being text, so a number in it is an error."""
        self._spec, self._decimal_comma, self._is_inferred = spec, decimal_comma, is_inferred
        self._missing_tokens = {None, "exempt", *map(normalize_label_token, spec.missing)}
        self._code_by_token = {
            normalize_label_token(label): code
            for code, labels in reversed(spec.code_labels.items())
            for label in labels
        }
        self._cells: set[tuple[str, ...]] = set()
        self._spellings: dict[str, str] = {}
        self._lock = Lock()

    def parse_column(self, column: pa.Array) -> Floats:
        text, indices = parsing.factorize_column(column)
        if self._is_inferred:
            self._validate_text(text)
        with self._lock:
            cells = list(map(self._parse_cell, parsing.normalize_labels(text).to_pylist()))
            self._cells.update(filter(None, cells))
        return np.array([encode_cell(cell) if cell else np.nan for cell in cells], float).take(indices)

    def _validate_text(self, text: pa.Array) -> None:
        is_number = ~np.isnan(parsing.parse_number_text(text, decimal_comma=self._decimal_comma))
        if set(map(normalize_label_token, text.filter(is_number).to_pylist())) - self._missing_tokens:
            name = self._spec.name
            words = {word for word in text.filter(~is_number).to_pylist() if normalize_label_token(word)}
            raise InputError(
                f"Column {name!r} holds values other than numbers, and numbers too. Declare its text, as in "
                f"--field {name}:missing=VALUE, or add --field {name}:type=category.",
                f"Not understood: {format_values(sorted(words | set(self._spellings.values())))}",
            )

    def _parse_cell(self, text: str) -> tuple[str, ...]:
        """The sorted tokens of the categories in one cell."""
        tokens = set()
        for part in map(str.strip, text.split(self._spec.separator) if self._spec.separator else [text]):
            token = normalize_label_token(part)
            token = self._code_by_token.get(token, token)
            if token and token not in self._missing_tokens:
                tokens.add(token)
                spelling = token if token.isdecimal() else part
                self._spellings[token] = min(spelling, self._spellings.get(token, spelling))
        if len(self._spellings) > MAX_OUTCOME_CATEGORIES:
            raise InputError(
                f"--outcome {self._spec.name} has more than {MAX_OUTCOME_CATEGORIES} categories. Group them with "
                f"--derive, or compare one with --field {self._spec.name}:yes=CODE."
            )
        return tuple(sorted(tokens))

    def complete_spec(self) -> ColumnSpec:
        """After the last chunk, the spec with the cells and the categories that the column held."""
        cells = [list(cell) for cell in sorted(self._cells)]
        return replace(self._spec, cells=cells, categories=dict(sorted(self._spellings.items())))
