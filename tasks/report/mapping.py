"""The column mapping and the address matches of a run, as lines for the terminal."""

import textwrap
from collections.abc import Sequence

from proxygap.tasks.report.address_matches import count_address_matches
from proxygap.tasks.report.manifest import SourceRecord

LINE_WIDTH = 110


def describe_mapping(sources: Sequence[SourceRecord]) -> list[str]:
    """Sources with the same mapping share their lines. A format-1 report has no mapping, and so no lines."""
    source_names: dict[tuple[str, ...], list[str]] = {}
    for source in sources:
        if source.mapping:
            source_names.setdefault(_describe_source(source), []).append(source.name)
    lines = []
    for entries, names in source_names.items():
        heading = f"Mapping of {names[0]}" + (f" and {len(names) - 1:,} more" if names[1:] else "")
        for text in (f"{heading}: {entries[0]}", *(f"  {entry}" for entry in entries[1:])):
            lines += textwrap.wrap(text, LINE_WIDTH, subsequent_indent="    ", break_on_hyphens=False)
    if matches := count_address_matches(sources):
        lines.append("Address matches:")
        lines += [f"{count:>12,}  {share:>6.1%}  {description}" for description, count, share in matches]
    return lines


def _describe_source(source: SourceRecord) -> tuple[str, ...]:
    """An entry for the columns, and one for each column's codes. A published layout's own are not listed."""
    origins = {column.origin for column in source.mapping.values()}
    clauses = [f"the {source.published_layout} layout"] if "layout" in origins else []
    for origin in ("header", "setting"):
        columns = [
            role if role == column.header else f"{role} = {column.header!r}"
            for role, column in source.mapping.items()
            if column.origin == origin
        ]
        if columns:
            clauses.append(f"from the {origin}s, {', '.join(columns)}")
    entries = ["; ".join(clauses)]
    for role, column in source.mapping.items():
        published_origins = ("layout", "word") if column.origin == "layout" else ("layout",)
        codes = [
            f"{code!r} = {entry.meaning}"
            for code, entry in column.codes.items()
            if entry.origin not in published_origins and code.replace(" ", "_") != entry.meaning
        ]
        if codes:
            entries.append(f"Values of {role}: {', '.join(codes)}")
    return tuple(entries)
