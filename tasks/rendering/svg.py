"""SVG elements as escaped markup. Lengths are in points, and y increases downward."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from markupsafe import Markup, escape

WIDTH = 302.0  # of every chart, which is narrow enough for a phone
FONT_SIZE = 9.5
TEXT_COLOR, GREY = "#1c2733", "#6b7785"
DASHES = "4.5 2"
LINE_HEIGHT, BASELINE_OFFSET = 1.2, 0.35  # in ems; the offset is from the middle of a line
LEGEND_FONT_SIZE, LEGEND_ROW_HEIGHT, LEGEND_KEY_WIDTH, LEGEND_GAP = 8.3, 11.5, 16.0, 5.0
# Each is a path around the origin, with a radius of about 1.
MARKER_PATHS = {
    "circle": "M-1 0A1 1 0 0 0 1 0A1 1 0 0 0-1 0Z",
    "square": "M-1-1H1V1H-1Z",
    "triangle": "M0-1.2 1.2 1H-1.2Z",
    "diamond": "M0-1.35 1.35 0 0 1.35-1.35 0Z",
    "inverted_triangle": "M0 1.2 1.2-1H-1.2Z",
    "star": "M0-1.6.4-.5 1.5-.5.6.2.9 1.3 0 .6-.9 1.3-.6.2-1.5-.5-.4-.5Z",
    "left_arrow": "M0 0 1.4-1V1Z",
    "right_arrow": "M0 0-1.4-1V1Z",
}
# Approximate widths in ems in DejaVu Sans, the widest of the usual fonts.
CHARACTER_WIDTHS = {
    **dict.fromkeys("ABCDEFGHKLNOPQRSTUVXYZ", 0.74),
    **dict.fromkeys("fijlrtIJ .,:;'!|/()-", 0.36),
    **dict.fromkeys("mwMW%@…", 1.0),
    **dict.fromkeys("=+\N{MINUS SIGN}<>#&~^", 0.84),
}
DEFAULT_CHARACTER_WIDTH = 0.64


def make_element(tag: str, /, *children: str, **attributes: Any) -> Markup:
    """An element whose `attributes` and `children` are escaped, unless they are Markup.

    An underscore in an attribute's name becomes a hyphen. An attribute whose value is None is omitted.
    """
    attribute_text = "".join(
        f' {name.replace("_", "-")}="{format_length(value) if isinstance(value, float) else escape(value)}"'
        for name, value in attributes.items()
        if value is not None
    )
    content = "".join(map(escape, children))
    return Markup(f"<{tag}{attribute_text}>{content}</{tag}>" if content else f"<{tag}{attribute_text}/>")


def format_length(length: float) -> str:
    return f"{round(length, 2):g}"


def make_document(elements: Iterable[Markup], *, height: float, description: str) -> Markup:
    """An `<svg>` element that scales with its container, and is also valid as a file."""
    return make_element(
        "svg",
        *elements,
        xmlns="http://www.w3.org/2000/svg",
        viewBox=f"0 0 {format_length(WIDTH)} {format_length(height)}",
        role="img",
        aria_label=description,
        font_family="sans-serif",
        font_size=FONT_SIZE,
        fill=TEXT_COLOR,
        stroke_linejoin="round",
    )


def format_points(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{format_length(x)},{format_length(y)}" for x, y in points)


def draw_line(points: Iterable[tuple[float, float]], color: str, width: float, **style: Any) -> Markup:
    return make_element(
        "polyline", points=format_points(points), fill="none", stroke=color, stroke_width=width, **style
    )


def draw_marker(shape: str, x: float, y: float, radius: float, **style: Any) -> Markup:
    """A marker of MARKER_PATHS. A `stroke_width` in `style` is in units of `radius`."""
    transform = f"translate({format_points([(x, y)])}) scale({format_length(radius)})"
    return make_element("path", d=MARKER_PATHS[shape], transform=transform, **style)


def estimate_text_width(text: str, font_size: float = FONT_SIZE) -> float:
    """The width of the longest line of `text`. It is an estimate, since the browser chooses the font."""

    def get_character_width(character: str) -> float:
        is_full_width = unicodedata.east_asian_width(character) in ("W", "F")
        return CHARACTER_WIDTHS.get(character, 1.0 if is_full_width else DEFAULT_CHARACTER_WIDTH)

    return font_size * max((sum(map(get_character_width, line)) for line in text.splitlines()), default=0)


def draw_text(
    text: str,
    x: float,
    y: float,
    *,
    anchor: str | None = None,
    font_size: float = FONT_SIZE,
    max_width: float = WIDTH,
    **style: Any,
) -> Markup:
    """The lines of `text`, centered vertically on `y`. A line that is wider than `max_width` is condensed."""
    lines, elements = text.splitlines(), []
    for index, line in enumerate(lines):
        offset = LINE_HEIGHT * (index - (len(lines) - 1) / 2) + BASELINE_OFFSET
        attributes = {"x": x, "y": y + offset * font_size, "text_anchor": anchor, **style}
        if font_size != FONT_SIZE:
            attributes["font_size"] = font_size
        if estimate_text_width(line, font_size) > max_width:
            attributes |= {"textLength": max_width, "lengthAdjust": "spacingAndGlyphs"}
        elements.append(make_element("text", line, **attributes))
    return Markup().join(elements)


def draw_legend(entries: Sequence[tuple[str, Markup]], top: float) -> tuple[Markup, float]:
    """A legend in two columns, or in one if its labels are long, and its height.

    Each entry is a label and its key, which is centered on the origin and at most LEGEND_KEY_WIDTH wide.
    """
    label_offset = LEGEND_KEY_WIDTH + LEGEND_GAP
    widths = [label_offset + estimate_text_width(label, LEGEND_FONT_SIZE) for label, _ in entries]
    row_count = math.ceil(len(entries) / 2)
    column_offset = max(widths[:row_count], default=0) + 2 * LEGEND_GAP
    if column_offset + max(widths[row_count:], default=0) > WIDTH:
        row_count = len(entries)
    elements = []
    for index, (label, key) in enumerate(entries):
        column_index, row_index = divmod(index, row_count)
        x, y = 1 + column_index * column_offset, top + (row_index + 0.5) * LEGEND_ROW_HEIGHT
        elements += [
            make_element("g", key, transform=f"translate({format_points([(x + LEGEND_KEY_WIDTH / 2, y)])})"),
            draw_text(label, x + label_offset, y, font_size=LEGEND_FONT_SIZE, max_width=WIDTH - label_offset),
        ]
    return Markup().join(elements), row_count * LEGEND_ROW_HEIGHT
