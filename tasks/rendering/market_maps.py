"""Maps of each market area: the lender's applications beside its peers', over tract classes, with branches."""

import math
from collections.abc import Iterator

import geopandas as gpd
import numpy as np
import pandas as pd

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.domain.market import NON_METROPOLITAN, TRACT_CLASS_LABELS
from proxygap.tasks.geography.boundaries import WGS84
from proxygap.tasks.geography.tract_shapes import ShapeLoader
from proxygap.tasks.geography.vintages import get_vintage
from proxygap.tasks.rendering.map_areas import (
    MapArea,
    build_coverage_table,
    list_boundary_caveats,
    load_map_area,
)
from proxygap.tasks.rendering.map_drawing import MapLayer, TractMap
from proxygap.tasks.rendering.map_geometry import allocate_dots, list_frames, sample_dots
from proxygap.tasks.report.codes import Area
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.labels import capitalize_first
from proxygap.tasks.report.section_figures import format_count
from proxygap.tasks.report.sections import Section, TextTable

MAX_AREAS = 6
MAX_DOTS = 2000  # on one map; more would hide the tract classes
AREA_KEYS = ["activity_year", "market_area"]


def build_market_map_section(report: Report, loader: ShapeLoader) -> Section:
    """Maps of up to MAX_AREAS market areas, each in its latest year, and the branch counts of all of them."""
    tracts = _select_latest_years(report.tables["market_tracts"].to_pandas())
    keys = _rank_areas(report, tracts)
    tracts_by_area = tracts.groupby(AREA_KEYS)
    areas: list[MapArea] = []
    charts: list[TractMap] = []
    for year, code in keys[:MAX_AREAS]:
        rows = tracts_by_area.get_group((year, code))
        vintage = report.manifest.settings.vintage or get_vintage(year)
        area = load_map_area(
            f"{rows['market_area_name'].iloc[0]}, {year}",
            rows,
            vintage,
            loader,
            weight_column="lender_applications",
        )
        areas.append(area)
        if area.matched_count:
            charts += _build_area_maps(report, area, year, code)
    paragraphs = [
        "The lender's applications are beside its peers', scaled to the same number of dots. A neighborhood with "
        "fewer dots on the lender's map has a smaller share of its applications than of its peers'. Each dot is at "
        "a random point in its tract, and shows neither an address nor a decision."
    ]
    if len(keys) > MAX_AREAS:
        paragraphs.append(
            f"{MAX_AREAS} of the {len(keys):,} market areas are drawn: those with a flagged shortfall first, then "
            "those with most applications. To draw another, run with --market-area."
        )
    branch_tables, branch_notes = _describe_branches(report)
    return Section(
        key="maps",
        area=Area.redlining,
        title="Maps of the market areas",
        paragraphs=[*paragraphs, *list_boundary_caveats(areas)],
        charts=charts,
        tables=[*branch_tables, build_coverage_table(areas)],
        notes=[*branch_notes, "Each tract's figures are in market_tracts.parquet."],
    )


def _select_latest_years(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[rows["activity_year"] == rows.groupby("market_area")["activity_year"].transform("max")]


def _rank_areas(report: Report, tracts: pd.DataFrame) -> list[tuple[int, str]]:
    """The AREA_KEYS of `tracts`: flagged areas first, and otherwise by the lender's applications."""
    flagged = report.tables["redlining"].select([*AREA_KEYS, "flagged"]).to_pandas()
    ranks = tracts.groupby(AREA_KEYS)[["lender_applications"]].sum()
    ranks["flagged"] = flagged["flagged"].eq(True).groupby([flagged[key] for key in AREA_KEYS]).any()
    return list(ranks.sort_values(["flagged", "lender_applications"], ascending=False, kind="stable").index)


def _build_area_maps(report: Report, area: MapArea, year: int, code: str) -> Iterator[TractMap]:
    lender, peers, market = (
        np.nan_to_num(area.get_values(f"{name}_applications")) for name in ("lender", "peer", "market")
    )
    benchmark_name, benchmark = ("peers", peers) if peers.any() else ("all other lenders (no peers)", market)
    applications_per_dot = max(math.ceil(lender.sum() / MAX_DOTS), 1)
    dot_count = max(round(lender.sum() / applications_per_dot), 1)
    panels = [
        (
            subject,
            sample_dots(area.geometry, allocate_dots(counts, dot_count)),
            _describe_dot(counts.sum(), dot_count),
            branches,
        )
        for subject, counts, branches in (
            ("the lender", lender, _project_branches(report, area, year, code)),
            (benchmark_name, benchmark, None),
        )
    ]
    is_minority = area.get_values("majority_minority") == 1
    # A state's non-metropolitan area is mostly far from the lender, so its detail is where the lender lends.
    centers_on_lender = code.startswith(str(NON_METROPOLITAN)) or not is_minority.any()
    frames = list_frames(area.geometry, lender if centers_on_lender else is_minority.astype(float))
    layers = _list_class_layers(report, area)
    for frame in frames:
        for subject, dots, dot_label, branches in panels:
            yield area.make_map(
                subject, layers, frames, frame, dots=dots, dot_label=dot_label, branches=branches
            )


def _describe_dot(application_count: float, dot_count: int) -> str:
    per_dot = round(application_count / dot_count, 1)
    return f"{per_dot:g} application{'' if per_dot == 1 else 's'}, of {application_count:,.0f}"


def _list_class_layers(report: Report, area: MapArea) -> list[MapLayer]:
    """Minority classes differ in lightness, and low income is hatched, so that both survive in gray-scale."""
    settings = report.manifest.settings
    majority, high, low_income = (
        area.get_values(name) for name in ("majority_minority", "high_minority", "low_moderate_income")
    )
    return [
        MapLayer(label=f"Minority up to {settings.majority_share:.0%}", mask=majority == 0, color="#f6f6f2"),
        MapLayer(label=f"Minority over {settings.majority_share:.0%}", mask=majority == 1, color="#fdd49e"),
        MapLayer(label=f"Minority over {settings.high_minority_share:.0%}", mask=high == 1, color="#f59b4c"),
        MapLayer(label="Low or moderate income", mask=low_income == 1, hatch="diagonal"),
    ]


def _project_branches(report: Report, area: MapArea, year: int, code: str) -> Floats | None:
    """The area's branches in the map's projection, or None without --branches."""
    if "branch_locations" not in report.tables:
        return None
    rows = report.tables["branch_locations"].to_pandas()
    rows = rows[(rows["activity_year"] == year) & (rows["market_area"] == code)].dropna(subset="longitude")
    points = gpd.GeoSeries.from_xy(rows["longitude"], rows["latitude"], crs=WGS84)
    return np.asarray(points.to_crs(area.geometry.crs).get_coordinates())


def _describe_branches(report: Report) -> tuple[list[TextTable], list[str]]:
    """A table of each area's branches by tract class, and its notes. Both are empty without --branches."""
    if "branches" not in report.tables:
        return [], []
    counts = _select_latest_years(report.tables["branches"].to_pandas())
    rows = []
    for (year, _), classes in counts.groupby(AREA_KEYS):
        first = classes.iloc[0]
        rows.append(
            [
                f"{first['market_area_name']}, {year}{' (approximate)' if first['is_approximate'] else ''}",
                format_count(first["branch_total"]),
                *(
                    f"{row.branch_count:,}" + (f" ({row.branch_share:.0%})" if row.branch_total else "")
                    for row in classes.itertuples()
                ),
            ]
        )
        rows.append(["Share of its tracts", "", *(f"{share:.0%}" for share in classes["tract_share"])])
    header = ["Area", "All", *map(capitalize_first, TRACT_CLASS_LABELS.values())]
    notes = []
    if counts["is_approximate"].any():
        notes.append(
            "An approximate count uses the bundled boundaries, which are off by about 100 m, so a branch on a "
            "street between two tracts may be counted in the wrong one. For exact counts, run "
            "proxygap fetch boundaries, or give --boundaries."
        )
    if unlocated_count := counts["branches_without_location"].max():
        notes.append(f"Branches with no location in the file, which are left out: {unlocated_count:,}.")
    if unassigned_count := counts.drop_duplicates(AREA_KEYS)["branches_without_tract"].sum():
        notes.append(f"Branches in redrawn tracts, which are mapped but not counted: {unassigned_count:,}.")
    return [TextTable(caption="The lender's branches by tract class", header=header, rows=rows)], notes
