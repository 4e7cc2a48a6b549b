"""The best tract boundaries that are available offline: a supplied file, fetched files, or the bundled ones."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
import shapely
from numpy.typing import NDArray

from proxygap import data
from proxygap.tasks.common.cache import list_cached_files
from proxygap.tasks.domain.counties import TRACTS_PER_COUNTY
from proxygap.tasks.domain.states import STATES
from proxygap.tasks.geography.boundaries import WGS84, read_boundaries
from proxygap.tasks.geography.tract_attributes import TRACTS_PER_STATE, convert_tract_ids

BUNDLED_BOUNDARIES = data.FOLDER / "tract_boundaries_2020.parquet"
BUNDLED_VINTAGE = 2020
UNITS_PER_DEGREE = 4096  # of the bundled file's integer coordinates


@dataclass(frozen=True, kw_only=True)
class TractShapes:
    geometry: gpd.GeoSeries  # in WGS 84, indexed by tract id; a tract with no boundary is absent
    other_geometry: gpd.GeoSeries  # the source's other tracts in the same counties
    is_bundled: bool  # and so simplified, and of BUNDLED_VINTAGE whatever the tracts' vintage
    vintage: int  # of the tracts

    @property
    def is_other_vintage(self) -> bool:
        """Whether the shapes are of another census than the tracts."""
        return self.is_bundled and self.vintage != BUNDLED_VINTAGE


class ShapeLoader:
    """Finds tracts' shapes, reading each supplied or fetched file once."""

    def __init__(self, supplied_file: Path | None) -> None:
        self._supplied_file = supplied_file
        self._shapes_by_file: dict[Path, gpd.GeoSeries] = {}
        self.used_files: set[Path] = set()  # the supplied and fetched files that gave a shape

    def load_shapes(self, tracts: Collection[int], vintage: int) -> TractShapes:
        """The shapes of `tracts`, from the first source that has any of them.

        Fetched files count only if they are of `vintage`, and there is one for each state of `tracts`.
        """
        tract_index = pd.Index(sorted(tracts), dtype="int64")
        for files in (
            [self._supplied_file] if self._supplied_file else [],
            _list_fetched_files(tracts, vintage),
        ):
            if not files:
                continue
            shapes = _select_shapes(
                pd.concat(map(self._read_file, files)), tract_index, vintage, is_bundled=False
            )
            if len(shapes.geometry):
                self.used_files.update(files)
                return shapes
        return _select_shapes(_read_bundled(tract_index), tract_index, vintage, is_bundled=True)

    def _read_file(self, path: Path) -> gpd.GeoSeries:
        if path not in self._shapes_by_file:
            self._shapes_by_file[path] = read_boundaries([path]).set_index("tract").geometry
        return self._shapes_by_file[path]


def _list_fetched_files(tracts: Collection[int], vintage: int) -> list[Path]:
    states = sorted({tract // TRACTS_PER_STATE for tract in tracts} & STATES.keys())
    files = [list_cached_files("boundaries", str(vintage), f"{STATES[state].postal}.zip") for state in states]
    return [path for state_files in files for path in state_files] if all(files) else []


def _flag_same_counties(ids: pd.Index, tracts: pd.Index) -> NDArray[np.bool_]:
    """Which of `ids` are in a county of `tracts`, under either form of Connecticut's ids."""
    converted = convert_tract_ids(tracts.to_numpy(), np.unique(ids))
    return np.isin(ids // TRACTS_PER_COUNTY, converted // TRACTS_PER_COUNTY)


def _select_shapes(
    geometry: gpd.GeoSeries, tracts: pd.Index, vintage: int, *, is_bundled: bool
) -> TractShapes:
    """One shape for each of `tracts` that `geometry` has. A tract's block groups are merged."""
    geometry = geometry[_flag_same_counties(geometry.index, tracts) & ~geometry.is_empty]
    if geometry.index.has_duplicates:
        geometry = gpd.GeoDataFrame(geometry=geometry.make_valid()).dissolve(level=0).geometry
    shape_ids = convert_tract_ids(tracts.to_numpy(), np.unique(geometry.index))
    has_shape = np.isin(shape_ids, geometry.index)
    # Under other county codes, the remaining shapes would reach beyond the counties of `tracts`.
    is_other = ~geometry.index.isin(shape_ids) & (geometry.index // TRACTS_PER_COUNTY).isin(
        tracts // TRACTS_PER_COUNTY
    )
    return TractShapes(
        geometry=geometry.loc[shape_ids[has_shape]].set_axis(tracts[has_shape]),
        other_geometry=geometry[is_other],
        is_bundled=is_bundled,
        vintage=vintage,
    )


def _read_bundled(tracts: pd.Index) -> gpd.GeoSeries:
    """The bundled shapes in the counties of `tracts`. Only their states' row groups are read."""
    bundle = pq.ParquetFile(BUNDLED_BOUNDARIES)
    states = np.unique(tracts // TRACTS_PER_STATE)
    statistics = [
        bundle.metadata.row_group(index).column(0).statistics for index in range(bundle.num_row_groups)
    ]
    table = bundle.read_row_groups(
        [
            index
            for index, ids in enumerate(statistics)
            if ((states >= ids.min // TRACTS_PER_STATE) & (states <= ids.max // TRACTS_PER_STATE)).any()
        ]
    )
    table = table.filter(_flag_same_counties(pd.Index(table["geoid"].to_numpy()), tracts))
    if not len(table):
        return gpd.GeoSeries([], index=tracts[:0], crs=WGS84)
    # Each coordinate column nests polygons, rings and vertices.
    longitude, latitude = table["longitude"], table["latitude"]
    offsets: list[NDArray[np.int64]] = []
    for _ in range(3):
        offsets.insert(0, np.r_[0, np.cumsum(pc.list_value_length(longitude).to_numpy())])
        longitude, latitude = pc.list_flatten(longitude), pc.list_flatten(latitude)
    coordinates = np.column_stack([longitude.to_numpy(), latitude.to_numpy()]) / UNITS_PER_DEGREE
    shapes = shapely.from_ragged_array(shapely.GeometryType.MULTIPOLYGON, coordinates, tuple(offsets))
    return gpd.GeoSeries(shapes, index=table["geoid"].to_numpy(), crs=WGS84)
