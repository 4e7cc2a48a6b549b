"""The input columns of a file review: those matched by default, and those printed as text."""

import re
from collections.abc import Sequence

from proxygap.tasks.domain.column_spec import REASON_COLUMN_PREFIX, SHOWN_COLUMN_PREFIX, ColumnSpec
from proxygap.tasks.domain.options import IngestionOptions, ReviewOptions
from proxygap.tasks.domain.published_layouts import normalize_header
from proxygap.tasks.domain.roles import HMDA_CONTROLS, PRODUCT_FLAGS, get_column_key
from proxygap.tasks.formats.table import Table
from proxygap.tasks.ingestion.categories import declare_categories
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.column_specs import load_layout_fields

DEFAULT_MATCH_ROLES = ("loan_type", "loan_purpose", "lien_status", "occupancy_type", *PRODUCT_FLAGS, "msa")
REASON_HEADER = re.compile(r"(denial|decline|adverseaction)reasons?\d*")  # of a header key


def list_match_columns(
    tables: Sequence[Table], options: IngestionOptions, review: ReviewOptions
) -> list[str]:
    """The columns on which a pair must be equal: `review.match` or its default, `options.by`, and the lender."""
    mappings = [ColumnMapping(table, options.columns) for table in tables]
    roles = [
        *([] if options.lender else ["lei"]),
        *(DEFAULT_MATCH_ROLES if review.match is None else ()),
    ]
    present_roles = [role for role in roles if all(columns.is_unambiguous(role) for columns in mappings)]
    names = [*filter(None, review.match or ()), *options.by, *present_roles]
    names_by_key: dict[str, str] = {}
    for name in names:
        names_by_key.setdefault(get_column_key(name), name)
        if get_column_key(name) not in ("product", "activity_year"):  # these two may be derived
            for columns in mappings:
                columns.get_column_index(name, "--match")
    return list(names_by_key.values())


def select_text_columns(columns: ColumnMapping, review: ReviewOptions) -> dict[str, int]:
    """The header indices of the denial reasons and of `review.show`, by name in `applications`."""
    fields = load_layout_fields()
    keys = map(normalize_header, columns.table.header)
    reason_indices = [
        index
        for index, key in enumerate(keys)
        if REASON_HEADER.fullmatch(key) or (key in fields and fields[key].settings.get("rows") == "denied")
    ]
    indices = {f"{REASON_COLUMN_PREFIX}{number}": index for number, index in enumerate(reason_indices)}
    for number, name in enumerate(review.show):
        indices[f"{SHOWN_COLUMN_PREFIX}{number}"] = columns.get_column_index(name, "--show")
    return indices


def list_unmodeled_factors(
    tables: Sequence[Table], options: IngestionOptions, review: ReviewOptions
) -> list[str]:
    """The columns that have a caliper or a direction and are not controls."""
    controls = [*options.controls, *(HMDA_CONTROLS if "hmda" in map(str.lower, options.controls) else ())]
    flags = dict.fromkeys(review.directions, "--direction") | dict.fromkeys(review.calipers, "--caliper")
    for table in tables:
        for name, flag in flags.items():
            ColumnMapping(table, options.columns).get_column_index(name, flag)
    return [name for name in flags if get_column_key(name) not in map(get_column_key, controls)]


def find_code_labels(
    table: Table, names: Sequence[str], options: IngestionOptions
) -> dict[str, dict[str, str]]:
    """For each column of `names`, the publisher's label of each code. It is empty outside a published layout."""
    columns, labels = ColumnMapping(table, options.columns), {}
    for name in names:
        spec = ColumnSpec(name=name, header=name, role=None, purpose="category", column="")
        spellings = declare_categories(spec, columns, options).code_labels
        labels[name] = {code: texts[0] for code, texts in spellings.items()}
    return labels
