"""The report that the Python API returns, and how a notebook displays it."""

import html
from dataclasses import dataclass, field
from functools import cached_property

import pandas as pd

from proxygap.flows.summary import render_summary
from proxygap.tasks.analyses.registry import list_presentations
from proxygap.tasks.report.directory import Report as StoredReport
from proxygap.tasks.report.schema import decode_dictionaries


@dataclass(frozen=True, kw_only=True)
class Chart:
    """One of the page's charts. A notebook draws it, and `svg` is the text of a file."""

    title: str
    svg: str = field(repr=False)

    def _repr_html_(self) -> str:
        caption = html.escape(self.title)
        return f'<figure style="max-width: 28rem; background: #fff; color: #000"><b>{caption}</b>{self.svg}</figure>'


class Report:
    """A run's tables as DataFrames: `findings`, `disparities`, `rates` and the rest.

    A notebook displays its executive summary, and `print` gives the terminal's.
    """

    def __init__(self, report: StoredReport) -> None:
        self._report = report
        self.manifest = report.manifest.to_dict()
        self.directory = report.directory
        self._frames: dict[str, pd.DataFrame] = {}  # each table is converted on first use

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in self._report.tables}

    @property
    def findings(self) -> pd.DataFrame:
        """A row for each segment, outcome and group, with its `status`."""
        return self.__getattr__("findings")

    @cached_property
    def charts(self) -> dict[str, Chart]:
        """The page's charts and maps, by "section: title"."""
        from proxygap.tasks.rendering.charts import render_chart
        from proxygap.tasks.rendering.maps import build_maps
        from proxygap.tasks.rendering.parts import build_parts

        parts = build_parts(self._report, list_presentations(), build_maps(self._report, None).section)
        return {
            f"{section.title}: {chart.title}": Chart(title=chart.title, svg=str(render_chart(chart)))
            for sections in parts.values()
            for section in sections
            for chart in section.charts
        }

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name.startswith("_") or name not in self._report.tables:
            raise AttributeError(f"A report has no table {name!r}")
        if name not in self._frames:
            self._frames[name] = decode_dictionaries(self._report.tables[name]).to_pandas()
        return self._frames[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._report.tables]

    def __repr__(self) -> str:
        return render_summary(self._report)

    def _repr_html_(self) -> str:
        from proxygap.tasks.rendering.page import render_notebook_summary

        return render_notebook_summary(self._report, list_presentations())
