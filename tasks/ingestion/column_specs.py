"""Resolve each column's `ColumnSpec` from the study's `fields`, which override the published layouts' declarations."""

import tomllib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple, get_args

from proxygap import data
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.column_spec import WITHDRAWAL, ColumnSpec, Purpose, Timing
from proxygap.tasks.domain.market import PRICE_COLUMN
from proxygap.tasks.domain.options import FieldSettings, IngestionOptions
from proxygap.tasks.domain.published_layouts import normalize_header
from proxygap.tasks.domain.roles import (
    CO_APPLICANT_RACE_SLOTS,
    DECISION_ROLES,
    ETHNICITY_SLOTS,
    GEOGRAPHY_ROLES,
    HMDA_CONTROLS,
    NAME_ROLES,
    PERSONAL_IDENTIFIERS,
    RACE_SLOTS,
    get_column_key,
)
from proxygap.tasks.ingestion.categories import declare_categories, is_joined_reasons
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.validation.controls import CONTROL_NAMES_ATTRIBUTE

CATEGORY_ROLES = (*GEOGRAPHY_ROLES, *DECISION_ROLES, "lei", "msa")
PROTECTED_ROLES = {
    "race": RACE_SLOTS + ETHNICITY_SLOTS + CO_APPLICANT_RACE_SLOTS,
    "sex": ("sex", "co_applicant_sex"),
    "age": ("age", "age_above_62"),
}


class LayoutField(NamedTuple):
    layout: str | None
    settings: dict[str, Any]
    zero_requires: str | None = None


class ColumnRequest(NamedTuple):
    purpose: Purpose
    name: str
    flag: str
    manifest_key: str  # in a source's `columns`


@dataclass(frozen=True, kw_only=True)
class ResolvedColumn:
    spec: ColumnSpec
    manifest_key: str
    header_index: int  # in the table's header
    zero_requires: str | None  # a blank is 0 only on rows where this column is not blank


@cache
def load_layout_fields() -> dict[str, LayoutField]:
    """The entries of data/fields.toml, by header key."""
    fields: dict[str, LayoutField] = {}
    for layout, entries in tomllib.loads((data.FOLDER / "fields.toml").read_text()).items():
        for entry in entries:
            headers, zero_requires = entry.pop("headers"), entry.pop("zero_requires", None)
            field = LayoutField(layout, FieldSettings(**entry).model_dump(exclude_none=True), zero_requires)
            fields |= dict.fromkeys(map(normalize_header, headers), field)
    return fields


def resolve_columns(
    columns: ColumnMapping,
    headers: Sequence[str],
    options: IngestionOptions,
    text_outcomes: Collection[str] = (),
) -> list[ResolvedColumn]:
    """The columns of one table that `options` names. A name has the same `ColumnSpec.column` in every table.

    `text_outcomes` names the outcomes of no declared type that have been found to hold text.
    """
    resolved = []
    for number, request in enumerate(_list_requests(options)):
        name = request.name
        if request.purpose == "control" and name not in options.controls and name not in columns:
            continue  # one of HMDA_CONTROLS
        if request.purpose == "outcome" and name.lower() == WITHDRAWAL and not columns.has_header(name):
            continue
        if request.purpose == "price" and not columns.has_header(name):
            continue
        index = columns.get_column_index(name, request.flag)
        spec = ColumnSpec(
            name=name,
            header=headers[index],
            role=columns.get_role(name),
            purpose=request.purpose,
            column=f"value_{number}",
            inputs=list(dict.fromkeys(columns.table.lineage.get(headers[index], ()))),
        )
        spec, zero_requires = _apply_declarations(spec, columns, options)
        if spec.purpose == "outcome" and (spec.type == "category" or name in text_outcomes):
            spec = declare_categories(spec, columns, options)
        _validate_purpose(spec, columns, options)
        resolved.append(
            ResolvedColumn(
                spec=spec, manifest_key=request.manifest_key, header_index=index, zero_requires=zero_requires
            )
        )
    if options.controls and not any(column.spec.purpose == "control" for column in resolved):
        raise columns.make_missing_error("none of HMDA's usual controls. Name each with --control COLUMN.")
    return resolved


def _list_requests(options: IngestionOptions) -> Iterator[ColumnRequest]:
    controls = [name for name in options.controls if name.lower() != "hmda"]
    if len(controls) < len(options.controls):
        controls = list(dict.fromkeys([*HMDA_CONTROLS, *controls]))
    for index, name in enumerate(controls):
        yield ColumnRequest("control", name, "--control", f"control_{index}")
    for index, name in enumerate(options.outcomes):
        yield ColumnRequest("outcome", name, "--outcome", f"outcome_{index}")
    for index, name in enumerate(options.model_inputs):
        yield ColumnRequest("model_input", name, "--model-input", f"input_{index}")
    for index, name in enumerate(options.model_scores):
        if index == 0:
            yield ColumnRequest("model_score", name, "--model-score", "score")
        else:
            yield ColumnRequest("challenger_score", name, "--model-score", f"score_{index}")
    if performance := options.repaid or options.defaulted:
        yield ColumnRequest(
            "performance", performance, "--repaid" if options.repaid else "--defaulted", "repaid"
        )
    if options.model_decision:
        yield ColumnRequest("model_decision", options.model_decision, "--model-decision", "model")
    if options.has_market and get_column_key(PRICE_COLUMN) not in map(get_column_key, options.outcomes):
        yield ColumnRequest("price", PRICE_COLUMN, "--outcome", "price")
    for flag, name in options.contract_columns.items():
        yield ColumnRequest("contract", name, flag, f"contract_{flag.removeprefix('--')}")


def _apply_declarations(
    spec: ColumnSpec, columns: ColumnMapping, options: IngestionOptions
) -> tuple[ColumnSpec, str | None]:
    """`spec` with the defaults of its role, then the layout's keys, then the study's. Also gives `zero_requires`."""
    layout, layout_settings, zero_requires = load_layout_fields().get(
        normalize_header(spec.inputs[0] if is_joined_reasons(spec, options) else spec.header),
        LayoutField(None, {}),
    )
    settings: dict[str, Any] = {
        "type": "category" if spec.role in CATEGORY_ROLES else None,
        "scale": columns.get_unit(spec.name),
    }
    settings |= _inherit_declarations(spec.inputs, options) | layout_settings
    if "action_taken" not in columns:
        settings["unit"] = None
    if zero_requires and not columns.has_header(zero_requires):
        settings["blank_is_zero"] = False
    study_settings = options.get_field_settings(spec.name, spec.header)
    if options.is_higher_better(spec.name):
        study_settings["higher_is_better"] = True
    if "type" in study_settings and study_settings["type"] != settings["type"]:
        settings |= {"yes": [], "no": []}
    if study_settings.keys() & {"adverse", "separator"} and spec.purpose == "outcome":
        study_settings.setdefault("type", "category")
    if "yes" in study_settings and is_joined_reasons(spec, options):
        raise InputError(
            f"{spec.name} holds several reasons, so `yes` does not apply. Name one column of reasons."
        )
    if "yes" in study_settings:
        settings |= {"type": "yes_no", "no": []}
    settings |= study_settings
    if not columns.filter_present_roles(*DECISION_ROLES):
        settings["rows"] = "all"
    if "blank_is_zero" in study_settings or not settings.get("blank_is_zero"):
        zero_requires = None
    return replace(spec, layout=layout, study_keys=sorted(study_settings), **settings), zero_requires


def _inherit_declarations(inputs: Sequence[str], options: IngestionOptions) -> dict[str, Any]:
    """A derived column is known when its last input is, and has its inputs' `rows` if those that declare any agree."""
    declarations = [
        load_layout_fields().get(normalize_header(header), LayoutField(None, {})).settings
        | options.get_field_settings(header)
        for header in inputs
    ]
    populations = {settings.get("rows", "all") for settings in declarations} - {"all"}
    timings = [settings.get("known", "before_decision") for settings in declarations]
    return {
        "rows": populations.pop() if len(populations) == 1 else "all",
        "known": max(timings, key=get_args(Timing).index, default="before_decision"),
    }


def _validate_categories(spec: ColumnSpec, roles: set[str], options: IngestionOptions) -> None:
    if roles.intersection([*NAME_ROLES, *PERSONAL_IDENTIFIERS, "application_id"]):
        raise InputError(
            f"--outcome {spec.name} would identify applicants in the report. Choose another column."
        )
    if any(spec.role in PROTECTED_ROLES[attribute] for attribute in options.attributes):
        raise InputError(f"--outcome {spec.name} defines the groups. Choose another column.")
    if spec.higher_is_better:
        raise InputError(
            f"Column {spec.name!r} holds categories, so no value is higher. Name the adverse ones with "
            f"--field {spec.name}:adverse=CATEGORY."
        )


def _validate_purpose(spec: ColumnSpec, columns: ColumnMapping, options: IngestionOptions) -> None:
    roles = columns.list_source_roles(spec.name)
    if spec.purpose == "category":
        _validate_categories(spec, roles, options)
    if spec.purpose in ("model_score", "challenger_score") and spec.type == "category":
        raise InputError(
            f"Column {spec.name!r} holds category codes, which have no mean. Compare one code with "
            f"--field {spec.name}:yes=CODE, or add --field {spec.name}:type=amount if it holds amounts."
        )
    if spec.purpose != "control":
        return
    if roles.intersection(PERSONAL_IDENTIFIERS):
        raise InputError(
            f"--control {spec.name} identifies applicants, and its values would reach the report. "
            "Use credit factors only."
        )
    for attribute in options.attributes:
        if roles.intersection([*DECISION_ROLES, *NAME_ROLES, *PROTECTED_ROLES[attribute]]):
            raise InputError(
                f"--control {spec.name} is the decision, or gives away the group. Use credit factors only."
            )
        if not spec.credit_factor:
            CONTROL_NAMES_ATTRIBUTE.evaluate(column=spec.name, attribute=attribute)
