"""Evaluate the expressions of --derive and --where on one table's chunks."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from threading import Lock

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.options import FieldSettings, IngestionOptions
from proxygap.tasks.domain.published_layouts import normalize_header
from proxygap.tasks.domain.tokens import normalize_label_token, normalize_token
from proxygap.tasks.formats import parsing
from proxygap.tasks.formats.table import Table
from proxygap.tasks.ingestion.analysis_columns import AnalysisColumnParser, expand_abbreviations
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.column_specs import load_layout_fields
from proxygap.tasks.ingestion.dates import parse_date_intervals
from proxygap.tasks.ingestion.derived_columns import derive_column
from proxygap.tasks.ingestion.expression_parsing import Operand, open_restricted_connection, parse_expression
from proxygap.tasks.ingestion.products import add_product_column

Arrays = Mapping[str, pa.Array]

RESULT_TYPES = {"number": "DOUBLE", "boolean": "BOOLEAN", "date": "DATE"}  # any other kind is text


class MissingOperandError(InputError):
    """An expression names a column that the table lacks."""

    name: str


class Expression:
    """An expression that is bound to one table's columns. Threads share it."""

    def __init__(
        self,
        text: str,
        description: str,
        table: Table,
        options: IngestionOptions,
        *,
        is_condition: bool = False,
    ) -> None:
        self._description, self._table, self._options = description, table, options
        self._columns = ColumnMapping(table, options.columns)
        parsed = parse_expression(_quote_headers(text, table.header), description, is_condition=is_condition)
        if not parsed.operands:
            raise InputError(
                f"{description} names no column. Put a header in double quotes, not single ones."
            )
        self.column_indices = {name: self._find_column(name) for name, _ in parsed.operands}
        self._readers = list(map(self._make_reader, parsed.operands))
        # TRY makes the result NULL where it is undefined, as for ln(0), and keeps values out of error messages.
        self._sql = f"TRY(CAST({parsed.sql} AS {RESULT_TYPES.get(parsed.kind, 'VARCHAR')}))"
        self._connection, self._lock = open_restricted_connection(), Lock()
        try:
            self._run_query({name: pa.array([], pa.string()) for name in self.column_indices})
        except duckdb.Error as error:  # with no rows, the message can hold no applicant's value
            reason = str(error).splitlines()[0].partition(": ")[2].partition(". ")[0].rstrip(".")
            raise InputError(f"{description} has operands of the wrong type or number: {reason}.") from None

    def _find_column(self, name: str) -> int:
        if not self._columns.has_header(name) and (self._columns.get_role(name) or "") not in self._columns:
            problem = f"no column {name!r}, which {self._description} names"
            error = self._columns.make_missing_error(
                f"{problem}. Check its spelling. Text goes in single quotes."
            )
            operand_error = MissingOperandError(str(error), error.details)
            operand_error.name = name
            raise operand_error
        return self._columns.get_column_index(name, self._description)

    def evaluate_rows(self, arrays: Arrays) -> pa.Array:
        """One value for each row of `arrays`, which has the keys of `column_indices`."""
        try:
            result = self._run_query(arrays)
        except duckdb.Error:  # its message may quote a value
            raise InputError(
                f"{self._description} cannot be evaluated on {self._table.name}. Check its operands' types."
            ) from None
        return (
            pc.if_else(pc.is_finite(result), pc.add(result, 0.0), None)
            if result.type == pa.float64()
            else result
        )

    def _run_query(self, arrays: Arrays) -> pa.Array:
        operands = {f"operand_{index}": read(arrays) for index, read in enumerate(self._readers)}
        with self._lock:
            relation = self._connection.from_arrow(pa.table(operands)).project(self._sql)
            return relation.to_arrow_table().column(0).combine_chunks()

    def _make_reader(self, operand: Operand) -> Callable[[Arrays], pa.Array]:
        name, kind = operand
        header = self._table.header[self.column_indices[name]]
        if kind in ("date", "year"):
            return partial(self._read_dates, name, needs_day=kind == "date")
        if kind == "token":
            return partial(_map_text, name, convert=normalize_label_token)
        layout_field = load_layout_fields().get(normalize_header(header))
        layout_settings = layout_field.settings if layout_field else {}
        settings = self._options.get_field_settings(name, header)
        if kind in ("text", "value"):
            missing_codes = ["", "exempt", *(layout_settings | settings).get("missing", ())]
            missing_tokens = set(map(normalize_token, missing_codes if kind == "value" else ()))
            return partial(
                _map_text,
                name,
                convert=lambda text: (
                    text
                    if normalize_label_token(text) and normalize_token(text) not in missing_tokens
                    else None
                ),
            )
        if kind != "boolean":
            if layout_settings.get("type", "amount") != "amount":  # a code is compared as it is written
                settings.setdefault("missing", [])
            settings["type"] = "amount"
        elif layout_settings.get("type") != "yes_no":
            settings["type"] = "yes_no"
        options = IngestionOptions(outcomes=[name], fields={name: FieldSettings(**settings)})
        parser = AnalysisColumnParser(
            self._columns, self._table.header, options, decimal_comma=self._table.decimal_comma
        )
        # `blank_is_zero` may depend on a second column, which the parser then lists.
        headers = {key: self._table.header[index] for key, index in parser.column_indices.items()}
        self.column_indices |= {headers[key]: index for key, index in parser.column_indices.items()}
        return partial(self._read_numbers, operand, parser, headers)

    def _read_numbers(
        self, operand: Operand, parser: AnalysisColumnParser, headers: Mapping[str, str], arrays: Arrays
    ) -> pa.Array:
        """The column as an outcome is read, with its scale and missing-value codes."""
        name, kind = operand
        column = arrays[name]
        if not parsing.holds_exact_numbers(column):
            text, indices = parsing.factorize_column(column)
            text = expand_abbreviations(text)
            if kind == "optional_number":
                numbers = parsing.parse_number_text(text, decimal_comma=self._table.decimal_comma)
                text = pc.if_else(np.isnan(numbers) & ~parsing.flag_empty_values(text), "NA", text)
            column = pa.DictionaryArray.from_arrays(indices, text)
        fields = {key: arrays[header] for key, header in headers.items()} | {"outcome_0": column}
        try:
            (values,) = parser.parse_columns(fields).values()
        except InputError:
            raise InputError(
                f"{self._description} reads {name!r} as {'yes or no' if kind == 'boolean' else 'numbers'}, but "
                f"{self._table.name} has other text in it. Compare it with text in single quotes, declare the text "
                f"with --field {name}:missing=VALUE, or write try_cast({name} AS DOUBLE) to make all text missing."
            ) from None
        values = pc.if_else(pc.is_nan(values), None, values)
        return pc.not_equal(values, 0) if kind == "boolean" else values

    def _read_dates(self, name: str, arrays: Arrays, *, needs_day: bool) -> pa.Array:
        description = f"Column {name!r}, which {self._description} reads as dates,"
        try:
            earliest, latest = parse_date_intervals(arrays[name], description, century=2000)
        except InputError as error:
            raise InputError(str(error)) from None  # without the values in its details
        precision = 1 if needs_day else 10_000
        if (earliest // precision != latest // precision).any():
            raise InputError(
                f"{description} does not determine each day. State its format, as in strptime({name}, '%m/%d/%Y')."
            )
        days = pa.array(earliest, mask=earliest == 0).cast(pa.string())
        return pc.strptime(days, "%Y%m%d", "s").cast(pa.date32())


def _quote_headers(text: str, headers: Sequence[str]) -> str:
    """`text` with double quotes around each of `headers` that is several words, where it is not in quotes yet."""
    phrases = [header for header in headers if re.fullmatch(r"[^\W\d]\w*( \w+)+", header)]
    patterns = [rf"\b{phrase}\b" for phrase in sorted(phrases, key=len, reverse=True)]
    return re.sub(
        "|".join(["'[^']*'", '"[^"]*"', *patterns]),
        lambda match: match[0] if match[0][0] in "'\"" else f'"{match[0]}"',
        text,
        flags=re.IGNORECASE,
    )


def _map_text(name: str, arrays: Arrays, convert: Callable[[str], str | None]) -> pa.Array:
    text, indices = parsing.factorize_column(arrays[name])
    labels = parsing.normalize_labels(text).to_pylist()
    return pa.array(list(map(convert, labels)), pa.string()).take(indices)


def make_condition(text: str, table: Table, options: IngestionOptions) -> Expression:
    return Expression(text, f"--where {text!r}", table, options, is_condition=True)


def add_derived_columns(table: Table, options: IngestionOptions) -> Table:
    """`table` with a last column for each entry of `options.derive`, which may use the others."""
    for name, text in sort_derivations(options.derive):
        table = add_derived_column(table, name, text, options)
    return table


def sort_derivations(expressions: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each name and expression, after those that it mentions. A database may not keep the order of JSON keys."""
    pending = dict(expressions)
    while pending:
        keys = set(map(normalize_header, pending))
        independent_names = [
            name
            for name, text in pending.items()
            if keys.isdisjoint(map(normalize_header, _list_identifiers(text, list(pending))))
        ]
        name = (independent_names or list(pending))[
            0
        ]  # in a cycle, its expression then names a missing column
        yield name, pending.pop(name)


def _list_identifiers(text: str, headers: Sequence[str]) -> list[str]:
    matches = re.findall(r"""'[^']*'|"([^"]*)"|(\w+)""", _quote_headers(text, headers))
    return [quoted or bare for quoted, bare in matches]


def add_derived_column(table: Table, name: str, text: str, options: IngestionOptions) -> Table:
    description = f"--derive {f'{name}={text}'!r}"
    # A role may be declared for a column that is not derived yet.
    stored_columns = ColumnMapping(table, {})
    roles = {
        role: header
        for role, header in options.columns.items()
        if not header or stored_columns.has_header(header)
    }
    options = options.model_copy(update={"columns": roles})
    if stored_columns.has_header(name):
        raise InputError(f"{description} names a column that {table.name} already has. Choose another name.")
    table = add_product_column(table, IngestionOptions(columns=roles, conditions=[text]))
    expression = Expression(text, description, table, options)
    input_headers = [table.header[index] for index in expression.column_indices.values()]
    lineage = [source for header in input_headers for source in (header, *table.lineage.get(header, ()))]
    table = replace(table, header=[*table.header, name], lineage={**table.lineage, name: lineage})
    return derive_column(table, len(table.header) - 1, expression.column_indices, expression.evaluate_rows)
