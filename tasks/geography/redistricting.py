"""Adults by race for one state's tracts and block groups, from the P.L. 94-171 bulk files."""

import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import pandas as pd
import pyarrow as pa

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.states import State
from proxygap.tasks.geography.census_lines import LONG_TABLE_LINES, aggregate_long_table
from proxygap.tasks.geography.census_tables import COUNT_COLUMNS

GEO_FIELDS = ("summary_level", "component", "record", "state", "county", "tract", "block_group")
GEO_INDICES_2020 = (2, 4, 7, 12, 14, 32, 33)  # from 0, in a pipe-separated row
GEO_SPANS = {
    2010: [(8, 11), (11, 13), (18, 25), (27, 29), (29, 32), (54, 60), (60, 61)],
    2000: [(8, 11), (11, 13), (18, 25), (29, 31), (31, 34), (55, 61), (61, 62)],
}
RECORD_INDEX, LINE_OFFSET = 4, 75  # in the second segment, line n of P4 is field 75 + n
TRACT, BLOCK_GROUP, BLOCK = "140", "150", "750"


def read_redistricting(archives: Sequence[Path], vintage: int, state: State) -> pa.Table:
    """Return one row per tract and block group of `state`, with `geoid`, `level` and adult COUNT_COLUMNS."""
    try:
        areas = _read_geographic_header(archives, vintage).merge(
            _read_adult_counts(archives), on="record", how="left", validate="1:1"
        )
    except (ValueError, LookupError):
        raise _make_layout_error(state, vintage) from None
    counts = pd.DataFrame(aggregate_long_table(lambda line: areas[f"line_{line}"]))[list(COUNT_COLUMNS)]
    is_consistent = (counts.sum(axis=1, skipna=False) == areas["line_1"]) & (
        areas["state"] == f"{state.fips:02}"
    )
    if not is_consistent.all() or not (areas["summary_level"] == TRACT).any():
        raise _make_layout_error(state, vintage)

    tract = areas["state"] + areas["county"] + areas["tract"].str.ljust(6, "0")
    # Not every year's files list block groups, but each lists blocks.
    block_group_source = BLOCK_GROUP if (areas["summary_level"] == BLOCK_GROUP).any() else BLOCK
    levels = [("tract", TRACT, tract), ("block_group", block_group_source, tract + areas["block_group"])]
    sums = [
        counts[areas["summary_level"] == code]
        .groupby(geoid.rename("geoid"))
        .sum()
        .astype("int64")
        .assign(level=level)
        for level, code, geoid in levels
    ]
    return pa.Table.from_pandas(pd.concat(sums).reset_index(), preserve_index=False).replace_schema_metadata()


def _make_layout_error(state: State, vintage: int) -> InputError:
    return InputError(
        f"The {vintage} files for {state.name} are not laid out as the Census Bureau documents, or their counts "
        "do not add up. Nothing was cached. Export table P4 from data.census.gov and give it with --census."
    )


@contextmanager
def _open_member(archives: Sequence[Path], name_fragment: str) -> Iterator[IO[bytes]]:
    for path in archives:
        with zipfile.ZipFile(path) as archive:
            for name in archive.namelist():
                if name_fragment in Path(name).name.lower() and name.lower().endswith((".pl", ".upl")):
                    with archive.open(name) as stream:
                        yield stream
                    return
    raise LookupError(name_fragment)


def _read_geographic_header(archives: Sequence[Path], vintage: int) -> pd.DataFrame:
    with _open_member(archives, "geo") as stream:
        if vintage in GEO_SPANS:
            rows = pd.read_fwf(
                stream, colspecs=GEO_SPANS[vintage], header=None, dtype=str, encoding="latin-1"
            )
        else:
            field_indices = list(GEO_INDICES_2020)
            rows = pd.read_csv(
                stream, sep="|", header=None, usecols=field_indices, dtype=str, encoding="latin-1", quoting=3
            )
    rows = rows.set_axis(list(GEO_FIELDS), axis=1)
    is_selected = rows["summary_level"].isin([TRACT, BLOCK_GROUP, BLOCK]) & (rows["component"] == "00")
    return rows[is_selected].astype({"record": "int64"})


def _read_adult_counts(archives: Sequence[Path]) -> pd.DataFrame:
    with _open_member(archives, "00002") as stream:
        delimiter = "|" if b"|" in stream.readline() else ","
        stream.seek(0)
        field_indices = [RECORD_INDEX, *(LINE_OFFSET + line for line in LONG_TABLE_LINES)]
        rows = pd.read_csv(stream, sep=delimiter, header=None, usecols=field_indices, dtype="int64")
    return rows.set_axis(["record", *(f"line_{line}" for line in LONG_TABLE_LINES)], axis=1)
