"""Maps of minority share and approval rate by tract, for the areas with most of a study's applications."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from proxygap import data
from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.domain.counties import get_county_name
from proxygap.tasks.domain.minimum_counts import MIN_PROXY_APPLICATIONS
from proxygap.tasks.domain.states import STATES
from proxygap.tasks.geography.census_tables import VINTAGES
from proxygap.tasks.geography.tract_attributes import get_msa_name, look_up_msas
from proxygap.tasks.geography.tract_shapes import ShapeLoader
from proxygap.tasks.geography.vintages import FIRST_YEAR_BY_VINTAGE
from proxygap.tasks.rendering.map_areas import (
    MapArea,
    build_coverage_table,
    list_boundary_caveats,
    load_map_area,
)
from proxygap.tasks.rendering.map_drawing import MapLayer, TractMap
from proxygap.tasks.rendering.map_geometry import list_frames
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.section_figures import format_count
from proxygap.tasks.report.sections import Section, TextTable

MAX_AREAS = 3
# Each class's lower limit, label and color. Lightness falls with each step, so the order survives in gray-scale.
MINORITY_CLASSES = (
    (0, "Up to 20%", "#fff7e6"),
    (0.2, "20% to 50%", "#fedfae"),
    (0.5, "50% to 80%", "#f9a656"),
    (0.8, "Over 80%", "#c8590f"),
)
# Fixed classes do not exaggerate small differences, and never show that all or none were approved.
APPROVAL_CLASSES = (
    (0, "Up to 60%", "#08306b"),
    (0.6, "60% to 70%", "#2166ac"),
    (0.7, "70% to 80%", "#5aa2cf"),
    (0.8, "80% to 90%", "#a6cee4"),
    (0.9, "Over 90%", "#dcebf6"),
)


def build_approval_map_section(report: Report, loader: ShapeLoader) -> Section:
    """Maps of the MAX_AREAS largest areas, with a count of the study's tracts in each category."""
    tracts = report.tables["tracts"].to_pandas()
    vintage = _find_tract_vintage(report, tracts)
    year = (
        max((entry.year or 0 for entry in report.manifest.vintages), default=0)
        or FIRST_YEAR_BY_VINTAGE[vintage]
    )
    tracts = tracts.assign(weight=_estimate_applications(tracts), area=_name_areas(tracts, year))
    totals = tracts.groupby("area")["weight"].sum().sort_values(ascending=False, kind="stable")
    areas = [
        load_map_area(name, tracts[tracts["area"] == name], vintage, loader, weight_column="weight")
        for name in totals.index[:MAX_AREAS]
    ]
    paragraphs = [
        f"A tract with fewer than {MIN_PROXY_APPLICATIONS} decided applications is pooled with the other such tracts "
        "of its county, majority-minority ones apart from the rest. If the pool is still too small, its rate is "
        "suppressed. Minority share is that of adults who are not non-Hispanic White."
    ]
    if len(totals) > MAX_AREAS:
        paragraphs.append(
            f"The applications are in {len(totals):,} metropolitan areas and non-metropolitan counties. The "
            f"{MAX_AREAS} with the most are drawn, and hold about {totals.iloc[:MAX_AREAS].sum() / totals.sum():.0%}."
        )
    notes = ["Only counties with applications are drawn. tracts.parquet holds each tract's figures."]
    if len({entry.vintage for entry in report.manifest.vintages}) > 1:
        notes.append(
            "The loans span more than one census. Only those on the tracts that most of them use are mapped."
        )
    return Section(
        key="maps",
        title="Where applicants live",
        paragraphs=[*paragraphs, *list_boundary_caveats(areas)],
        charts=[chart for area in areas if area.matched_count for chart in _build_area_maps(area)],
        tables=[_count_tract_categories(tracts), build_coverage_table(areas)],
        notes=notes,
    )


def _find_tract_vintage(report: Report, tracts: pd.DataFrame) -> int:
    """The census of `tracts`: the report's only one, or else the latest of its censuses that has every tract."""
    stated = {entry.vintage for entry in report.manifest.vintages}
    oldest, *later = sorted(VINTAGES if "supplied" in stated else map(int, stated))
    for vintage in reversed(later):
        ids = pq.read_table(data.FOLDER / f"tract_{vintage}.parquet", columns=["geoid"])["geoid"].to_pandas()
        if tracts["census_tract"].astype("int64").isin(ids.astype("int64")).all():
            return vintage
    return oldest


def _estimate_applications(tracts: pd.DataFrame) -> "pd.Series[float]":
    """Each tract's applications. A pool's are divided equally, and a suppressed tract counts as one."""
    pool_keys = [tracts["census_tract"].str[:5], tracts["minority_share"] > 0.5]
    pool_sizes = tracts["is_pooled"].groupby(pool_keys).transform("sum")
    return (tracts["applications"] / pool_sizes.where(tracts["is_pooled"], 1)).fillna(1)


def _name_areas(tracts: pd.DataFrame, year: int) -> "pd.Series[str]":
    """Each tract's MSA/MD in `year`, or its county and state if it is in none."""
    county_indices, county_codes = pd.factorize(tracts["census_tract"].str[:5])
    counties = county_codes.astype(int).to_numpy()
    msas = look_up_msas(counties, year).tolist()
    msa_names = {msa: get_msa_name(msa, year) for msa in set(msas)}
    names = []
    for county, msa in zip(counties.tolist(), msas, strict=True):
        state = STATES[county // 1000].postal if county // 1000 in STATES else county // 1000
        names.append(msa_names[msa] or f"{get_county_name(county)}, {state}")
    return pd.Series(pd.Index(names).take(county_indices), tracts.index)


def _classify_values(values: Floats, classes: tuple[tuple[float, str, str], ...]) -> list[MapLayer]:
    indices = np.digitize(values, [limit for limit, _, _ in classes[1:]], right=True)
    return [
        MapLayer(label=label, mask=(indices == index) & ~np.isnan(values), color=color)
        for index, (_, label, color) in enumerate(classes)
    ]


def _build_area_maps(area: MapArea) -> Iterator[TractMap]:
    rate, is_pooled = area.get_values("rate"), area.get_values("is_pooled")
    layers_by_subject = {
        "minority share": _classify_values(area.get_values("minority_share"), MINORITY_CLASSES),
        "approval rate": [
            *_classify_values(rate, APPROVAL_CLASSES),
            MapLayer(
                label="Suppressed", mask=np.isnan(rate) & (is_pooled == 1), color="#eeeeee", hatch="diagonal"
            ),
            MapLayer(label="No decided application", mask=np.isnan(rate) & (is_pooled == 0), color="white"),
        ],
    }
    is_minority = area.get_values("minority_share") > 0.5
    frames = list_frames(area.geometry, is_minority * 1.0 if is_minority.any() else area.get_values("weight"))
    for frame in frames:
        for subject, layers in layers_by_subject.items():
            yield area.make_map(subject, layers, frames, frame)


def _count_tract_categories(tracts: pd.DataFrame) -> TextTable:
    has_rate, is_pooled = tracts["rate"].notna(), tracts["is_pooled"]
    categories = {
        "With its own rate": ~is_pooled & has_rate,
        "Pooled": is_pooled & has_rate,
        "Suppressed": is_pooled & ~has_rate,
        "With no decided application": ~is_pooled & ~has_rate,
    }
    is_minority = tracts["minority_share"] > 0.5
    return TextTable(
        header=["Tracts in all areas", "Majority-minority", "Others"],
        rows=[
            [label, format_count((mask & is_minority).sum()), format_count((mask & ~is_minority).sum())]
            for label, mask in categories.items()
        ],
    )
