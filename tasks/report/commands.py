"""The commands that a report suggests. Each repeats the settings by which the report's inputs were read."""

import re
import shlex
from collections.abc import Iterator, Sequence

from proxygap.tasks.domain.roles import HMDA_CONTROLS, get_column_key
from proxygap.tasks.report.amounts import Row
from proxygap.tasks.report.manifest import Manifest, RecordedSettings
from proxygap.tasks.report.schema import get_segment_column_name

MAX_NAMED_FILES = 12  # a year of monthly extracts
SINGLE_VALUE_SETTINGS = (
    "year",
    "vintage",
    "tract_format",
    "sheet",
    "census",
    "boundaries",
    "attribute",
    "co_applicants",
    "name_list",
    "weight",
)

Flags = Iterator[tuple[str, object]]


def format_review_command(manifest: Manifest, price: str | None = None, segment: Row | None = None) -> str:
    """`proxygap review` with the report's controls, for a `price` column and in the segment of a row if given."""
    settings = manifest.settings
    flags: list[tuple[str, object]] = [("control", name) for name in settings.controls]
    flags += [("outcome", price)] if price else []
    if segment:
        # A second --where on a column would add to its values, so the segment's filter replaces the study's.
        keys = set(map(get_column_key, settings.by))
        where = {name: values for name, values in settings.where.items() if get_column_key(name) not in keys}
        where |= {name: [segment[get_segment_column_name(name)]] for name in settings.by}
        manifest = manifest.replace_fields(settings=settings.to_dict() | {"where": where})
    file_name = _build_output_name(manifest, "segment" if segment else None, price, "review") + ".xlsx"
    return _format_command("review", manifest, [*flags, ("out", file_name)])


def format_adjusted_command(manifest: Manifest) -> str:
    """`proxygap run` with the usual credit factors that every input has as controls. Empty if there are none."""
    controls = [
        role for role in HMDA_CONTROLS if all(role in source.control_roles for source in manifest.sources)
    ]
    outcome_roles = {spec.role for spec in manifest.column_specs if spec.name in manifest.settings.outcomes}
    if outcome_roles.intersection(controls) or not manifest.is_hmda:
        controls = [role for role in controls if role not in outcome_roles]
    elif controls:
        controls = ["hmda"]
    if not controls:
        return ""
    flags: list[tuple[str, object]] = [("outcome", name) for name in manifest.settings.outcomes]
    flags += [("by", name) for name in manifest.settings.by]
    flags += [("control", name) for name in controls]
    return _format_command(
        "run", manifest, [*flags, ("out", _build_output_name(manifest, "adjusted-report"))]
    )


def _build_output_name(manifest: Manifest, *words: str | None) -> str:
    """A file name from `words` and any attribute but race, so that two suggested commands do not share one."""
    attribute = None if manifest.attribute == "race" else manifest.attribute
    return re.sub(r"[\W_]+", "-", " ".join(filter(None, [attribute, *words]))).strip("-").lower()


def _format_command(name: str, manifest: Manifest, flags: Sequence[tuple[str, object]]) -> str:
    """Empty if an input is a DataFrame, or if there are more than MAX_NAMED_FILES."""
    if len(manifest.inputs) > MAX_NAMED_FILES or any(entry.bytes is None for entry in manifest.inputs):
        return ""
    file_names = [entry.name for entry in manifest.inputs]
    columns = [str(value) for flag, value in flags if flag in ("control", "outcome")]
    words = ["proxygap", name, *(f"./{file}" if file.startswith("-") else file for file in file_names)]
    words += ["--cfpb"] if manifest.settings.cfpb else []
    for flag, value in (*_list_input_flags(manifest), *_list_column_flags(manifest, columns), *flags):
        words += [f"--{flag}", str(value)]
    return shlex.join(words)


def _list_input_flags(manifest: Manifest) -> Flags:
    settings = manifest.settings
    for name in SINGLE_VALUE_SETTINGS:
        if getattr(settings, name) != RecordedSettings.model_fields[name].default:
            yield name.replace("_", "-"), getattr(settings, name)
    if settings.reference_group != settings.groups[0]:
        yield "reference", settings.reference_group
    if manifest.lender and not settings.market:
        yield "lender", manifest.lender.lei
    yield from (("addresses", name) for name in settings.addresses)
    yield from (("column", f"{role}={header}") for role, header in settings.columns.items())
    for role, meanings in settings.values.items():
        yield from (("value", f"{role}:{value}={meaning}") for value, meaning in meanings.items())
    yield from (("derive", f"{name}={expression}") for name, expression in settings.derive.items())
    for name, values in settings.where.items():
        yield from (("where", f"{name}={text}") for text in _join_where_values(values))
    yield from (("where", condition) for condition in settings.conditions)


def _join_where_values(values: Sequence[str]) -> list[str]:
    """The fewest arguments of --where that give `values`. One that has commas stands for itself and its parts."""
    texts = [value for value in values if "," in value]
    parts = {part for text in texts for part in text.split(",")}
    other_values = [value for value in values if "," not in value and value not in parts]
    return [*texts, ",".join(other_values)] if other_values else texts


def _list_column_flags(manifest: Manifest, columns: Sequence[str]) -> Flags:
    """The declarations of the controls and of `columns`. A command refuses those of a column that it does not read."""
    settings = manifest.settings
    specs = [spec for spec in manifest.column_specs if spec.purpose == "control" or spec.name in columns]
    keys = {get_column_key(name) for spec in specs for name in (spec.name, spec.header)}
    for name, declarations in settings.fields.items():
        for key, value in (
            declarations.model_dump(exclude_none=True).items() if get_column_key(name) in keys else ()
        ):
            yield "field", f"{name}:{key}={','.join(value) if isinstance(value, list) else value}"
    yield from (
        ("bands", f"{name}={','.join(f'{edge:.15g}' for edge in edges)}")
        for name, edges in settings.bands.items()
    )
    yield from (
        ("higher-is-better", name) for name in settings.higher_is_better if get_column_key(name) in keys
    )
