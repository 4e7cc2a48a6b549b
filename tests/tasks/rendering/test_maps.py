"""The maps: their geometry, their content and their caveats."""

import re
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from simulated_market import LENDER, make_market
from support import make_loans

import proxygap
from proxygap.tasks.analyses.redlining.branches import build_branch_tables
from proxygap.tasks.domain.options import GeographyOptions
from proxygap.tasks.geography.tract_shapes import ShapeLoader
from proxygap.tasks.rendering.charts import render_chart
from proxygap.tasks.rendering.map_drawing import MapLayer, TractMap
from proxygap.tasks.rendering.map_geometry import (
    allocate_dots,
    extract_outlines,
    list_frames,
    project_locally,
    sample_dots,
)
from proxygap.tasks.rendering.maps import build_maps
from proxygap.tasks.report.directory import read_report

LOOP = 17031839100


def build_section(loans, directory, **settings):
    proxygap.run(loans, out=directory / "report", page=False, **settings)
    return build_maps(read_report(directory / "report"), None).section


def test_the_projection_keeps_distances_across_the_antimeridian():
    squares = gpd.GeoSeries([shapely.box(x, 52, x + 0.2, 52.2) for x in (179.7, -179.9)], crs=4326)
    centers = project_locally(squares).centroid
    assert centers[0].distance(centers[1]) == pytest.approx(
        0.4 * 111_320 * np.cos(np.radians(52.1)), rel=0.01
    )


def test_dots_are_proportional_and_inside_their_tracts():
    geometry = project_locally(ShapeLoader(None).load_shapes([LOOP], 2020).other_geometry)
    counts = np.random.default_rng(0).poisson(3, len(geometry)).astype(float)
    dot_counts = allocate_dots(counts, 500)
    assert dot_counts.sum() == 500 and np.abs(dot_counts - 500 * counts / counts.sum()).max() <= 1
    assert not dot_counts[counts == 0].any()
    assert shapely.intersects_xy(
        np.repeat(geometry.to_numpy(), dot_counts), sample_dots(geometry, dot_counts)
    ).all()


def test_only_a_large_area_gets_a_detail_around_its_weight():
    x, y = np.divmod(np.arange(2500), 50)
    grid = gpd.GeoSeries(shapely.box(x, y, x + 1, y + 1))
    weights = ((x >= 40) & (x < 44) & (y < 4)).astype(float)
    overview, detail = list_frames(grid, weights)
    assert overview.width > 50 and (detail.x, detail.y, detail.width) == (42, 2, 10)
    assert len(list_frames(grid[x >= 40][y[x >= 40] < 10], np.ones(100))) == 1


def test_county_lines_omit_the_edges_inside_a_county():
    squares = shapely.box([0, 1, 2], 0, [1, 2, 3], 1)
    lines = extract_outlines(squares, np.array([17031, 17031, 17043])).county_lines
    expected = shapely.union_all(shapely.boundary(shapely.box([0, 2], 0, [2, 3], 1)))
    assert shapely.union_all(lines).equals(expected)


def test_a_layers_path_traces_its_tracts_with_north_up():
    shapes, counties = shapely.box([0, 500], [0, 500], [250, 1000], [250, 750]), np.array([17031, 17031])
    chart = TractMap(
        title="",
        description="",
        axis_label="",
        shapes=shapes,
        outlines=extract_outlines(shapes, counties),
        counties=counties,
        county_names={},
        layers=[MapLayer(label="second", mask=np.array([False, True]), color="red")],
        bounds=(0, 0, 1000, 1000),
    )
    path = ElementTree.fromstring(render_chart(chart)).find(".//{*}path[@fill='red']").get("d")
    vertices = np.array(re.findall(r"-?\d+", path), int).reshape(-1, 2).cumsum(axis=0)[1:]
    assert shapely.Polygon(vertices / vertices.max()).equals(shapely.box(0.5, 0.25, 1, 0.5))


def test_2010_tracts_are_drawn_offline_with_a_caveat(loans, tmp_path):
    section = build_section(loans, tmp_path)
    chart = section.charts[1]
    assert chart.title.upper().startswith(
        "CHICAGO-NAPERVILLE-ARLINGTON"
    )  # the division, not the combined area
    assert "approval rate (2010 tracts on 2020 boundaries)" in chart.title
    assert "fetch boundaries --vintage 2010" in section.paragraphs[-1]
    assert (sum(layer.mask.astype(int) for layer in chart.layers) == 1).all()
    assert chart.layers[-1].label.startswith("Redrawn") and chart.layers[-1].mask.any()
    svg = render_chart(chart)
    assert svg == render_chart(chart) and len(svg) < 200_000
    assert "10 miles" in svg and ">Cook<" in svg and "Over 90%" in svg


def test_the_largest_areas_are_drawn_and_one_without_boundaries_is_named(tmp_path):
    sizes = {"09003": 500, "72127": 400, "36041": 300, "10001": 100}
    loans = pd.concat(make_loans(rows, year=2022, county=county) for county, rows in sizes.items())
    section = build_section(loans, tmp_path)
    names = [chart.title.split(",")[0] for chart in section.charts]
    assert names[0].startswith("Hartford") and names[-1] == "Hamilton County" and len(set(names)) == 2
    assert "in 4 metropolitan areas" in section.paragraphs[1]
    assert section.paragraphs[2].startswith("San Juan") and "is not drawn" in section.paragraphs[2]
    assert section.tables[-1].rows[0][-2:] == ["0", "100%"]  # every Connecticut tract has its shape


@pytest.fixture(scope="module")
def market_study(tmp_path_factory):
    """The simulated market, and its report with a branch downtown, two on the South Side and one in New York."""
    directory, market = tmp_path_factory.mktemp("market"), make_market(2024, 150)
    (directory / "branches.csv").write_text(
        "latitude,longitude,census_tract\n41.8839,-87.6324,\n41.7590,-87.6450,\n,,17031440300\n40.7484,-73.9857,\nn/a,,\n"
    )
    proxygap.run(
        market, lender=LENDER, branches=directory / "branches.csv", out=directory / "report", page=False
    )
    return market, read_report(directory / "report")


def test_branches_are_counted_by_tract_class_in_each_area(market_study):
    counts = market_study[1].tables["branches"].to_pandas().query("tract_class == 'majority_black'")
    columns = ["market_area", "branch_count", "branch_total", "branches_without_location", "is_approximate"]
    assert counts[columns].to_numpy().tolist() == [["16984", 2, 3, 1, True], ["41180", 0, 0, 1, True]]


def test_exact_boundaries_give_an_exact_count(market_study, tmp_path):
    (tmp_path / "branches.csv").write_text("latitude,longitude\n41.5,-87.5\n42.0005,-87.5\n")
    square = gpd.GeoDataFrame({"GEOID": [str(LOOP)]}, geometry=[shapely.box(-88, 41, -87, 42)], crs=4326)
    square.to_parquet(tmp_path / "tracts.parquet")
    options = GeographyOptions(boundaries=tmp_path / "tracts.parquet")
    tables = build_branch_tables(
        tmp_path / "branches.csv", LENDER, market_study[1].tables["market_tracts"], options
    )
    assert tables["branch_locations"]["census_tract"].to_pylist() == [str(LOOP)]
    assert not tables["branches"]["is_approximate"][0].as_py()


def test_the_lender_and_its_peers_have_equally_many_dots_in_their_own_tracts(market_study):
    market, report = market_study
    section = build_maps(report, None).section
    lender_map, peer_map, *_ = section.charts
    assert lender_map.title.endswith("2024: the lender") and peer_map.title.endswith("2024: peers")
    assert len(lender_map.dots) == len(peer_map.dots) == 150 and lender_map.bounds == peer_map.bounds
    assert peer_map.axis_label.startswith("11 applications") and len(lender_map.branches) == 3
    minority_shapes = lender_map.shapes[lender_map.layers[1].mask]
    expected = market.query("lei == @LENDER and census_tract.str.startswith('17031')")[
        "is_minority_tract"
    ].sum()
    assert shapely.contains_xy(minority_shapes[:, None], *lender_map.dots.T).sum() == expected
    assert "Lender's branch" in render_chart(lender_map).unescape()
    assert section.tables[0].rows[0][0].endswith("(approximate)")


def test_a_page_with_a_states_map_is_under_3_mb(real, tmp_path):
    shapes = real / "boundaries" / "ca_tracts_2020.parquet"
    proxygap.run(make_loans(30_000, year=2024, county="06"), boundaries=shapes, out=tmp_path / "report")
    page = (tmp_path / "report" / "report.html").read_bytes()
    assert b"Supplied or fetched" in page and len(page) < 3e6
