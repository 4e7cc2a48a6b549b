"""An area that is mapped: its tracts joined to their shapes, and what a reader must know about that join."""

from collections.abc import Sequence
from dataclasses import dataclass

import geopandas as gpd
import pandas as pd

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.common.parallel import cached_property
from proxygap.tasks.domain.counties import TRACTS_PER_COUNTY, get_county_name
from proxygap.tasks.geography.tract_shapes import BUNDLED_VINTAGE, ShapeLoader
from proxygap.tasks.rendering.map_drawing import MapLayer, TractMap
from proxygap.tasks.rendering.map_geometry import Frame, Outlines, extract_outlines, project_locally
from proxygap.tasks.report.section_figures import format_count
from proxygap.tasks.report.sections import TextTable


@dataclass(frozen=True, kw_only=True)
class MapArea:
    name: str
    vintage: int  # of the tracts
    tract_count: int  # with or without a shape
    drawn_share: float  # of the applications, those in tracts with a shape
    tracts: pd.DataFrame  # a row for each shape, indexed by tract id; null where `is_matched` is false
    geometry: gpd.GeoSeries  # projected
    is_bundled: bool
    is_other_vintage: bool

    @property
    def matched_count(self) -> int:
        return int(self.tracts["is_matched"].sum())

    @cached_property
    def outlines(self) -> Outlines:
        return extract_outlines(self.geometry.to_numpy(), self.tracts.index.to_numpy() // TRACTS_PER_COUNTY)

    def get_values(self, column: str) -> Floats:
        """`column` for each shape, with NaN for null."""
        return self.tracts[column].astype(float).to_numpy()

    def make_map(
        self,
        subject: str,
        layers: Sequence[MapLayer],
        frames: Sequence[Frame],
        frame: Frame,
        *,
        dots: Floats | None = None,
        dot_label: str = "",
        branches: Floats | None = None,
    ) -> TractMap:
        """The map of `subject` in `frame`, which is one of `frames`: the whole area's, then any detail's."""
        is_detail = frame is not frames[0]
        title = f"{self.name}{', detail' if is_detail else ''}: {subject}"
        if self.is_other_vintage:
            title += f" ({self.vintage} tracts on {BUNDLED_VINTAGE} boundaries)"
        is_matched = self.tracts["is_matched"].to_numpy()
        if not is_matched.all():
            layers = [*layers, MapLayer(label="Redrawn tract: no figures", mask=~is_matched, hatch="crossed")]
        counties = self.tracts.index.to_numpy() // TRACTS_PER_COUNTY
        return TractMap(
            title=title,
            description=f"Map of {title}",
            shapes=self.geometry.to_numpy(),
            outlines=self.outlines,
            counties=counties,
            county_names={
                county: get_county_name(county).removesuffix(" County") for county in sorted(set(counties))
            },
            layers=layers,
            bounds=frame.bounds,
            detail_bounds=None if is_detail or len(frames) == 1 else frames[1].bounds,
            axis_label=dot_label,
            dots=dots,
            branches=branches,
        )


def load_map_area(
    name: str, tracts: pd.DataFrame, vintage: int, loader: ShapeLoader, *, weight_column: str
) -> MapArea:
    """Join `tracts`, which has a row for each `census_tract`, to their shapes.

    `weight_column` holds each tract's applications.
    """
    tracts = tracts.set_index(tracts["census_tract"].astype("int64"))
    shapes = loader.load_shapes(tracts.index, vintage)
    geometry = shapes.geometry
    if len(geometry) and shapes.is_other_vintage:
        geometry = pd.concat([geometry, shapes.other_geometry])
    return MapArea(
        name=name,
        vintage=vintage,
        tract_count=len(tracts),
        drawn_share=tracts.loc[shapes.geometry.index, weight_column].sum()
        / max(tracts[weight_column].sum(), 1),
        tracts=tracts.reindex(geometry.index).assign(is_matched=geometry.index.isin(tracts.index)),
        geometry=project_locally(geometry) if len(geometry) else geometry,
        is_bundled=shapes.is_bundled,
        is_other_vintage=shapes.is_other_vintage,
    )


def build_coverage_table(areas: Sequence[MapArea]) -> TextTable:
    """For each area, the source of its boundaries and the number of tracts that have none."""
    return TextTable(
        header=["Area", "Boundaries", "Tracts drawn", "Tracts with no boundary", "Applications drawn"],
        rows=[
            [
                area.name,
                f"Bundled, {BUNDLED_VINTAGE}, simplified" if area.is_bundled else "Supplied or fetched",
                format_count(area.matched_count),
                format_count(area.tract_count - area.matched_count),
                f"{area.drawn_share:.0%}",
            ]
            for area in areas
        ],
        label_column_count=2,
    )


def list_boundary_caveats(areas: Sequence[MapArea]) -> list[str]:
    """A paragraph for each vintage that is drawn on another's shapes, and for each area that has no shapes."""
    caveats = [
        f"The loans are on {vintage} tracts, and only {BUNDLED_VINTAGE} boundaries are bundled. A tract is drawn on "
        f"the {BUNDLED_VINTAGE} tract of the same number, whose boundary may differ. One that was split, merged or "
        f"renumbered is left out. For exact maps, run: proxygap fetch boundaries --vintage {vintage} --state STATE"
        for vintage in sorted({area.vintage for area in areas if area.is_other_vintage})
    ]
    return caveats + [
        f"{area.name} is not drawn, since none of its tracts has a boundary here. "
        "Get them with proxygap fetch boundaries, or give them with --boundaries FILE."
        for area in areas
        if not area.matched_count
    ]
