"""The charts' SVG, read back against its own tick labels."""

import math
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from proxygap.tasks.rendering.chart_axes import MAX_TICK_COUNT, compute_limits, compute_ticks
from proxygap.tasks.rendering.charts import render_chart
from proxygap.tasks.rendering.svg import MARKER_PATHS
from proxygap.tasks.report.sections import BandChart, Interval, IntervalChart, LineChart, SequenceChart

LABELS = {"title": "title", "description": "description", "axis_label": "axis"}


def parse_chart(chart):
    return ElementTree.fromstring(render_chart(chart))


def get_text_positions(svg, axis):
    return {text.text: float(text.get(axis)) for text in svg.findall(".//{*}text")}


def list_marker_positions(svg, shape):
    transforms = [
        path.get("transform") for path in svg.findall("{*}path") if path.get("d") == MARKER_PATHS[shape]
    ]
    return [tuple(map(float, re.match(r"translate\((.*),(.*?)\)", text).groups())) for text in transforms]


def test_a_forest_plot_draws_values_at_their_ticks_and_marks_clipped_and_suppressed_rows():
    intervals = [
        Interval(label="a", point=4, low=2, high=8, reported_value=6),
        Interval(label="b", point=2, low=-50, high=10),
        Interval(label="c"),
    ]
    svg = parse_chart(IntervalChart(intervals=intervals, limits=(0, 10), **LABELS))
    x, y = get_text_positions(svg, "x"), get_text_positions(svg, "y")
    for shape, ticks in {
        "circle": ["4", "2"],
        "diamond": ["6"],
        "left_arrow": ["0"],
        "right_arrow": [],
    }.items():
        assert [marker_x for marker_x, _ in list_marker_positions(svg, shape)] == [x[tick] for tick in ticks]
    first_range = svg.find("{*}polyline[@opacity]").get("points")
    assert [float(point.split(",")[0]) for point in first_range.split()] == [x["2"], x["8"]]
    assert y["a"] < y["b"] < y["c"] == y["suppressed"]


def test_a_line_rises_with_its_values_and_breaks_at_a_missing_one():
    svg = parse_chart(LineChart(series={"a": ([1, 2, 3, 4], [0.2, 0.4, None, 1.0])}, **LABELS))
    y = get_text_positions(svg, "y")
    offsets = np.array(list_marker_positions(svg, "circle"))[:, 1] - [y["20%"], y["40%"], y["100%"]]
    assert np.ptp(offsets) < 0.03 and y["100%"] < y["20%"]
    lines = svg.findall("{*}polyline[@stroke-width='1.4']")
    assert [len(line.get("points").split()) for line in lines] == [2, 1]


def test_labels_and_descriptions_stay_text():
    name = "\"><script>&{x}'"
    labels = {"title": name, "description": name, "axis_label": name}
    for chart in (
        IntervalChart(intervals=[Interval(label=name, point=1)], **labels),
        SequenceChart(intervals=[Interval(label=name, point=1)], **labels),
        LineChart(series={name: ([1], [0.5])}, **labels),
    ):
        svg = parse_chart(chart)
        assert svg.get("aria-label") == name and list(svg.itertext()).count(name) == 2


@pytest.mark.parametrize("value", [None, 0.0, math.nan, math.inf, 1e15])
def test_a_chart_of_one_missing_or_extreme_value_has_finite_coordinates(value):
    intervals = [Interval(label="", point=value, low=value, high=value)]
    for chart in (
        IntervalChart(intervals=intervals, **LABELS),
        SequenceChart(intervals=intervals, **LABELS),
        BandChart(intervals=intervals, positions=[1], **LABELS),
        LineChart(series={"a": ([1], [value])}, tick_format="{x:.2f}", **LABELS),
        LineChart(series={}, **LABELS),
    ):
        assert not re.search("nan|inf", render_chart(chart))


@given(st.lists(st.floats(-1e9, 1e9), min_size=1, max_size=3))
def test_tick_labels_state_their_values_exactly(values):
    low, high = compute_limits(values)
    ticks = compute_ticks((low, high))
    assert 2 <= len(ticks) <= MAX_TICK_COUNT
    for value, label in ticks.items():
        stated_value = float(label.replace(",", "").replace("\N{MINUS SIGN}", "-"))
        assert stated_value == pytest.approx(value, rel=0, abs=(high - low) * 1e-4)
