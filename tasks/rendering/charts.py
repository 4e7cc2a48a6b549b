"""Draw chart specifications as SVG."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import singledispatch
from itertools import cycle, groupby
from typing import Any, TypeGuard

from markupsafe import Markup

from proxygap.tasks.rendering.chart_axes import (
    Axes,
    Ticks,
    compute_limits,
    compute_ticks,
    is_finite,
    make_axes,
)
from proxygap.tasks.rendering.svg import (
    DASHES,
    GREY,
    LEGEND_KEY_WIDTH,
    TEXT_COLOR,
    draw_legend,
    draw_line,
    draw_marker,
    draw_text,
    format_points,
    make_document,
    make_element,
)
from proxygap.tasks.report.section_figures import SUPPRESSED_LABEL
from proxygap.tasks.report.sections import (
    BandChart,
    Chart,
    Interval,
    IntervalChart,
    LineChart,
    SequenceChart,
)

# Okabe and Ito's palette, which color-blind readers can distinguish. Markers differ too, for print.
BLUE, VERMILLION, GREEN, ORANGE, PURPLE = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7"
SERIES_STYLES = (
    (TEXT_COLOR, "circle"),
    (BLUE, "square"),
    (VERMILLION, "triangle"),
    (GREEN, "diamond"),
    (PURPLE, "inverted_triangle"),
    (ORANGE, "star"),
)
ZERO_STYLE: dict[str, Any] = {"color": TEXT_COLOR, "width": 0.8}
REPORTED_STYLE: dict[str, Any] = {"color": VERMILLION, "width": 1.3, "stroke_dasharray": DASHES}
MAX_LABEL_LENGTH = 30
ROW_HEIGHT, ESTIMATE_PLOT_HEIGHT, LINE_PLOT_HEIGHT = 24.5, 111.0, 142.0


@singledispatch
def render_chart(chart: Chart) -> Markup:
    """`chart` as a self-contained `<svg>` element. map_drawing.py registers the renderer of maps."""
    raise NotImplementedError(f"No renderer is registered for {type(chart).__name__}.")


def _truncate_label(label: str) -> str:
    """Shorten each line in its middle, since ranks start a label and ids often differ only at the end."""
    half = MAX_LABEL_LENGTH // 2
    lines = label.split("\n")
    return "\n".join(
        line if len(line) <= MAX_LABEL_LENGTH else f"{line[:half]}…{line[1 - half :]}" for line in lines
    )


def _is_bound(value: float | None) -> TypeGuard[float]:
    """Whether `value` can end a range. An infinite one is clipped to the axis."""
    return value is not None and not math.isnan(value)


def _list_values(intervals: Iterable[Interval]) -> list[float | None]:
    return [
        value
        for interval in intervals
        for value in (interval.point, interval.low, interval.high, interval.reported_value)
    ]


def _split_at_missing_values(*columns: Iterable[float | None]) -> Iterator[list[Any]]:
    """Each run of consecutive rows of `columns` in which every value is finite."""
    for is_complete, rows in groupby(zip(*columns, strict=True), lambda row: all(map(is_finite, row))):
        if is_complete:
            yield list(rows)


def _draw_series(
    axes: Axes, x: Iterable[float], y: Iterable[float | None], *, color: str, marker: str | None
) -> Iterator[Markup]:
    """A line that breaks at each missing value, with a `marker` at each point."""
    for rows in _split_at_missing_values(x, y):
        points = [axes.scale_point(*row) for row in rows]
        yield draw_line(points, color, 1.4)
        if marker:
            yield from (draw_marker(marker, *point, 2.4, fill=color) for point in points)


@render_chart.register
def _render_interval_chart(chart: IntervalChart) -> Markup:
    intervals = chart.intervals
    zero = 0 if chart.shows_zero else None
    axes = make_axes(
        x_limits=chart.limits or compute_limits([*_list_values(intervals), zero, chart.reported_value]),
        y_limits=(len(intervals) - 0.45, -0.55),
        y_ticks={index: _truncate_label(interval.label) for index, interval in enumerate(intervals)},
        height=ROW_HEIGHT * (len(intervals) + 0.1),
    )
    elements = [
        *axes.draw_frame(chart.axis_label, has_vertical_grid=True),
        axes.draw_vertical_line(zero, **ZERO_STYLE),
        axes.draw_vertical_line(chart.reported_value, **REPORTED_STYLE),
    ]
    for index, interval in enumerate(intervals):
        elements += _draw_interval(axes, interval, axes.scale_y(index))
    return make_document(elements, height=axes.chart_height, description=chart.description)


def _draw_interval(axes: Axes, interval: Interval, y: float) -> Iterator[Markup]:
    """One row of a forest plot. An arrow marks each end of the range that is beyond the axis."""
    color, line_width, radius = (BLUE, 4, 3.9) if interval.is_highlighted else (GREY, 2, 2.9)
    left_limit, right_limit = axes.x_limits
    if _is_bound(interval.low) and _is_bound(interval.high):
        ends = [(axes.scale_x(x), y) for x in (interval.low, interval.high)]
        yield draw_line(ends, color, line_width, opacity=0.45)
        if interval.low < left_limit:
            yield draw_marker("left_arrow", axes.left, y, 3.6, fill=GREY)
        if interval.high > right_limit:
            yield draw_marker("right_arrow", axes.right, y, 3.6, fill=GREY)
    elif not is_finite(interval.point):
        # The label goes to the side that the reported value's marker is not on.
        is_left = (
            is_finite(interval.reported_value) and interval.reported_value > (left_limit + right_limit) / 2
        )
        label_x, anchor = (axes.left + 4, "start") if is_left else (axes.right - 4, "end")
        yield draw_text(SUPPRESSED_LABEL, label_x, y, anchor=anchor, fill=GREY, font_style="italic")
    for x, shape, marker_radius, style in (
        (interval.point, "circle", radius, {"fill": color}),
        (interval.reported_value, "diamond", 3, {"fill": "none", "stroke": VERMILLION, "stroke_width": 0.46}),
    ):
        if x is not None and left_limit <= x <= right_limit:
            yield draw_marker(shape, axes.scale_x(x), y, marker_radius, **style)


@render_chart.register
def _render_sequence_chart(chart: SequenceChart) -> Markup:
    intervals = chart.intervals
    positions = chart.positions or range(len(intervals))
    axes = make_axes(
        x_limits=compute_limits(positions, 0.04 if chart.positions else 0.25),
        y_limits=compute_limits([*_list_values(intervals), 0, chart.reported_value]),
        height=ESTIMATE_PLOT_HEIGHT,
    )
    elements = [
        *axes.draw_frame(chart.axis_label, x_ticks=None if chart.positions else _select_ticks(intervals)),
        axes.draw_horizontal_line(0, **ZERO_STYLE),
        axes.draw_horizontal_line(chart.reported_value, **REPORTED_STYLE),
    ]
    for x, interval in zip(positions, intervals, strict=True):
        if _is_bound(interval.low) and _is_bound(interval.high):
            ends = [axes.scale_point(x, y) for y in (interval.low, interval.high)]
            elements.append(draw_line(ends, BLUE, 4, opacity=0.3))
    points = [interval.point for interval in intervals]
    elements += _draw_series(axes, positions, points, color=BLUE, marker="circle")
    return make_document(elements, height=axes.chart_height, description=chart.description)


def _select_ticks(intervals: Sequence[Interval]) -> Ticks:
    """Evenly spaced labels of `intervals`, counting back from the last. Long labels fit only at the two ends."""
    last_index = len(intervals) - 1
    max_tick_count = MAX_LABEL_LENGTH // (max(len(interval.label) for interval in intervals) + 3)
    stride = math.ceil(len(intervals) / max_tick_count) if max_tick_count > 2 else max(last_index, 1)
    return {index: intervals[index].label[:MAX_LABEL_LENGTH] for index in range(last_index, -1, -stride)}


@render_chart.register
def _render_band_chart(chart: BandChart) -> Markup:
    axes = make_axes(
        x_limits=compute_limits(chart.positions, 0),
        y_limits=compute_limits([*_list_values(chart.intervals), 0]),
        height=ESTIMATE_PLOT_HEIGHT,
    )
    elements = axes.draw_frame(chart.axis_label)
    points, lows, highs = (
        [getattr(interval, field) for interval in chart.intervals] for field in ("point", "low", "high")
    )
    for rows in _split_at_missing_values(chart.positions, lows, highs):
        outline = [axes.scale_point(x, low) for x, low, _ in rows]
        outline += [axes.scale_point(x, high) for x, _, high in reversed(rows)]
        elements.append(make_element("polygon", points=format_points(outline), fill=BLUE, opacity=0.2))
    elements += [
        *_draw_series(axes, chart.positions, points, color=BLUE, marker=None),
        axes.draw_horizontal_line(0, **ZERO_STYLE),
        axes.draw_vertical_line(chart.marked_position, TEXT_COLOR, 1.1, stroke_dasharray=DASHES),
    ]
    return make_document(elements, height=axes.chart_height, description=chart.description)


@render_chart.register
def _render_line_chart(chart: LineChart) -> Markup:
    styles = dict(zip(chart.series, cycle(SERIES_STYLES)))
    legend, legend_height = draw_legend(
        [(label, _draw_series_key(*style)) for label, style in styles.items()], top=0
    )
    x_values = [x for positions, _ in chart.series.values() for x in positions]
    y_values = [y for _, values in chart.series.values() for y in values]
    y_limits = compute_limits(y_values) if chart.tick_format else (-0.03, 1.03)
    axes = make_axes(
        x_limits=compute_limits([*x_values, chart.marked_position, 0 if chart.shows_diagonal else None]),
        y_limits=y_limits,
        y_ticks=compute_ticks(y_limits, label_format=chart.tick_format or "{x:.0%}"),
        height=LINE_PLOT_HEIGHT,
        top=legend_height,
    )
    elements = [
        legend,
        *axes.draw_frame(chart.axis_label),
        axes.draw_vertical_line(chart.marked_position, GREY, 1.1, stroke_dasharray=DASHES),
    ]
    if chart.shows_diagonal:  # x is in percent, and y is a proportion
        ends = [axes.scale_point(x, x / 100) for x in (0, min(axes.x_limits[1], 100))]
        elements.append(draw_line(ends, GREY, 0.8, stroke_dasharray="0.8 1.4"))
    for label, (color, marker) in styles.items():
        elements += _draw_series(axes, *chart.series[label], color=color, marker=marker)
    return make_document(elements, height=axes.chart_height, description=chart.description)


def _draw_series_key(color: str, marker: str) -> Markup:
    ends = [(-LEGEND_KEY_WIDTH / 2, 0), (LEGEND_KEY_WIDTH / 2, 0)]
    return draw_line(ends, color, 1.4) + draw_marker(marker, 0, 0, 2.4, fill=color)
