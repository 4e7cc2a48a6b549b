"""The bundled boundaries, and the priority of supplied and fetched ones."""

import geopandas as gpd
import numpy as np
import pytest
import shapely

from proxygap.tasks.common.cache import get_cache_directory, write_checksum
from proxygap.tasks.geography.tract_shapes import ShapeLoader

LOOP, MANHATTAN = 17031839100, 36061007600


def make_square(geoid, west):
    return gpd.GeoDataFrame({"GEOID": [str(geoid)]}, geometry=[shapely.box(west, 40, west + 1, 41)], crs=4326)


def test_bundled_tracts_contain_their_landmarks():
    shapes = ShapeLoader(None).load_shapes([LOOP, MANHATTAN, 72127000400], 2020)
    assert shapes.is_bundled and not shapes.is_other_vintage
    assert list(shapes.geometry.index) == [LOOP, MANHATTAN]  # Puerto Rico is not bundled
    assert shapes.geometry[LOOP].contains(shapely.Point(-87.6324, 41.8839))  # Chicago's City Hall
    assert shapes.geometry[MANHATTAN].contains(shapely.Point(-73.9857, 40.7484))  # the Empire State Building


def test_a_connecticut_tract_has_one_shape_under_either_id():
    by_county, by_region = (
        ShapeLoader(None).load_shapes([tract], 2020) for tract in (9003400101, 9110400101)
    )
    assert by_county.geometry[9003400101].equals(by_region.geometry[9110400101])


def test_supplied_files_precede_fetched_ones_which_serve_only_their_vintage(tmp_path):
    fetched = get_cache_directory("boundaries", 2010, "IL.zip")
    fetched.parent.mkdir(parents=True)
    make_square(LOOP, -90).to_file(tmp_path / "tracts.shp.zip")
    write_checksum((tmp_path / "tracts.shp.zip").rename(fetched))
    make_square(LOOP, -80).to_parquet(supplied := tmp_path / "tracts.parquet")
    assert ShapeLoader(supplied).load_shapes([LOOP], 2010).geometry[LOOP].bounds[0] == -80
    assert ShapeLoader(None).load_shapes([LOOP], 2010).geometry[LOOP].bounds[0] == -90
    assert ShapeLoader(None).load_shapes([LOOP], 2020).is_bundled
    assert ShapeLoader(supplied).load_shapes([MANHATTAN], 2010).is_other_vintage


def test_block_groups_are_merged_into_their_tract(tmp_path):
    squares = [shapely.box(west, 40, west + 1, 41) for west in (-90, -89)]
    block_groups = gpd.GeoDataFrame({"GEOID": [f"{LOOP}1", f"{LOOP}2"]}, geometry=squares, crs=4326)
    block_groups.to_parquet(tmp_path / "groups.parquet")
    assert ShapeLoader(tmp_path / "groups.parquet").load_shapes([LOOP], 2020).geometry[LOOP].area == 2


def test_bundled_shapes_overlap_the_census_bureaus(real):
    loader = ShapeLoader(real / "boundaries" / "tl_2020_17031_tract20.zip")
    exact = loader.load_shapes([LOOP], 2020).other_geometry
    bundled = ShapeLoader(None).load_shapes(exact.index, 2020).geometry.make_valid()
    exact = exact[bundled.index].to_numpy()
    overlap = shapely.area(shapely.intersection(exact, bundled.to_numpy())) / shapely.area(exact)
    assert len(overlap) > 1300 and np.median(overlap) == pytest.approx(1, abs=0.05)
