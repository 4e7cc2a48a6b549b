"""The derived column `product` of a HMDA file, from its lien status and its three product flags."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.published_layouts import normalize_header
from proxygap.tasks.domain.roles import PRODUCT_FLAGS
from proxygap.tasks.formats import parsing
from proxygap.tasks.formats.table import Table
from proxygap.tasks.ingestion.codes import SPELLINGS, index_spellings, normalize_word
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.derived_columns import derive_column

PRODUCT = "product"


def add_product_column(table: Table, options: IngestionOptions) -> Table:
    """`table` with `product` as a last column, if the study names it and the table has the fields to derive it."""
    names = [*options.by, *options.where, *options.controls, *options.model_inputs, *options.outcomes]
    if PRODUCT not in map(normalize_header, names + re.findall(r"\w+", " ".join(options.conditions))):
        return table
    columns = ColumnMapping(table, options.columns)
    if columns.has_header(PRODUCT) or "lien_status" not in columns:
        return table
    field_indices = columns.get_role_indices(*columns.filter_present_roles("lien_status", *PRODUCT_FLAGS))
    lineage = {**table.lineage, PRODUCT: [table.header[index] for index in field_indices.values()]}
    table = replace(table, header=[*table.header, PRODUCT], lineage=lineage)
    return derive_column(
        table, len(table.header) - 1, field_indices, partial(_derive_products, columns=columns)
    )


def _derive_products(fields: Mapping[str, pa.Array], columns: ColumnMapping) -> pa.Array:
    """The first product whose condition holds. A flag that is absent or exempt is neither yes nor no."""
    meanings = {role: _flag_meanings(column, role, columns) for role, column in fields.items()}
    lien = meanings["lien_status"]
    absent = {meaning: np.zeros(len(fields["lien_status"]), bool) for meaning in ("yes", "no")}
    open_end, reverse, business = (meanings.get(role, absent) for role in PRODUCT_FLAGS)
    conditions = {
        "reverse_mortgage": reverse["yes"],
        "business_purpose": business["yes"],
        "open_end": open_end["yes"],
        "closed_end_first_lien": open_end["no"] & lien["first_lien"],
        "closed_end_subordinate_lien": open_end["no"] & lien["subordinate_lien"],
        "unspecified_first_lien": lien["first_lien"],
        "unspecified_subordinate_lien": lien["subordinate_lien"],
        "unsecured": lien["unsecured"],
    }
    indices = np.select(list(conditions.values()), list(range(len(conditions))), len(conditions))
    return pa.DictionaryArray.from_arrays(indices.astype(np.int32), [*conditions, ""])


def _flag_meanings(column: pa.Array, role: str, columns: ColumnMapping) -> dict[str, NDArray[np.bool_]]:
    """For each meaning in codes.toml, the rows that have it."""
    spellings = SPELLINGS["hmda"]["product_flag" if role in PRODUCT_FLAGS else role]
    vocabulary = index_spellings(spellings)
    text, indices = parsing.factorize_column(column)
    if unknown_values := [value for value in text.to_pylist() if normalize_word(value) not in vocabulary]:
        raise InputError(
            f"{columns.describe_column(role)} holds values other than HMDA's codes and labels, so `product` cannot be "
            "derived. Correct them, or add a column named product.",
            f"Not understood: {format_values(sorted(unknown_values))}",
        )
    meanings = np.array([vocabulary[normalize_word(value)] for value in text.to_pylist()], str)
    return {meaning: (meanings == meaning).take(indices) for meaning in spellings}
