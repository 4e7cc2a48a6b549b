"""A yes/no outcome for each category of a column."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from proxygap.tasks.analyses.declaration import AnalysisContext, Tables
from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.column_spec import ColumnSpec, encode_cell
from proxygap.tasks.domain.options import AnalysisOptions
from proxygap.tasks.domain.tokens import normalize_label_token
from proxygap.tasks.outcomes.batches import Batch
from proxygap.tasks.outcomes.definitions import Outcome, define_column_outcome, select_values
from proxygap.tasks.report.schema import build_table
from proxygap.tasks.stats.chunks import Chunks


def define_category_outcomes(
    options: AnalysisOptions, specs: Sequence[ColumnSpec], all_rows: Chunks[Batch]
) -> Iterator[Outcome]:
    """An outcome named COLUMN=CATEGORY for each category that occurs in its column's population."""
    for spec in specs:
        column_outcome, adverse_tokens = define_column_outcome(spec), _list_adverse_tokens(spec)
        present_codes = set().union(*all_rows.apply(partial(_collect_codes, spec)))
        if not present_codes:
            yield replace(column_outcome, kind="category")  # reported as not compared
        for token in sorted(
            spec.categories, key=lambda token: (len(token) if token.isdecimal() else np.inf, token)
        ):
            codes = [encode_cell(cell) for cell in spec.cells if token in cell]
            if present_codes.isdisjoint(codes):
                continue
            category, label = spec.categories[token], _get_label(spec, token)
            statement = f"{spec.name} {'includes' if spec.separator else 'is'} {category}"
            yield replace(
                column_outcome,
                name=f"{spec.name}={category}",
                kind="adverse_category" if token in adverse_tokens else "category",
                meaning=statement
                + (f" ({label})" if label else "")
                + column_outcome.meaning.removeprefix(spec.name),
                compute_values=partial(_flag_category, spec, codes),
            )


def _collect_codes(spec: ColumnSpec, batch: Batch) -> set[float]:
    values = select_values(spec, batch)
    return set(np.unique(values[~np.isnan(values)]).tolist())


def _flag_category(spec: ColumnSpec, codes: Sequence[float], batch: Batch) -> Floats:
    values = select_values(spec, batch)
    return np.where(np.isnan(values), np.nan, np.isin(values, codes))


def _get_label(spec: ColumnSpec, token: str | None) -> str | None:
    return spec.code_labels.get(token or "", [None])[0]


def _list_adverse_tokens(spec: ColumnSpec) -> list[str]:
    """The categories that `adverse` names by code or label. A published code need not occur in the input."""
    token_by_name: dict[str | None, str] = {token: token for token in spec.categories}
    for code, labels in spec.code_labels.items():
        token_by_name |= dict.fromkeys(map(normalize_label_token, [code, *labels]), code)
    for name in spec.adverse:
        if normalize_label_token(name) not in token_by_name:
            raise InputError(
                f"--field {spec.name}:adverse names {name!r}, which is not one of its categories. Check the spelling."
            )
    return [token_by_name[normalize_label_token(name)] for name in spec.adverse]


def build_category_table(context: AnalysisContext) -> Tables:
    """The column, category and label of each category's raw outcome that is compared."""
    compared_names = [prepared.description.outcome for prepared in context.outcomes]
    rows = {
        f"{spec.name}={category}": {
            "outcome_column": spec.name,
            "category": category,
            "category_label": _get_label(spec, token),
        }
        for spec in context.column_specs
        for token, category in spec.categories.items()
    }
    compared_rows = [{"outcome": name} | rows[name] for name in compared_names if name in rows]
    return {"categories": build_table("categories", compared_rows)} if compared_rows else {}
