"""The file of --market-tracts: a list of census tracts, with or without a header."""

import re
from pathlib import Path

import numpy as np

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.published_layouts import normalize_header
from proxygap.tasks.domain.roles import ALIASES, count_known_headers
from proxygap.tasks.formats import area_codes, parsing
from proxygap.tasks.formats.reader import TableReader

TRACT_ID_PATTERN = r"\d{10,11}"


def read_tract_list(path: Path) -> list[int]:
    """The distinct tracts in `path`, sorted. Raises InputError if it has none, or a value that is not a tract."""
    tracts: set[int] = set()
    for table in TableReader(lambda row: count_known_headers(row, {})).read_tables(path):
        keys = list(map(normalize_header, table.header))
        indices = {}
        for role in ("census_tract", "county_code", "state_code"):
            if key := next((key for key in ALIASES[role] if key in keys), None):
                indices[role] = keys.index(key)
        if len(keys) == 1:
            indices = {"census_tract": 0}
            if re.fullmatch(TRACT_ID_PATTERN, keys[0]):  # the file has no header
                tracts.add(int(keys[0]))
        for chunk in table.read_chunks(list(indices.values())) if "census_tract" in indices else ():
            columns = {
                role: column.combine_chunks()
                for role, column in zip(indices, chunk.rows.columns, strict=True)
            }
            parsed = area_codes.parse_geography(columns, len(chunk.rows))["tract"]
            is_invalid = (parsed == 0) & ~parsing.flag_empty_values(columns["census_tract"])
            if invalid_count := np.count_nonzero(is_invalid) + chunk.malformed_count:
                raise InputError(
                    f"{table.name} has {invalid_count:,} rows that are not a census tract. Write each as eleven digits."
                )
            tracts.update(parsed[parsed > 0].tolist())
    if not tracts:
        raise InputError(
            f"{path.name} lists no tracts. Give --market-tracts a file with a column census_tract."
        )
    return sorted(tracts)
