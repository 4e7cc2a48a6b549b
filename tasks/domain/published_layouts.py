"""The published layouts of data/published_layouts.toml: their field names, code tables and units."""

import re
import tomllib
from collections.abc import Container
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from proxygap import data


@lru_cache(4096)
def normalize_header(header: str) -> str:
    """The header key: `header` in lower case, without spaces or punctuation."""
    return re.sub(r"[\W_]", "", header.casefold())


@dataclass(frozen=True, kw_only=True)
class PublishedLayout:
    """A publisher's field names and codes. Field names are stored as `normalize_header` returns them."""

    name: str  # "hmda_2007" (2007 to 2017), "hmda_2018" or "section_1071"
    title: str
    markers: list[list[str]]
    fields: dict[str, list[str]]  # by role
    synonyms: dict[str, str]  # the usual field name, by the key of another spelling
    units: dict[str, int]
    codes: dict[str, dict[str, list[int]]]  # by subject, then by meaning
    not_applicable_codes: dict[str, int]  # by role


def _load_layouts() -> list[PublishedLayout]:
    entries = tomllib.loads((data.FOLDER / "published_layouts.toml").read_text())

    def get_table(entry: dict[str, Any], key: str) -> dict[str, Any]:
        return {**entries.get(entry.get("extends", ""), {}).get(key, {}), **entry.get(key, {})}

    return [
        PublishedLayout(
            name=name,
            title=entry["title"],
            markers=[list(map(normalize_header, marker)) for marker in entry["markers"]],
            fields={
                role: list(map(normalize_header, names)) for role, names in get_table(entry, "fields").items()
            },
            synonyms={
                normalize_header(synonym): field
                for field, synonyms in get_table(entry, "synonyms").items()
                for synonym in synonyms
            },
            units={normalize_header(field): unit for field, unit in get_table(entry, "units").items()},
            codes=get_table(entry, "codes"),
            not_applicable_codes=get_table(entry, "not_applicable"),
        )
        for name, entry in entries.items()
    ]


PUBLISHED_LAYOUTS = _load_layouts()
SECTION_1071, HMDA_BEFORE_2018, HMDA = PUBLISHED_LAYOUTS


def find_published_layout(header_keys: Container[str]) -> PublishedLayout | None:
    """The first layout that has a marker whose fields are all in `header_keys`."""
    for layout in PUBLISHED_LAYOUTS:
        if any(all(key in header_keys for key in marker) for marker in layout.markers):
            return layout
    return None


@cache
def load_published_categories() -> dict[tuple[str, str], dict[str, Any]]:
    """The entries of data/categories.toml, by layout and header key."""
    layouts = tomllib.loads((data.FOLDER / "categories.toml").read_text())
    return {
        (layout, normalize_header(header)): entry
        for layout, entries in layouts.items()
        for entry in entries
        for header in entry["headers"]
    }
