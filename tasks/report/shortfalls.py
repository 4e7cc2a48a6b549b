"""Read the table `redlining` as comparisons and sentences. The summary, page, workbook and alerts all use them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from proxygap.tasks.domain.market import TRACT_CLASS_LABELS
from proxygap.tasks.report.amounts import Row
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.manifest import Manifest

BENCHMARK_LABELS = {"peers": "its peers", "all_lenders": "all other lenders"}


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """The rows of one market area, year, tract class and measure, by benchmark."""

    rows: Mapping[str, Row]

    @property
    def leading_row(self) -> Row:
        """The row against peers, or against all lenders if the peers have no loan."""
        row = self.rows.get("peers")
        return row if row and row["benchmark_share"] is not None else self.rows["all_lenders"]

    @property
    def flagged_rows(self) -> list[Row]:
        return [
            self.rows[name] for name in BENCHMARK_LABELS if name in self.rows and self.rows[name]["flagged"]
        ]


@dataclass(frozen=True, kw_only=True)
class AreaYear:
    """The comparisons of one market area in one year, by tract class and measure."""

    year: int
    code: str
    name: str
    comparisons: Mapping[tuple[str, str], Comparison]

    @property
    def label(self) -> str:
        return self.name if self.code in self.name else f"{self.name} ({self.code})"

    @property
    def headline(self) -> Comparison:
        return self.comparisons["majority_minority", "applications"]

    @property
    def flagged_rows_by_class(self) -> dict[str, list[Row]]:
        """The flagged rows of each tract class that has any, with applications first."""
        rows_by_class: dict[str, list[Row]] = {}
        for (tract_class, _), comparison in self.comparisons.items():
            if comparison.flagged_rows:
                rows_by_class.setdefault(tract_class, []).extend(comparison.flagged_rows)
        return rows_by_class


def get_lender_label(manifest: Manifest) -> str:
    """The lender's name, or else its id. Empty if the study has no market."""
    return (manifest.lender.name or manifest.lender.lei) if manifest.lender else ""


def list_area_years(report: Report) -> list[AreaYear]:
    """Every market area and year of `report`: the latest year first, and in it the lender's largest area."""
    grouped_rows: dict[tuple[int, str, str], dict[tuple[str, str], dict[str, Row]]] = {}
    for row in report.tables["redlining"].to_pylist() if "redlining" in report.tables else []:
        area_key = row["activity_year"], row["market_area"], row["market_area_name"] or row["market_area"]
        comparison_key = row["tract_class"], row["measure"]
        grouped_rows.setdefault(area_key, {}).setdefault(comparison_key, {})[row["benchmark"]] = row
    area_years = [
        AreaYear(
            year=year,
            code=code,
            name=name,
            comparisons={key: Comparison(rows=rows) for key, rows in area_rows.items()},
        )
        for (year, code, name), area_rows in grouped_rows.items()
    ]
    return sorted(area_years, key=lambda area: (-area.year, -area.headline.leading_row["lender_total"]))


def select_latest_year(area_years: Sequence[AreaYear]) -> list[AreaYear]:
    """Those of `area_years`, from `list_area_years`, that are in the latest year."""
    return [area for area in area_years if area.year == area_years[0].year]


def describe_shortfall(area: AreaYear, flagged_rows: Sequence[Row]) -> str:
    """One sentence on the `flagged_rows` of one tract class. Its figures are those of the first row."""
    row = flagged_rows[0]
    other_measures = {other["measure"] for other in flagged_rows} - {row["measure"]}
    return (
        f"{area.label}, {area.year}: {row['lender_share']:.1%} of the lender's {row['lender_total']:,} "
        f"{row['measure']} were in {TRACT_CLASS_LABELS[row['tract_class']]} tracts, against "
        f"{row['benchmark_share']:.1%} for {BENCHMARK_LABELS[row['benchmark']]}, a shortfall of "
        f"{row['shortfall']:,.0f} {row['measure']}"
        f"{''.join(f'; {measure} are flagged too' for measure in other_measures)}."
    )


def list_shortfall_sentences(area_years: Sequence[AreaYear]) -> list[str]:
    """A sentence for each flagged market area and tract class in the latest year."""
    return [
        describe_shortfall(area, rows)
        for area in select_latest_year(area_years)
        for rows in area.flagged_rows_by_class.values()
    ]


def summarize_shortfalls(report: Report, area_years: Sequence[AreaYear]) -> str:
    """A sentence that names the lender and counts its flagged market areas, and one on earlier years."""
    latest_areas = select_latest_year(area_years)
    flagged_count = sum(bool(area.flagged_rows_by_class) for area in latest_areas)
    if len(latest_areas) == 1:
        scope = latest_areas[0].label
    else:
        scope = f"{flagged_count or 'any'} of its {len(latest_areas)} market areas"
    lender = report.manifest.settings.institution or get_lender_label(report.manifest)
    summary = (
        f"{lender} has {'a' if flagged_count else 'no'} flagged shortfall in "
        f"{scope} in {latest_areas[0].year}."
    )
    earlier_labels = [
        f"{area.label} in {area.year}"
        for area in area_years[len(latest_areas) :]
        if area.flagged_rows_by_class
    ]
    return f"{summary} Flagged earlier: {'; '.join(earlier_labels)}." if earlier_labels else summary
