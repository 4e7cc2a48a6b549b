"""A chart's axes: their limits, ticks and grid, and the mapping from data to SVG coordinates."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeGuard

from markupsafe import Markup

from proxygap.tasks.rendering.svg import GREY, WIDTH, draw_line, draw_text, estimate_text_width

GRID_COLOR = "#dde2e8"
TOP_MARGIN, RIGHT_MARGIN, BOTTOM_MARGIN, LABEL_GAP = 6.0, 13.0, 34.0, 4.0
MAX_LABEL_WIDTH = 200.0
MAX_TICK_COUNT = 7
TICK_STEPS = (1, 2, 2.5, 5)  # times a power of ten

Limits = tuple[float, float]
Ticks = Mapping[float, str]  # labels by value


def is_finite(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def compute_limits(values: Iterable[float | None], padding: float = 0.05) -> Limits:
    """The range of the finite `values`, extended at each end by the share `padding`. It is never empty."""
    finite_values = [value for value in values if is_finite(value)] or [0.0]
    low, high = min(finite_values), max(finite_values)
    margin = (abs(high) * 0.05 or 1) if math.isclose(low, high, abs_tol=1e-12) else (high - low) * padding
    return low - margin, high + margin


def compute_ticks(limits: Limits, *, length: float = math.inf, label_format: str | None = None) -> Ticks:
    """Up to MAX_TICK_COUNT round values within `limits`, whose labels fit side by side in `length`.

    `label_format`, such as "{x:.1%}", replaces the default of as many decimals as the step needs.
    """
    low, high = limits
    exponent = math.floor(math.log10((high - low) / MAX_TICK_COUNT))
    while True:
        for multiple in TICK_STEPS:
            step = multiple * 10.0**exponent
            decimal_count = max(0, int(multiple % 1 > 0) - exponent)
            if multiple % 1 and (decimal_count or label_format):
                continue  # 25 is a round step, but 2.5 needs one more digit than its neighbors
            indices = range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)
            template = label_format or f"{{x:,.{decimal_count}f}}"
            ticks = {
                index * step: template.format(x=index * step).replace("-", "\N{MINUS SIGN}")
                for index in indices
            }
            label_width = max(map(estimate_text_width, ticks.values()), default=0) + LABEL_GAP
            has_room = label_width <= length * step / (high - low)
            has_distinct_labels = len(set(ticks.values())) == len(ticks)
            if len(ticks) <= 1 or (len(ticks) <= MAX_TICK_COUNT and has_room and has_distinct_labels):
                return ticks
        exponent += 1


@dataclass(frozen=True, kw_only=True)
class Axes:
    """The plot area of a chart. Its left margin fits the labels of `y_ticks`."""

    x_limits: Limits  # left and right
    y_limits: Limits  # bottom and top
    y_ticks: Ticks
    left: float
    top: float
    bottom: float
    right: float = WIDTH - RIGHT_MARGIN

    @property
    def chart_height(self) -> float:
        return self.bottom + BOTTOM_MARGIN

    def scale_x(self, x: float) -> float:
        """The SVG coordinate of `x`, clipped to the plot area."""
        return _scale_value(x, self.x_limits, self.left, self.right)

    def scale_y(self, y: float) -> float:
        """The SVG coordinate of `y`, clipped to the plot area."""
        return _scale_value(y, self.y_limits, self.bottom, self.top)

    def scale_point(self, x: float, y: float) -> tuple[float, float]:
        return self.scale_x(x), self.scale_y(y)

    def draw_vertical_line(self, x: float | None, color: str, width: float, **style: Any) -> Markup:
        """A line across the plot area, or nothing if `x` is None or outside it."""
        if not _is_within(x, self.x_limits):
            return Markup()
        return draw_line([self.scale_point(x, y) for y in self.y_limits], color, width, **style)

    def draw_horizontal_line(self, y: float | None, color: str, width: float, **style: Any) -> Markup:
        """A line across the plot area, or nothing if `y` is None or outside it."""
        if not _is_within(y, self.y_limits):
            return Markup()
        return draw_line([self.scale_point(x, y) for x in self.x_limits], color, width, **style)

    def draw_frame(
        self, x_label: str, *, x_ticks: Ticks | None = None, has_vertical_grid: bool = False
    ) -> list[Markup]:
        """The grid, the tick labels and `x_label`. `x_ticks` defaults to round values."""
        if x_ticks is None:
            x_ticks = compute_ticks(self.x_limits, length=self.right - self.left)
        elements = [self.draw_horizontal_line(self.y_limits[0], GRID_COLOR, 0.8)]
        if has_vertical_grid:
            elements += [self.draw_vertical_line(x, GRID_COLOR, 0.8) for x in x_ticks]
        else:
            elements += [self.draw_horizontal_line(y, GRID_COLOR, 0.8) for y in self.y_ticks]
        elements += [
            draw_text(label, self.left - LABEL_GAP, self.scale_y(y), anchor="end", max_width=MAX_LABEL_WIDTH)
            for y, label in self.y_ticks.items()
        ]
        elements += [_draw_x_label(label, self.scale_x(x), self.bottom + 8) for x, label in x_ticks.items()]
        return [*elements, _draw_x_label(x_label, (self.left + self.right) / 2, self.bottom + 22)]


def make_axes(
    *, x_limits: Limits, y_limits: Limits, height: float, y_ticks: Ticks | None = None, top: float = 0
) -> Axes:
    """A plot area of `height`, below `top`. `y_ticks` defaults to round values."""
    if y_ticks is None:
        y_ticks = compute_ticks(y_limits)
    label_width = min(max(map(estimate_text_width, y_ticks.values()), default=0), MAX_LABEL_WIDTH)
    return Axes(
        x_limits=x_limits,
        y_limits=y_limits,
        y_ticks=y_ticks,
        left=max(label_width + 2 * LABEL_GAP, 30),
        top=top + TOP_MARGIN,
        bottom=top + TOP_MARGIN + height,
    )


def _scale_value(value: float, limits: Limits, start: float, end: float) -> float:
    share = (value - limits[0]) / (limits[1] - limits[0])
    return start + min(max(share, 0), 1) * (end - start)


def _is_within(value: float | None, limits: Limits) -> TypeGuard[float]:
    return value is not None and min(limits) <= value <= max(limits)


def _draw_x_label(label: str, x: float, y: float) -> Markup:
    """`label` centered on `x`, or as near to it as keeps the label inside the chart."""
    half_width = min(estimate_text_width(label), WIDTH) / 2
    return draw_text(label, min(max(x, half_width), WIDTH - half_width), y, anchor="middle", fill=GREY)
