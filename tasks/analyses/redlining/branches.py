"""Assign the lender's branches to the tracts of each market area, and count them by tract class."""

from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa

from proxygap.tasks.analyses.declaration import Tables
from proxygap.tasks.domain.lenders import load_lenders
from proxygap.tasks.domain.market import TRACT_CLASSES
from proxygap.tasks.domain.options import GeographyOptions
from proxygap.tasks.geography.boundaries import WGS84
from proxygap.tasks.geography.branch_files import read_branches
from proxygap.tasks.geography.tract_attributes import convert_tract_ids
from proxygap.tasks.geography.tract_shapes import ShapeLoader, TractShapes
from proxygap.tasks.geography.vintages import get_vintage
from proxygap.tasks.report.schema import build_table

AREA_KEYS = ["activity_year", "market_area", "market_area_name"]
# About 100 m. A branch on a waterfront may fall this far outside every simplified shape.
BUNDLED_TOLERANCE_DEGREES = 0.001


def build_branch_tables(
    path: Path, lender_id: str, market_tracts: pa.Table, options: GeographyOptions
) -> Tables:
    """The tables `branches` and `branch_locations`, from the branch file at `path`."""
    lender = load_lenders().get(lender_id)
    branches = read_branches(path, lender.fdic_certificate if lender else None)
    loader = ShapeLoader(options.boundaries)
    counts: list[dict[Any, Any]] = []
    locations: list[dict[Any, Any]] = []
    for keys, tracts in market_tracts.to_pandas().groupby(AREA_KEYS):
        area = dict(zip(AREA_KEYS, keys, strict=True))
        year = int(area["activity_year"])
        tracts.index = pd.Index(tracts["census_tract"].astype("int64"))
        shapes = loader.load_shapes(tracts.index, options.vintage or get_vintage(year))
        year_branches = _select_year(branches, year)
        is_unlocated = year_branches["longitude"].isna() & (year_branches["tract"] == 0)
        located = _locate_branches(year_branches, tracts.index, shapes)
        branch_tracts = tracts.loc[located.loc[located["tract"] > 0, "tract"]]
        counts += [
            area
            | {
                "tract_class": tract_class,
                "branch_count": branch_tracts[tract_class].sum(),
                "branch_total": len(branch_tracts),
                "branch_share": branch_tracts[tract_class].mean() if len(branch_tracts) else None,
                "tract_share": tracts[tract_class].mean(),
                "branches_without_tract": len(located) - len(branch_tracts),
                "branches_without_location": is_unlocated.sum(),
                "is_approximate": shapes.is_bundled
                and bool((year_branches["tract"][~is_unlocated] == 0).any()),
            }
            for tract_class in TRACT_CLASSES
        ]
        locations += [
            area | row | {"census_tract": f"{row['tract']:011}" if row["tract"] else None}
            for row in located.sort_values(["tract", "longitude", "latitude"]).to_dict("records")
        ]
    return {
        "branches": build_table("branches", counts),
        "branch_locations": build_table("branch_locations", locations),
    }


def _select_year(branches: pd.DataFrame, year: int) -> pd.DataFrame:
    """The rows of the latest year up to `year`, or else of the earliest."""
    years = branches["year"]
    return branches[years == (years[years <= year].max() if (years <= year).any() else years.min())]


def _locate_branches(branches: pd.DataFrame, tracts: pd.Index, shapes: TractShapes) -> pd.DataFrame:
    """The `tract`, `longitude` and `latitude` of the branches in `tracts`. A stated tract takes precedence.

    A branch in a redrawn tract of the area's counties is kept, with the tract 0.
    """
    branches = branches.assign(tract=convert_tract_ids(branches["tract"].to_numpy(), np.unique(tracts)))
    points = branches[(branches["tract"] == 0) & branches["longitude"].notna()]
    geometry = pd.concat([shapes.geometry, shapes.other_geometry]).sort_index()
    point_indices, shape_indices = geometry.sindex.nearest(
        gpd.points_from_xy(points["longitude"], points["latitude"], crs=WGS84),
        max_distance=BUNDLED_TOLERANCE_DEGREES if shapes.is_bundled else np.finfo(float).eps,
    )
    # A point on a border goes to the higher id, as in reverse geocoding.
    nearest_tracts = (
        pd.Series(geometry.index[shape_indices], index=points.index[point_indices]).groupby(level=0).max()
    )
    branches.loc[nearest_tracts.index, "tract"] = nearest_tracts
    is_inside = branches["tract"].isin(tracts)
    is_redrawn = ~is_inside & branches.index.isin(nearest_tracts.index) & shapes.is_other_vintage
    located = branches.assign(tract=branches["tract"].where(is_inside, 0))[is_inside | is_redrawn]
    # A branch with no coordinates is drawn inside its tract.
    centers = shapes.geometry[shapes.geometry.index.isin(located["tract"])].representative_point()
    return located.fillna(
        {"longitude": located["tract"].map(centers.x), "latitude": located["tract"].map(centers.y)}
    )
