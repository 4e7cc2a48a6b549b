"""Draw one map as SVG. Outlines are simplified to the map's resolution, which bounds its size."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from markupsafe import Markup
from numpy.typing import NDArray

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.rendering.charts import render_chart
from proxygap.tasks.rendering.map_geometry import Outlines
from proxygap.tasks.rendering.svg import (
    DASHES,
    GREY,
    LEGEND_KEY_WIDTH,
    TEXT_COLOR,
    WIDTH,
    draw_legend,
    draw_line,
    draw_marker,
    draw_text,
    estimate_text_width,
    make_document,
    make_element,
)
from proxygap.tasks.report.sections import Chart

METERS_PER_MILE = 1609.344
GRID_UNITS_PER_POINT = 4  # paths have integer coordinates on this grid, which is 288 dpi
SIMPLIFICATION_TOLERANCE = 0.15  # points
LINE_COLOR, BORDER_COLOR, DOT_COLOR = "#4a5561", "#9aa4af", "#08306b"
BRANCH_STYLE: dict[str, Any] = {"fill": "#fff200", "stroke": "black", "stroke_width": 0.36}
DETAIL_STYLE: dict[str, Any] = {"fill": "none", "stroke": TEXT_COLOR, "stroke_dasharray": DASHES}
COUNTY_LABEL_STYLE: dict[str, Any] = {
    "font_size": 6.5,
    "font_style": "italic",
    "stroke": "white",  # an outline, which keeps the label legible on any fill
    "stroke_width": 2.4,
    "stroke_opacity": 0.85,
    "paint_order": "stroke",
}
SCALE_FONT_SIZE = 8
GRID_TRANSFORM = f"scale({1 / GRID_UNITS_PER_POINT})"
TRACT_STYLE: dict[str, Any] = {
    "transform": GRID_TRANSFORM,
    "fill_rule": "evenodd",
    "stroke": "black",
    "stroke_opacity": 0.22,
    "stroke_width": 0.2 * GRID_UNITS_PER_POINT,
}
COUNTY_LINE_STYLE: dict[str, Any] = {
    "transform": GRID_TRANSFORM,
    "fill": "none",
    "stroke": LINE_COLOR,
    "stroke_width": 0.5 * GRID_UNITS_PER_POINT,
}
KEY_HEIGHT = 6
KEY_RECTANGLE = {
    "x": -LEGEND_KEY_WIDTH / 2,
    "y": -KEY_HEIGHT / 2,
    "width": LEGEND_KEY_WIDTH,
    "height": KEY_HEIGHT,
}
HATCH_SPACING, HATCH_WIDTH = 4.5, 0.35
HATCH_DIRECTIONS = {"diagonal": (-1,), "crossed": (-1, 1)}  # each line's change in x per unit of y
MIN_LABEL_SPACING = (0.2, 0.05)  # across and up, as shares of the frame's width

Bounds = tuple[float, float, float, float]  # west, south, east and north


@dataclass(frozen=True, kw_only=True)
class MapLayer:
    """The tracts of one legend entry."""

    label: str
    mask: NDArray[np.bool_]
    color: str = "none"
    hatch: str | None = None  # a key of HATCH_DIRECTIONS


@dataclass(frozen=True, kw_only=True)
class TractMap(Chart):
    """Tracts filled by class, under dots and branches. Coordinates are in meters."""

    shapes: NDArray[np.object_]  # a polygon for each tract
    outlines: Outlines  # of `shapes`
    counties: NDArray[np.int64]  # each tract's county
    county_names: Mapping[int, str]
    layers: Sequence[MapLayer]
    bounds: Bounds
    detail_bounds: Bounds | None = None  # of another map, outlined on this one
    dots: Floats | None = None  # `axis_label` says what one stands for
    branches: Floats | None = None

    @property
    def points_per_meter(self) -> float:
        return WIDTH / (self.bounds[2] - self.bounds[0])

    @property
    def height(self) -> float:
        """In points, without the legend."""
        return (self.bounds[3] - self.bounds[1]) * self.points_per_meter

    def scale_coordinates(self, coordinates: Floats) -> Floats:
        """The SVG coordinates of `coordinates`, both of shape (count, 2)."""
        west, _, _, north = self.bounds
        return (coordinates - (west, north)) * (self.points_per_meter, -self.points_per_meter)


@render_chart.register
def _render_tract_map(chart: TractMap) -> Markup:
    elements, legend_entries = _draw_tracts(chart)
    marker_scale = 0.7 if chart.detail_bounds else 1  # an overview's markers crowd into its center
    if chart.dots is not None:
        diameter = float(np.clip(75 / np.sqrt(len(chart.dots) + 1), 1.9, 3.2)) * marker_scale
        # Each dot is a tiny line with round caps. PDF viewers lengthen a line of length 0.
        path = "".join(f"M{x:.1f} {y:.1f}h.01" for x, y in _select_visible_points(chart, chart.dots))
        elements.append(
            make_element("path", d=path, stroke=DOT_COLOR, stroke_width=diameter, stroke_linecap="round")
        )
        legend_entries.append((chart.axis_label, draw_marker("circle", 0, 0, 1.5, fill=DOT_COLOR)))
    if chart.detail_bounds:
        (left, bottom), (right, top) = chart.scale_coordinates(np.reshape(chart.detail_bounds, (2, 2)))
        elements.append(
            make_element("rect", x=left, y=top, width=right - left, height=bottom - top, **DETAIL_STYLE)
        )
        legend_entries.append(("Area of detail", make_element("rect", **KEY_RECTANGLE, **DETAIL_STYLE)))
    elements += _label_counties(chart)
    if chart.branches is not None:
        radius = (2.9 if len(chart.branches) < 150 else 2.2) * marker_scale
        elements += [
            draw_marker("triangle", x, y, radius, **BRANCH_STYLE)
            for x, y in _select_visible_points(chart, chart.branches)
        ]
        legend_entries.append(("Lender's branch", draw_marker("triangle", 0, 0, radius, **BRANCH_STYLE)))
    size = {"width": WIDTH, "height": chart.height}
    border = make_element("rect", fill="none", stroke=BORDER_COLOR, stroke_width=1.6, **size)
    viewport = make_element("svg", *elements, *_draw_scale_bar(chart), border, **size)  # clips its content
    legend, legend_height = draw_legend(legend_entries, top=chart.height + 5)
    return make_document(
        [viewport, legend], height=chart.height + legend_height + 7, description=chart.description
    )


def _select_visible_points(chart: TractMap, coordinates: Floats) -> list[list[float]]:
    points = chart.scale_coordinates(coordinates)
    return list(points[((points >= 0) & (points <= (WIDTH, chart.height))).all(axis=1)].tolist())


def _draw_tracts(chart: TractMap) -> tuple[list[Markup], list[tuple[str, Markup]]]:
    """The layers, each as one path, and the county lines. Also a legend entry for each layer."""
    ring_paths, ring_indices = _encode_paths(chart, chart.outlines.rings)
    ring_tracts = chart.outlines.tract_indices[ring_indices]
    id_prefix = "layer-" + hashlib.sha256(chart.description.encode()).hexdigest()[:8]  # unique in a page
    elements, legend_entries = [], []
    for index, layer in enumerate(chart.layers):
        path = "".join(ring_paths[layer.mask[ring_tracts]])
        elements.append(make_element("path", d=path, fill=layer.color, **TRACT_STYLE))
        key = make_element("rect", fill=layer.color, stroke=GREY, stroke_width=0.4, **KEY_RECTANGLE)
        if layer.hatch and path:
            # Clipped lines, since Chromium prints a pattern fill as a blurred bitmap.
            clip_id = f"{id_prefix}-{index}"
            outline = make_element("path", d=path, clip_rule="evenodd", transform=GRID_TRANSFORM)
            elements += [
                make_element("clipPath", outline, id=clip_id),
                _draw_hatch(layer.hatch, WIDTH, chart.height, clip_path=f"url(#{clip_id})"),
            ]
        if layer.hatch:
            key += make_element(
                "svg", _draw_hatch(layer.hatch, LEGEND_KEY_WIDTH, KEY_HEIGHT), **KEY_RECTANGLE
            )
        legend_entries.append((layer.label, key))
    county_path = "".join(_encode_paths(chart, chart.outlines.county_lines)[0])
    return [*elements, make_element("path", d=county_path, **COUNTY_LINE_STYLE)], legend_entries


def _draw_hatch(hatch: str, width: float, height: float, **style: Any) -> Markup:
    """Lines at 45 degrees that cover a rectangle at the origin, and extend beyond its sides."""
    path = "".join(
        f"M{x:g} 0l{direction * height:g} {height:g}"
        for direction in HATCH_DIRECTIONS[hatch]
        for x in np.arange(-height, width + height, HATCH_SPACING)
    )
    return make_element("path", d=path, stroke=LINE_COLOR, stroke_width=HATCH_WIDTH, **style)


def _encode_paths(
    chart: TractMap, lines: NDArray[np.object_]
) -> tuple[NDArray[np.object_], NDArray[np.intp]]:
    """The path data of each visible one of `lines`, in grid units, and the indices of those lines."""
    bounds = shapely.bounds(lines)
    is_visible = ((bounds[:, :2] <= chart.bounds[2:]) & (bounds[:, 2:] >= chart.bounds[:2])).all(axis=1)
    tolerance = SIMPLIFICATION_TOLERANCE / chart.points_per_meter
    simplified_lines = shapely.simplify(lines[is_visible], tolerance, preserve_topology=False)
    coordinates, line_indices = shapely.get_coordinates(simplified_lines, return_index=True)
    vertices = np.rint(chart.scale_coordinates(coordinates) * GRID_UNITS_PER_POINT).astype(np.int64)
    # A line's first vertex is absolute. The others are relative, which takes half the digits.
    starts = np.flatnonzero(np.diff(line_indices, prepend=-1))
    steps = np.diff(vertices, axis=0, prepend=0)
    steps[starts] = vertices[starts]
    numbers = pa.array(steps.ravel()).cast(pa.string())
    number_lists = pa.ListArray.from_arrays(2 * np.append(starts, len(steps)), numbers)
    paths = pc.replace_substring(pc.binary_join(number_lists, " "), " -", "-")
    # After "M0 0", the relative command "m" moves to an absolute position and draws the remaining pairs.
    return "M0 0m" + paths.to_numpy(zero_copy_only=False), np.flatnonzero(is_visible)[line_indices[starts]]


def _label_counties(chart: TractMap) -> Iterator[Markup]:
    """Name each county at the center of its visible part, the largest first, unless another name is there."""
    bounds = shapely.bounds(chart.shapes)
    centers = chart.scale_coordinates((bounds[:, :2] + bounds[:, 2:]) / 2) / WIDTH
    is_visible = ((centers > (0.08, 0.03)) & (centers < (0.92, chart.height / WIDTH - 0.08))).all(axis=1)
    areas = shapely.area(chart.shapes) * is_visible
    weights_by_county = {county: areas * (chart.counties == county) for county in chart.county_names}
    positions: list[Floats] = []
    for county, weights in sorted(weights_by_county.items(), key=lambda item: -item[1].sum()):
        if not weights.any():
            break
        position = np.average(centers, axis=0, weights=weights)
        if not any((np.abs(position - other) < MIN_LABEL_SPACING).all() for other in positions):
            positions.append(position)
            x, y = position * WIDTH
            yield draw_text(chart.county_names[county], x, y, anchor="middle", **COUNTY_LABEL_STYLE)


def _draw_scale_bar(chart: TractMap) -> list[Markup]:
    """A bar of a round number of miles, at most a quarter of the map's width."""
    points_per_mile = chart.points_per_meter * METERS_PER_MILE
    max_miles = WIDTH / 4 / points_per_mile
    magnitude = 10 ** np.floor(np.log10(max_miles))
    miles = max(step * magnitude for step in (1, 2, 5) if step * magnitude <= max_miles)
    x, y = 9, chart.height - 8
    label = f"{miles:g} mile{'' if miles == 1 else 's'}"
    label_width = estimate_text_width(label, SCALE_FONT_SIZE)
    return [
        make_element("rect", x=x - 1, y=y - 12, width=label_width + 2, height=11, fill="white", opacity=0.8),
        draw_line([(x, y), (x + miles * points_per_mile, y)], TEXT_COLOR, 2),
        draw_text(label, x, y - 7, font_size=SCALE_FONT_SIZE),
    ]
