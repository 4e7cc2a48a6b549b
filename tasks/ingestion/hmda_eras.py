"""HMDA fields whose values identify different things before and from 2018, recoded so that they never mix."""

import re
from collections.abc import Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.published_layouts import HMDA, HMDA_BEFORE_2018, normalize_header
from proxygap.tasks.domain.roles import get_column_key
from proxygap.tasks.domain.tokens import normalize_token
from proxygap.tasks.formats import parsing
from proxygap.tasks.formats.table import Table
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.derived_columns import derive_column
from proxygap.tasks.ingestion.years import parse_years

REDEFINED_OCCUPANCY_CODES = ("2", "3")
REDEFINITION_YEAR = 2018
RESPONDENT_ID_LENGTH = 10


def separate_hmda_eras(table: Table, options: IngestionOptions) -> Table:
    """`table` with the lender and the occupancy recoded, if the study names them."""
    names = {
        get_column_key(name): name
        for name in [*options.controls, *options.model_inputs, *options.outcomes, *options.where, *options.by]
    }
    columns = ColumnMapping(table, options.columns)
    if columns.layout not in (HMDA, HMDA_BEFORE_2018):
        return table
    has_agency = columns.has_header("agency_code") and "agencycode" not in names
    if "lei" in names and "lei" in columns and has_agency and columns.layout is HMDA_BEFORE_2018:
        for name, values in options.where.items():
            if get_column_key(name) == "lei" and any(
                "," not in value and not re.fullmatch(r"\d-.{10}|\w{20}", value.strip()) for value in values
            ):
                raise InputError(
                    f"Before 2018 a lender is its agency code and ten-character respondent id, since agencies "
                    f"reuse ids. Write it as in --where {name}=9-0000451965"
                )
        indices = {
            "id": columns.get_role_index("lei"),
            "agency": columns.get_column_index("agency_code", "--by"),
        }
        table = derive_column(table, indices["id"], indices, join_lender_ids)
    name = names.get("occupancy_type", names.get("hmda", ""))
    if (
        name
        and "occupancy_type" in columns
        and columns.is_published_field(columns.get_header("occupancy_type"))
    ):
        indices = columns.get_role_indices(*columns.filter_present_roles("occupancy_type", "activity_year"))
        recode = partial(_recode_occupancy, columns, normalize_header(name).startswith("owner"))
        table = derive_column(table, indices["occupancy_type"], indices, recode)
    return table


def join_lender_ids(fields: Mapping[str, pa.Array]) -> pa.Array:
    """Pre-2018 lender ids, as in 9-0000451965, from the columns `agency` and `id`."""
    agencies, agency_indices = parsing.factorize_column(fields["agency"])
    ids, id_indices = parsing.factorize_column(fields["id"])
    padded_ids = pc.utf8_lpad(parsing.normalize_labels(ids), RESPONDENT_ID_LENGTH, "0")
    return pc.binary_join_element_wise(
        parsing.normalize_labels(agencies).take(agency_indices), padded_ids.take(id_indices), "-"
    )


def _recode_occupancy(columns: ColumnMapping, is_old_name: bool, fields: Mapping[str, pa.Array]) -> pa.Array:
    """A code stays as it is in the era of the field name that the study uses: owner_occupancy, or occupancy_type."""
    column = fields["occupancy_type"]
    is_old_row = np.full(len(column), columns.layout is HMDA_BEFORE_2018)
    if "activity_year" in fields:
        years = parse_years(fields["activity_year"], columns.describe_column("activity_year"))
        is_old_row = np.where(years > 0, years < REDEFINITION_YEAR, is_old_row)
    is_other_era = is_old_row != is_old_name
    if not is_other_era.any():
        return column
    values, indices = parsing.factorize_column(column)
    era = f"{'from' if is_old_name else 'before'} {REDEFINITION_YEAR}"
    labels = values.to_pylist()
    labels += [
        f"{normalize_token(label)} ({era})" if normalize_token(label) in REDEFINED_OCCUPANCY_CODES else label
        for label in labels
    ]
    return pa.array(labels, pa.string()).take(np.where(is_other_era, indices + len(values), indices))
