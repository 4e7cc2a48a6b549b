"""Parse controls, outcomes and a model's columns into one number per row, as their `ColumnSpec`s declare."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from threading import Lock

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.common import limits
from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.domain.column_spec import MAX_CATEGORY_CODE, ColumnSpec, encode_category
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.statuses import APPROVED, DECIDED
from proxygap.tasks.formats import parsing
from proxygap.tasks.ingestion.categories import CategoryParser, TextOutcomeError
from proxygap.tasks.ingestion.codes import (
    NO,
    SPELLINGS,
    YES,
    Codebook,
    get_model_decision_role,
    normalize_word,
)
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.column_specs import resolve_columns


def expand_abbreviations(text: pa.Array) -> pa.Array:
    """Rewrite 52K and $1.2M in exponent notation."""
    for letter, exponent in (("k", "e3"), ("m", "e6")):
        if letter.encode() in bytes(text.buffers()[2] or b"").lower():  # avoids a slow regex
            text = pc.replace_substring_regex(text, rf"(?i)(\d) ?{letter}$", rf"\1{exponent}")
    return text


def _parse_codes(codes: Sequence[str]) -> Floats:
    """Each declared code as a number, or NaN if it is text."""
    return (
        parsing.parse_number_text(pa.array(codes, pa.string()), decimal_comma=False) if codes else np.zeros(0)
    )


class AnalysisColumnParser:
    """Parses one table's controls, outcomes and model columns. Threads share it."""

    def __init__(
        self,
        columns: ColumnMapping,
        headers: Sequence[str],
        options: IngestionOptions,
        *,
        decimal_comma: bool,
        text_outcomes: Collection[str] = (),
    ) -> None:
        self._decimal_comma, self._yes_is_repaid = decimal_comma, bool(options.repaid)
        self._resolved = resolve_columns(columns, headers, options, text_outcomes)
        self._category_parsers = {
            column.spec.column: CategoryParser(
                column.spec, decimal_comma=decimal_comma, is_inferred=column.spec.name in text_outcomes
            )
            for column in self._resolved
            if column.spec.purpose == "category"
        }
        self.column_indices = {column.manifest_key: column.header_index for column in self._resolved}
        for column in self._resolved:
            if column.zero_requires:
                self.column_indices[column.zero_requires] = columns.get_column_index(
                    column.zero_requires, "--outcome"
                )
        self.codebooks: dict[str, Codebook] = {}
        if options.model_decision:
            self.codebooks["model"] = Codebook.for_column(
                columns,
                get_model_decision_role(options.model_decision),
                options.values,
                header=options.model_decision,
            )
        self.category_labels: dict[float, str] = {}  # of the controls, by category code
        self._labels_lock = Lock()

    @property
    def specs(self) -> list[ColumnSpec]:
        """Each column's spec. A categorical outcome's has the categories that have been read so far."""
        parsers = self._category_parsers
        specs = [column.spec for column in self._resolved]
        return [parsers[spec.column].complete_spec() if spec.column in parsers else spec for spec in specs]

    def parse_columns(self, arrays: Mapping[str, pa.Array]) -> dict[str, pa.Array]:
        """Parse `arrays`, which has the keys of `column_indices`, into a float column for each `ColumnSpec.column`."""
        parsed = {}
        for column in self._resolved:
            spec, key, zero_requires = column.spec, column.manifest_key, column.zero_requires
            values = self._parse_column(spec, arrays[key])
            if spec.blank_is_zero and spec.purpose != "category":
                is_zero = parsing.flag_empty_values(arrays[key])
                if zero_requires:
                    is_zero = is_zero & ~parsing.flag_empty_values(arrays[zero_requires])
                values[is_zero] = 0
            if spec.purpose == "performance" and not self._yes_is_repaid:
                values = 1 - values
            parsed[spec.column] = pa.array(values + 0.0)  # adding zero turns -0.0 into 0.0
        return parsed

    def _parse_column(self, spec: ColumnSpec, array: pa.Array) -> Floats:
        if spec.purpose == "category":
            return self._category_parsers[spec.column].parse_column(array)
        if spec.purpose == "model_decision":
            status = self.codebooks["model"].parse_column(array)
            return np.where(np.isin(status, DECIDED), np.isin(status, APPROVED), np.nan)
        is_factor = spec.purpose in ("control", "model_input")
        parse: Callable[[pa.Array], Floats] = partial(
            self._parse_factor if is_factor else self._parse_outcome, spec
        )
        if spec.type in ("category", "yes_no") or spec.purpose == "performance":
            return parse(array)
        if (values := parsing.parse_plain_numbers(array, decimal_comma=self._decimal_comma)) is None:
            return parse(array)
        other_rows = np.flatnonzero(
            ~(np.abs(values) < -MAX_CATEGORY_CODE) | np.isin(values, _parse_codes(spec.missing))
        )
        values *= spec.scale
        values[other_rows] = parse(array.take(other_rows))
        return values

    def _parse_numbers(self, spec: ColumnSpec, text: pa.Array) -> Floats:
        if spec.type != "category":
            parsing.validate_decimal_separator(text, spec.name, decimal_comma=self._decimal_comma)
        return parsing.parse_number_text(text, decimal_comma=self._decimal_comma)

    def _parse_factor(self, spec: ColumnSpec, array: pa.Array) -> Floats:
        """Amounts and categories. Each missing-value code is a category, so exempt stays apart from blank."""
        text, indices = parsing.factorize_column(array)
        numbers = self._parse_numbers(spec, expand_abbreviations(text))
        for code, number in zip(spec.missing, _parse_codes(spec.missing), strict=True):
            text = pc.if_else(numbers == number, code, text)
        is_category = np.isnan(numbers) | np.isin(numbers, _parse_codes(spec.missing))
        is_category |= spec.type in ("category", "yes_no")
        if spec.purpose == "control":
            limits.validate_distinct_count(
                f"--control {spec.name}", int(is_category.sum()), limits.MAX_CONTROL_LEVELS
            )
        values, categories = numbers * spec.scale, text.filter(is_category)
        values[is_category] = list(map(encode_category, categories.to_pylist()))
        if spec.purpose == "control":
            self._record_labels(values[is_category], categories)
        return parsing.expand_values(values, indices)

    def _record_labels(self, codes: Floats, spellings: pa.Array) -> None:
        """Keep the smallest spelling of each category code, which does not depend on the order of the chunks."""
        with self._labels_lock:
            for code, label in zip(
                codes.tolist(), parsing.normalize_labels(spellings).to_pylist(), strict=True
            ):
                if not np.isnan(code):
                    self.category_labels[code] = min(label, self.category_labels.get(code, label))

    def _parse_outcome(self, spec: ColumnSpec, array: pa.Array) -> Floats:
        """Amounts, or 1 for yes and 0 for no. A missing-value code is NaN."""
        text, indices = parsing.factorize_column(array)
        numbers = self._parse_numbers(spec, text)
        is_missing = np.isin(numbers, _parse_codes(spec.missing))
        is_yes_no = spec.type == "yes_no" or spec.purpose == "performance"
        is_word = (np.isnan(numbers) | is_yes_no) & ~is_missing
        words, meanings = text.filter(is_word).to_pylist(), self._build_meanings(spec)
        unknown_words = [word for word in words if normalize_word(word) not in meanings]
        if unknown_words and not (spec.yes and not spec.no):
            if spec.purpose == "outcome" and spec.type is None:
                raise TextOutcomeError(spec.name)
            expected, key = ("yes and no", "yes") if is_yes_no else ("numbers, or yes and no", "missing")
            raise InputError(
                f"Column {spec.name!r} holds values other than {expected}. Declare them, as in "
                f"--field {spec.name}:{key}=VALUE. The keys are type, missing, yes and no.",
                f"Not understood: {format_values(sorted(unknown_words))}",
            )
        values = np.where(is_missing, np.nan, numbers * spec.scale)
        values[is_word] = [meanings.get(normalize_word(word), 0) for word in words]
        return values.take(indices)

    def _build_meanings(self, spec: ColumnSpec) -> dict[str, float]:
        """The value of each normalized word. With `yes` declared and no `no`, the caller reads any other word as 0."""
        spellings: list[tuple[Sequence[str], float]] = []
        if spec.no or not spec.yes:
            spellings += [(YES, 1), (NO, 0)]
        if spec.purpose == "performance":
            for meaning, words in SPELLINGS["performance"].items():
                spellings.append(([meaning, *words], (meaning == "repaid") == self._yes_is_repaid))
        spellings += [(["", "exempt", *spec.missing], np.nan), (spec.no, 0), (spec.yes, 1)]
        return {normalize_word(word): value for words, value in spellings for word in words}
