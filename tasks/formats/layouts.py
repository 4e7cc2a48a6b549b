"""The official HMDA layouts that may come with no header, as declared in data/layouts.toml."""

import re
import tomllib
from dataclasses import dataclass, field

from proxygap import data


@dataclass(frozen=True, kw_only=True)
class Layout:
    title: str
    starts: str  # a regex for a data row's first three fields, joined by commas
    columns: list[str]
    year: int | None = None
    vintage: int | None = None
    transmittal: dict[str, int] = field(default_factory=dict)  # field indices of "year" and "rows"


LAYOUTS = {
    key: Layout(**{**entry, "columns": entry["columns"].split()})
    for key, entry in tomllib.loads((data.FOLDER / "layouts.toml").read_text()).items()
}


def find_layout(row: list[str]) -> Layout | None:
    """Return the layout whose width and first fields match the data `row`, which may have a trailing delimiter."""
    prefix = ",".join(value.strip() for value in row[:3])
    widths = (len(row), len(row) - 1) if row and not row[-1].strip() else (len(row),)
    matches = (
        layout
        for width in widths
        for layout in LAYOUTS.values()
        if len(layout.columns) == width and re.fullmatch(layout.starts, prefix)
    )
    return next(matches, None)


def parse_transmittal(layout: Layout, row: list[str]) -> dict[str, int]:
    """Return the "year" and "rows" that a submission's transmittal `row` declares, or {} for any other row."""
    if not row or row[0].strip() != "1":
        return {}
    values = {key: row[index].strip() for key, index in layout.transmittal.items() if index < len(row)}
    return {key: int(value) for key, value in values.items() if re.fullmatch(r"[0-9]{1,12}", value)}
