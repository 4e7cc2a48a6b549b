import subprocess

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from support import assert_same_tables, build_command, get_status_counts, make_square_tracts

import proxygap


@pytest.mark.parametrize(
    ("name", "crs"), [("a.geojson", 4326), ("a.gpkg", 3435), ("a.shp.zip", 4269), ("a.parquet", 3857)]
)
def test_coordinates_give_the_tables_of_their_tracts(name, crs, loans, tmp_path):
    shapes, coordinate_rows = make_square_tracts(loans)
    shapes = shapes.to_crs(crs)
    shapes.to_parquet(tmp_path / name) if name.endswith("parquet") else shapes.to_file(tmp_path / name)
    assert_same_tables(proxygap.run(coordinate_rows, boundaries=tmp_path / name), proxygap.run(loans))


def test_points_outside_or_swapped_and_missing_boundaries(loans, tmp_path):
    shapes, coordinate_rows = make_square_tracts(loans.query("action_taken != 4"))
    shapes.to_parquet(path := tmp_path / "a.parquet")
    coordinate_rows.iloc[:2, coordinate_rows.columns.get_loc("latitude")] = [0, np.nan]
    assert get_status_counts(proxygap.run(coordinate_rows, boundaries=path))["decided_no_place"] == 2
    with pytest.raises(proxygap.InputError, match="swapped"):
        proxygap.run(
            coordinate_rows, boundaries=path, columns={"latitude": "longitude", "longitude": "latitude"}
        )
    with pytest.raises(proxygap.InputError, match="proxygap fetch boundaries --vintage 2010"):
        proxygap.run(coordinate_rows)


def test_boundaries_that_miss_most_loans_or_have_several_layers_are_rejected(loans, tmp_path):
    shapes, coordinate_rows = make_square_tracts(loans)
    shapes[:100].to_file(path := tmp_path / "a.gpkg", layer="few")
    with pytest.raises(proxygap.InputError, match=r"outside every area of 'a\.gpkg'"):
        proxygap.run(coordinate_rows.assign(county="17031"), boundaries=path)
    shapes[100:].to_file(path, layer="rest")
    with pytest.raises(proxygap.InputError, match="several layers"):
        proxygap.run(coordinate_rows, boundaries=path)


@pytest.mark.parametrize(
    ("name", "column", "year"),
    [
        ("tl_2010_17031_tract10.zip", "GEOID10", 2019),
        ("cb_2018_17_tract_500k.json", "GEOID", 2019),
        ("tl_2020_17031_bg20.zip", "GEOID20", 2023),
        ("ca_tracts_2020.parquet", "GEOID", 2023),
    ],
)
def test_real_boundaries_agree_with_a_plain_spatial_join(name, column, year, real):
    path = real / "boundaries" / name
    shapes = (gpd.read_parquet(path) if name.endswith("parquet") else gpd.read_file(path)).to_crs(4326)
    points = shapes.sample(500, random_state=0).sample_points(1, rng=0).explode().to_frame("geometry")
    ids = gpd.sjoin(points, shapes)[column].to_numpy()
    coordinate_rows = pd.DataFrame({"lat": points.geometry.y.to_numpy(), "lng": points.geometry.x.to_numpy()})
    id_rows = pd.DataFrame({"block_group" if len(ids[0]) == 12 else "tract": ids})
    scores = proxygap.score(coordinate_rows, boundaries=path, year=year)
    assert scores.iloc[:, 2:].equals(proxygap.score(id_rows, year=year).iloc[:, 1:])


def test_cli_geocodes_several_chunks_and_renders_the_map(loans, tmp_path):
    """Run in a subprocess, in which several threads share the shapes."""
    shapes, rows = make_square_tracts(loans)
    shapes.to_parquet(tmp_path / "tracts.parquet")
    rows.loc[rows.index.repeat(400)].to_parquet(tmp_path / "loans.parquet")
    command = build_command("run", "loans.parquet", "--boundaries", "tracts.parquet", "--out", "report")
    result = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    assert (
        f"{400 * (loans['action_taken'] != 4).sum():,} approved or denied, and matched to a census tract"
        in result.stdout
    )
    assert 'id="maps"' in (tmp_path / "report" / "report.html").read_text()
