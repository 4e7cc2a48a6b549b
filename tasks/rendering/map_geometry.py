"""The geometry of an area's maps: its projection, its frames, county lines and dots. Lengths are in meters."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import NDArray

from proxygap.tasks.common.arrays import Floats

MARGIN = 1.06  # a frame's size over its content's
MIN_ASPECT, MAX_ASPECT = 0.55, 1.0  # a frame's height over its width
MIN_DETAIL_TRACTS, MAX_DETAIL_TRACTS = 10, 90  # a detail frame's width, in widths of the median tract
MAX_DETAIL_METERS = 120_000  # rural tracts are wide, and a town needs a larger scale than they do
MAX_DETAIL_SHARE = 0.6  # of the whole frame's width; a larger detail would add nothing
MAX_SAMPLING_ROUNDS = 30


@dataclass(frozen=True, kw_only=True)
class Frame:
    """The rectangle that a map shows."""

    x: float  # of the center
    y: float
    width: float
    height: float

    @property
    def bounds(self) -> tuple[float, float, float, float]:
        """West, south, east and north."""
        half_width, half_height = self.width / 2, self.height / 2
        return self.x - half_width, self.y - half_height, self.x + half_width, self.y + half_height


@dataclass(frozen=True, kw_only=True)
class Outlines:
    """The lines that all maps of an area share."""

    rings: NDArray[np.object_]  # the exterior and interior rings of every tract
    tract_indices: NDArray[np.intp]  # of each ring
    county_lines: NDArray[np.object_]


def extract_outlines(shapes: NDArray[np.object_], counties: NDArray[np.int64]) -> Outlines:
    """The rings of `shapes`, and the county lines: the edges that no two shapes of one county share."""
    polygons, polygon_tracts = shapely.get_parts(shapes, return_index=True)
    rings, polygon_indices = shapely.get_rings(polygons, return_index=True)
    tract_indices = polygon_tracts[polygon_indices]
    vertices, ring_indices = shapely.get_coordinates(rings, return_index=True)
    is_edge = np.diff(ring_indices) == 0
    edges = np.stack([vertices[:-1], vertices[1:]], axis=1)[is_edge]
    edge_counties = counties[tract_indices[ring_indices[1:][is_edge]]]
    # An edge's midpoint is the same in either direction.
    keys = edges.sum(axis=1) @ [1, 1j] + 1e9 * (edge_counties % 1000)
    _, indices, counts = np.unique(keys, return_index=True, return_counts=True)
    unshared = np.sort(indices[counts == 1])
    # Consecutive edges form one line, so that it can be simplified.
    edges = edges[unshared]
    is_start = np.r_[True, (edges[1:, 0] != edges[:-1, 1]).any(axis=1)][: len(edges)]
    line_indices = np.repeat(np.cumsum(is_start) - 1, 2)
    county_lines = shapely.linestrings(edges.reshape(-1, 2), indices=line_indices)
    return Outlines(rings=rings, tract_indices=tract_indices, county_lines=county_lines)


def project_locally(geometry: gpd.GeoSeries) -> gpd.GeoSeries:
    """`geometry` in a Lambert azimuthal equal-area projection centered on it, which keeps north up."""
    # The median, since the Aleutians lie on both sides of the antimeridian.
    longitude, latitude = np.nanquantile(geometry.bounds[["minx", "miny"]], 0.5, axis=0, method="lower")
    return geometry.to_crs(f"+proj=laea +lon_0={longitude:.1f} +lat_0={latitude:.1f} +datum=WGS84")


def compute_centers(geometry: gpd.GeoSeries) -> Floats:
    """The center of each shape's bounding box, of shape (shape_count, 2)."""
    bounds = geometry.bounds.to_numpy()
    return (bounds[:, :2] + bounds[:, 2:]) / 2


def fit_frame(geometry: gpd.GeoSeries) -> Frame:
    """The frame that holds all of `geometry`."""
    west, south, east, north = geometry.total_bounds
    width = MARGIN * max(east - west, (north - south) / MAX_ASPECT)
    height = max(MARGIN * (north - south), MIN_ASPECT * width)
    return Frame(x=(west + east) / 2, y=(south + north) / 2, width=width, height=height)


def find_detail_frame(geometry: gpd.GeoSeries, weights: Floats) -> Frame | None:
    """A square around the largest concentration of `weights`, or None if none is positive."""
    geometry, weights = geometry[weights > 0], weights[weights > 0]
    if not len(weights):
        return None
    centers = compute_centers(geometry)
    tract_width = np.sqrt(np.quantile(geometry.area, 0.5, weights=weights, method="inverted_cdf"))
    low, high = np.quantile(centers, [0.25, 0.75], axis=0, weights=weights, method="inverted_cdf")
    width = np.clip(3 * (high - low).max(), MIN_DETAIL_TRACTS * tract_width, MAX_DETAIL_TRACTS * tract_width)
    width = min(width, MAX_DETAIL_METERS)
    candidates = centers[:: len(centers) // 200 + 1]
    is_inside = np.abs(candidates[:, None] - centers).max(axis=2) <= width / 2
    is_covered = is_inside[np.argmax(is_inside @ weights)]
    x, y = np.average(centers[is_covered], axis=0, weights=weights[is_covered])
    return Frame(x=x, y=y, width=width, height=width)


def list_frames(geometry: gpd.GeoSeries, weights: Floats) -> list[Frame]:
    """The frame of the whole area, then that of its detail if the area is too large to show neighborhoods."""
    overview, detail = fit_frame(geometry), find_detail_frame(geometry, weights)
    return [overview, detail] if detail and detail.width < MAX_DETAIL_SHARE * overview.width else [overview]


def allocate_dots(counts: Floats, dot_count: int) -> NDArray[np.int64]:
    """Divide `dot_count` in proportion to `counts`. Rounding the running total keeps small tracts represented."""
    if not counts.sum():
        return np.zeros(len(counts), np.int64)
    return np.diff(np.rint(np.cumsum(counts) * dot_count / counts.sum()), prepend=0).astype(np.int64)


def sample_dots(geometry: gpd.GeoSeries, dot_counts: NDArray[np.int64]) -> Floats:
    """Seeded random points, `dot_counts` in each shape, of shape (dot_count, 2).

    All shapes are sampled at once, which `GeoSeries.sample_points` does one by one.
    """
    shapes = np.repeat(geometry.to_numpy(), dot_counts)
    bounds, random = shapely.bounds(shapes), np.random.default_rng(0)
    dots, pending = np.empty((len(shapes), 2)), np.arange(len(shapes))
    for _ in range(MAX_SAMPLING_ROUNDS):
        dots[pending] = random.uniform(bounds[pending, :2], bounds[pending, 2:])
        pending = pending[~shapely.contains_xy(shapes[pending], dots[pending])]
    dots[pending] = shapely.get_coordinates(shapely.point_on_surface(shapes[pending]))
    return dots
