"""Reverse geocoding: assign census tracts to coordinates by a spatial join with boundary files."""

from collections.abc import Sequence
from pathlib import Path
from threading import Lock
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.common.paths import require_file
from proxygap.tasks.domain.counties import TRACTS_PER_COUNTY
from proxygap.tasks.domain.options import GeographyOptions
from proxygap.tasks.domain.published_layouts import normalize_header
from proxygap.tasks.geography.census_tables import VINTAGES, list_fetched_boundaries
from proxygap.tasks.geography.vintages import get_vintage
from proxygap.tasks.validation.geography import COORDINATES_OUTSIDE

WGS84 = "EPSG:4326"
ID_COLUMNS = (
    "geoid",
    "geoid20",
    "geoid10",
    "bkgpidfp00",
    "ctidfp00",
    "affgeoid",
    "censustract",
    "tractgeoid",
)


def read_boundaries(paths: Sequence[Path]) -> gpd.GeoDataFrame:
    """Read polygons in WGS 84, with the columns `tract`, `block_group` (0 in a file of tracts) and `geometry`."""
    return pd.concat([_read_boundary_file(path) for path in paths], ignore_index=True)


def _read_boundary_file(path: Path) -> gpd.GeoDataFrame:
    require_file(path)  # which also keeps a URL from being opened
    try:
        is_parquet = path.suffix.lower() in (".parquet", ".geoparquet")
        if not is_parquet and len(layers := gpd.list_layers(path.absolute()).dropna()["name"]) > 1:
            raise InputError(
                f"{path.name} has several layers ({format_values(layers)}). Save the tracts as one."
            )
        shapes = gpd.read_parquet(path) if is_parquet else gpd.read_file(path.absolute())
        shapes = shapes[shapes.geometry.notna()]
    except (OSError, ValueError, RuntimeError, AttributeError):
        raise InputError(
            f"{path.name} cannot be read as boundaries. Give a zipped shapefile, GeoJSON, GeoPackage or GeoParquet."
        ) from None
    if shapes.crs is None:
        if np.abs(shapes.total_bounds).max() > 180:
            raise InputError(f"{path.name} does not state its coordinate system. Add its .prj file.")
        shapes = shapes.set_crs(WGS84)
    id_text = _find_geoids(path, shapes)
    ids = id_text.astype("int64").to_numpy()
    if id_text.str.len().max() == 12:
        areas = {"tract": ids // 10, "block_group": ids}
    else:
        areas = {"tract": ids, "block_group": np.zeros_like(ids)}
    return gpd.GeoDataFrame(areas, geometry=shapes.geometry.to_crs(WGS84).array)


def _find_geoids(path: Path, shapes: gpd.GeoDataFrame) -> "pd.Series[str]":
    """Return the first candidate column in which every value is a tract or block group id."""
    columns = {
        normalize_header(str(name)): shapes[name] for name in shapes.columns if name != shapes.geometry.name
    }
    candidates = [
        columns[key].astype(str).str.replace(r"^\d+US|\.0$", "", regex=True)
        for key in ID_COLUMNS
        if key in columns
    ]
    if {"state", "county", "tract"} <= columns.keys():  # the cartographic files of 2000 and 2010
        state, county, tract = (columns[key].astype(str) for key in ("state", "county", "tract"))
        block_group = next((columns[key].astype(str) for key in ("blkgrp", "blkgroup") if key in columns), "")
        candidates.append(state + county + tract.str.ljust(6, "0") + block_group)
    for ids in candidates:
        if len(ids) and ids.str.fullmatch(r"[0-9]{10,12}").all():
            return ids
    raise InputError(
        f"{path.name} has no GEOID column of tract or block group ids. It has {format_values(shapes.columns)}."
    )


class ReverseGeocoder:
    """Assigns tracts to the rows that have coordinates and no tract. Thread-safe."""

    def __init__(self, options: GeographyOptions) -> None:
        self._options = options
        self._shapes: dict[int, gpd.GeoDataFrame] = {}
        self._lock = Lock()
        self.files: set[Path] = set()
        self._counts: list[tuple[int, int]] = []  # per chunk: rows, and rows outside every shape

    def assign_tracts(
        self, columns: dict[str, Any], *, longitude: NDArray[Any], latitude: NDArray[Any]
    ) -> None:
        """Fill the arrays "tract", "block_group" and "county" of `columns` in place, where "tract" is 0.

        `columns["year"]` selects the vintage. Every array has one element per row, and coordinates are in degrees.
        """
        needs_tract = (columns["tract"] == 0) & np.isfinite(longitude) & np.isfinite(latitude)
        for year in np.unique(columns["year"][needs_tract]):
            rows = np.flatnonzero(needs_tract & (columns["year"] == year))
            shapes = self._load_shapes(int(year))
            x, y = longitude[rows], latitude[rows]
            points = gpd.points_from_xy(x, y)
            # GEOS builds a prepared shape's index on first use, and two threads would corrupt it.
            with self._lock:
                point_indices, shape_indices = shapes.sindex.query(points)
                # Testing bare coordinates against prepared shapes is several times faster than `predicate=`.
                is_inside = shapely.intersects_xy(
                    shapes.geometry.to_numpy()[shape_indices], x[point_indices], y[point_indices]
                )
            for level in ("tract", "block_group"):
                # A point on a border goes to the higher id, whatever the order of the shapes.
                np.maximum.at(
                    columns[level],
                    rows[point_indices[is_inside]],
                    shapes[level].to_numpy()[shape_indices[is_inside]],
                )
            matched_rows = rows[columns["tract"][rows] > 0]
            columns["county"][matched_rows] = columns["tract"][matched_rows] // TRACTS_PER_COUNTY
        is_outside = (
            needs_tract & (columns["tract"] == 0) & (latitude != 0)
        )  # geocoders write 0 when they fail
        self._counts.append((len(needs_tract), int(is_outside.sum())))

    def validate_coverage(self, name: str) -> None:
        """Raise InputError if too many rows of the source `name` were outside every boundary."""
        row_count, outside_count = np.sum(self._counts, axis=0)
        files = sorted(path.name for path in self.files)
        COORDINATES_OUTSIDE.evaluate(name=name, files=files, outside_count=outside_count, row_count=row_count)

    def _load_shapes(self, year: int) -> gpd.GeoDataFrame:
        options = self._options
        year = year or options.year or 0
        if options.boundaries:
            vintage = 0  # a supplied file serves every year
        elif options.vintage:
            vintage = options.vintage
        else:
            vintage = get_vintage(year) if year else max(VINTAGES)
        with self._lock:
            if vintage not in self._shapes:
                files = [options.boundaries] if options.boundaries else list_fetched_boundaries(vintage)
                if not files:
                    raise InputError(
                        "Coordinates need tract boundaries. Give them with --boundaries FILE, or get them with: "
                        f"proxygap fetch boundaries --vintage {vintage} --state STATE"
                    )
                self.files.update(files)
                shapes = self._shapes[vintage] = read_boundaries(files)
                shapely.prepare(shapes.geometry.to_numpy())
            return self._shapes[vintage]
