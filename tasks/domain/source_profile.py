"""The metadata and row counts of one input table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.column_spec import ColumnSpec
from proxygap.tasks.domain.issue import Issue


@dataclass
class SourceProfile:
    """Filled in while the table is read. Its index in `Applications.sources` is the column `source`."""

    name: str
    layout: str
    columns: dict[str, str] = field(default_factory=dict)
    column_specs: list[ColumnSpec] = field(default_factory=list)
    issues: list[Issue] = field(default_factory=list)  # warnings from reading it
    # Data rows, including malformed and filtered ones. With --weight, each counts as its weight.
    row_count: int = 0
    malformed_count: int = 0
    filtered_out_count: int = 0
    published_layout: str | None = None  # its title
    mapping: dict[str, dict[str, Any]] = field(default_factory=dict)  # from BatchNormalizer, by role
    control_roles: list[str] = field(default_factory=list)  # those of HMDA_CONTROLS that have a column
    unparsed_tract_count: int = 0
    unmatched_conditions: list[str] = field(default_factory=list)  # those of --where that no row meets
    # The column `segment` indexes the concatenation of all sources' labels.
    segment_labels: list[str] = field(default_factory=list, repr=False)
    is_left_out: bool = False  # whether --where excludes every row
    malformed_example: str = field(default="", repr=False)  # for the terminal only
    vintage: int | None = None
    prefix_digest: str | None = None  # a digest of the first rows
    id_sample: list[int] = field(default_factory=list, repr=False)  # from sample_application_ids.sql
    typical_amounts: dict[str, float] = field(default_factory=dict)  # by the user's name for the column
    # Of the controls: a display spelling for each code from `encode_category`.
    category_labels: dict[float, str] = field(default_factory=dict, repr=False)
    boundaries: list[dict[str, Any]] = field(default_factory=list)  # the boundary and address files read
    address_matches: dict[str, int] = field(default_factory=dict)  # applications by kind of match
    # By attribute: the roles in `columns` that are read only for other attributes of the study.
    unrelated_roles: dict[str, list[str]] = field(default_factory=dict)
    unused_co_applicant_columns: dict[str, list[str]] = field(default_factory=dict)  # headers by attribute


def list_unused_co_applicant_columns(sources: Sequence[SourceProfile]) -> list[str]:
    by_attribute = [headers for source in sources for headers in source.unused_co_applicant_columns.values()]
    return list(dict.fromkeys(header for headers in by_attribute for header in headers))


SEGMENT_SEPARATOR = "\x1f"


def merge_specs(sources: Sequence[SourceProfile]) -> list[ColumnSpec]:
    """One spec per `column`, in the study's order. A unit is kept only if every source with the column agrees."""
    by_column: dict[str, list[ColumnSpec]] = {}
    for source in sources:
        for spec in source.column_specs:
            by_column.setdefault(spec.column, []).append(spec)
    merged = []
    for column in sorted(by_column, key=lambda name: (len(name), name)):
        specs = by_column[column]
        spec = max(specs, key=lambda candidate: (candidate.rows != "all", candidate.layout is not None))
        if any(other.purpose == "category" for other in specs):
            spec = _merge_categories(spec, specs)
        merged.append(spec if all(other.unit == spec.unit for other in specs) else replace(spec, unit=None))
    return merged


def _merge_categories(spec: ColumnSpec, specs: Sequence[ColumnSpec]) -> ColumnSpec:
    """`spec` with the categories, cells and labels of all `specs`."""
    if any(other.purpose != "category" for other in specs):
        raise InputError(
            f"Column {spec.name!r} holds categories in only some of the files. Declare its type, as in "
            f"--field {spec.name}:type=category."
        )
    spellings = sorted((item for other in specs for item in other.categories.items()), reverse=True)
    return replace(
        spec,
        categories=dict(sorted(dict(spellings).items())),
        cells=list(map(list, sorted({tuple(cell) for other in specs for cell in other.cells}))),
        code_labels={code: labels for other in specs for code, labels in other.code_labels.items()},
    )
