"""The content of a report's page as plain records. Analyses build them, and `rendering` draws them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from proxygap.tasks.report.codes import Area
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.summary_items import SummaryItem


@dataclass(frozen=True, kw_only=True)
class Interval:
    """An estimate and its range, in the units of a chart's axis. With neither, it is drawn as suppressed."""

    label: str
    point: float | None = None
    low: float | None = None
    high: float | None = None
    is_highlighted: bool = False
    is_weakly_identified: bool = False
    reported_value: float | None = None  # the same quantity by reported group, drawn as a diamond


@dataclass(frozen=True, kw_only=True)
class Chart:
    title: str
    description: str  # for screen readers
    axis_label: str  # of the horizontal axis, or of a map's dots


@dataclass(frozen=True, kw_only=True)
class IntervalChart(Chart):
    """A forest plot: a dot and a horizontal range for each interval."""

    intervals: Sequence[Interval]
    limits: tuple[float, float] | None = None  # None fits the axis to every range
    reported_value: float | None = None  # drawn as a dashed line
    shows_zero: bool = True


@dataclass(frozen=True, kw_only=True)
class SequenceChart(Chart):
    """An estimate and its vertical range at each of several thresholds or periods."""

    intervals: Sequence[Interval]
    positions: Sequence[float] | None = None  # None spaces the intervals evenly, under their labels
    reported_value: float | None = None  # drawn as a dashed line


@dataclass(frozen=True, kw_only=True)
class BandChart(Chart):
    """An estimate as a line, inside a band for its interval, over a continuous parameter."""

    intervals: Sequence[Interval]
    positions: Sequence[float]  # ascending
    marked_position: float | None = None  # drawn as a dashed line


@dataclass(frozen=True, kw_only=True)
class LineChart(Chart):
    """A line per series, by label. A series is its x values and its proportions, drawn as percentages."""

    series: Mapping[str, tuple[Sequence[float], Sequence[float | None]]]
    shows_diagonal: bool = False
    tick_format: str | None = None  # such as "{x:.2f}"; with one, the vertical axis fits the values
    marked_position: float | None = None  # drawn as a dashed line


@dataclass(frozen=True, kw_only=True)
class TextTable:
    """Formatted cells. The first `label_column_count` columns are left-aligned, and the rest are figures."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    label_column_count: int = 1
    caption: str = ""
    max_printed_rows: int | None = None  # on paper; the screen shows them all


@dataclass(frozen=True, kw_only=True)
class Section:
    key: str  # the HTML id
    title: str
    area: Area | None = None
    paragraphs: Sequence[str] = ()
    opening_tables: Sequence[TextTable] = ()  # before the charts
    charts: Sequence[Chart] = ()
    tables: Sequence[TextTable] = ()
    notes: Sequence[str] = ()


# Each builder receives the report of one attribute, and yields nothing if that lacks its data.
SectionBuilder = Callable[[Report], Iterable[Section]]
TableBuilder = Callable[[Report], Iterable[TextTable]]
SentenceBuilder = Callable[[Report], Iterable[str]]


@dataclass(frozen=True, kw_only=True)
class Presentation:
    """What an analysis adds to the page and to the terminal summary, each in display order."""

    summary_items: Sequence[Callable[[Report], Iterable[SummaryItem]]] = ()  # in the executive summary
    result_sections: Sequence[SectionBuilder] = ()  # in order of their areas, and then those with none
    estimator_sections: Sequence[SectionBuilder] = ()  # after the results
    diagnostic_sections: Sequence[SectionBuilder] = ()  # appendices
    method_tables: Sequence[TableBuilder] = ()  # in the section on method; these receive all attributes
    summary_tables: Sequence[TableBuilder] = ()  # on the terminal
    summary_sentences: Sequence[SentenceBuilder] = ()  # on the terminal; the first is the heading of the rest


def compute_axis_limits(intervals: Sequence[Interval], *, includes_zero: bool = True) -> tuple[float, float]:
    """Padded limits that cover every point, and every range but the weakly identified ones.

    Those are so wide that the others would shrink to dots. They count only if there is no other range.
    """
    informative_intervals = [
        interval for interval in intervals if interval.low is not None and not interval.is_weakly_identified
    ]
    candidates: list[float | None] = [0.0] if includes_zero else []
    for interval in intervals:
        candidates += [interval.point, interval.reported_value]
    for interval in informative_intervals or intervals:
        candidates += [interval.low, interval.high]
    values = [value for value in candidates if value is not None] or [0]
    padding = (max(values) - min(values)) / 12 or 1
    return min(values) - padding, max(values) + padding
