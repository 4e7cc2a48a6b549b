"""The address index and geocoder, on a small simulated county and on Autauga County's real ranges."""

import random
import shutil
from concurrent.futures import ThreadPoolExecutor

import geopandas as gpd
import pyarrow as pa
import pytest
import shapely
import typed_addresses

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.geography.addresses import geocoder as geocoder_module
from proxygap.tasks.geography.addresses.geocoder import MATCHED_KINDS, UNMATCHED_KINDS, AddressGeocoder
from proxygap.tasks.geography.addresses.index import build_address_index

# Name, from and to numbers, parity and face of the left side. Face 12 is block group 2 of tract 1.
RANGES = [
    ("N Main St", "101", "199", "O", 11),
    ("N Main St", "198", "100", "E", 21),
    ("S Main St", "101", "299", "O", 31),
    ("Magnolia Dr", "1", "99", "B", 11),
    ("Magnolia Dr", "90", "120", "B", 12),
    ("Silver Hills Dr", "1", "99", "O", 21),
    ("Oak St", "1", "99", "O", 11),
    ("Oak Ave", "1", "99", "O", 21),
    ("North St", "1", "99", "O", 31),
    ("W 21st St", "1", "99", "O", 11),
    ("Co Rd 140", "1", "99", "O", 21),
    ("Chilton County 7", "1", "99", "O", 21),
    ("State Rte 14", "1", "99", "O", 31),
    ("US Hwy 31", "1", "99", "O", 11),
    ("Township Rd 12", "1", "99", "O", 11),
    ("Avenue A", "1", "99", "O", 11),
    ("St Mary's Ln", "1", "99", "O", 21),
    ("Peña Blvd", "1", "99", "O", 21),
    ("Terrell", "1", "99", "O", 31),
    ("82nd St", "37-02", "37-98", "E", 21),
    ("82nd St", "38-02", "38-98", "E", 31),
    ("Grid Rd", "N12W100", "N12W198", "E", 11),
]
COUNTY = 25013_000000
# The typed street line, then the expected tract within the county (0 for none) and kind of match.
CASES = [
    ("101 N Main St", 1, "exact"),
    ("100 north main street", 2, "exact"),
    ("101A N. Main St., Apt. 4", 1, "exact"),
    ("101 1/2 N Main St #4", 1, "exact"),
    ("Suite 200, 101 N Main St", 1, "exact"),
    ("101 N Main St 4B", 1, "exact"),
    ("101 N Main St 2nd Floor", 1, "exact"),
    ("101 N Main St PO Box 7", 1, "exact"),
    ("\u00a0101\u00a0N  Main\tSt ", 1, "exact"),
    ("101-103 N Main St", 1, "exact"),
    ("101 Main St N", 1, "partial"),
    ("201 Main St", 3, "partial"),
    ("101 Main St", 0, "ambiguous"),
    ("201 N Main St", 0, "number_not_found"),
    ("101 E Main St", 0, "street_not_found"),
    ("101 N Main Ave", 0, "street_not_found"),
    ("5 N Magnolia Dr", 0, "street_not_found"),
    ("5 Magnolia", 1, "partial"),
    ("5 Magnoila Drive", 1, "corrected"),
    ("5 Magnolia Drvie", 1, "corrected"),
    ("5 Magnoila Ct", 0, "street_not_found"),
    ("5 Silver Hills", 2, "partial"),
    ("5 Oak", 0, "ambiguous"),
    ("5 Oat St", 0, "street_not_found"),
    ("6 Oak St", 0, "number_not_found"),
    ("5 North Street", 3, "exact"),
    ("5 West Twenty-First Street", 1, "exact"),
    ("5 W 21 St", 1, "exact"),
    ("5 W 22nd St", 0, "street_not_found"),
    ("5 CR-140", 2, "exact"),
    ("5 County Road #140", 2, "exact"),
    ("5 Conuty Road 140", 2, "exact"),
    ("5 County Road 141", 0, "street_not_found"),
    ("5 County Road 14", 0, "street_not_found"),
    ("5 Old County Road 140", 0, "street_not_found"),
    ("5 Co Rd 7", 2, "exact"),
    ("5 Autauga County 7", 0, "street_not_found"),
    ("5 MA-14", 3, "exact"),
    ("5 Highway 14", 3, "partial"),
    ("5 U.S. 31", 1, "exact"),
    ("5 Township Road 13", 0, "street_not_found"),
    ("5 Avenue B", 0, "street_not_found"),
    ("5 Saint Marys Lane", 2, "exact"),
    ("5 Pena Boulevard", 2, "exact"),
    ("5 Terrell Rd", 3, "partial"),
    ("37-12 82nd St", 2, "exact"),
    ("3812 82 Street", 3, "exact"),
    ("39-12 82nd St", 0, "number_not_found"),
    ("N12 W150 Grid Rd", 1, "exact"),
    ("N13W150 Grid Rd", 0, "number_not_found"),
    ("99999999999999999999 Oak St", 0, "number_not_found"),
    ("5 ???", 0, "street_not_found"),
    ("P.O. Box 12", 0, "po_box"),
    ("RR 2 Box 12", 0, "po_box"),
    ("Oak St", 0, "no_house_number"),
    (" ", 0, "no_address"),
    (None, 0, "no_address"),
]


def write_county(directory, census_suffix="20"):
    names, starts, ends, parities, face_ids = zip(*RANGES, strict=True)
    left = {"TFIDL": face_ids, "LFROMHN": starts, "LTOHN": ends, "PARITYL": parities, "ZIPL": "01001"}
    right = {"TFIDR": 11, "RFROMHN": None, "RTOHN": None, "PARITYR": None, "ZIPR": None}
    areas = {
        "STATEFP": "25",
        "COUNTYFP": "013",
        "TRACTCE": ["000001", "000001", "000002", "000003"],
        "BLKGRPCE": ["1", "2", "1", "1"],
    }
    layers = {
        "addrfeat": {"FULLNAME": names, **left, **right},
        "faces": {"TFID": [11, 12, 21, 31], **{name + census_suffix: ids for name, ids in areas.items()}},
    }
    paths = []
    for layer, columns in layers.items():
        (directory / layer).mkdir()
        points = [shapely.Point(0, 0)] * len(next(iter(columns.values())))
        gpd.GeoDataFrame(columns, geometry=points, crs=4269).to_file(directory / layer / f"{layer}.shp")
        shutil.make_archive(directory / layer, "zip", directory / layer)
        paths.append(directory / f"{layer}.zip")
    return paths


@pytest.fixture(scope="module")
def county_files(tmp_path_factory):
    return write_county(tmp_path_factory.mktemp("county"))


@pytest.fixture(scope="module")
def index_path(county_files):
    path = county_files[0].with_name("index.parquet")
    build_address_index(*county_files, path)
    return path


@pytest.fixture(scope="module")
def geocoder(index_path):
    return AddressGeocoder([index_path])


def geocode_streets(geocoder, streets):
    return geocoder.geocode(pa.table({"street": streets, "zip": ["01001"] * len(streets)})).to_pylist()


def list_outcomes(results):
    return [(row["tract"] and row["tract"] - COUNTY, row["match"]) for row in results]


def test_street_lines_get_the_expected_tract_and_kind(geocoder):
    streets = [case[0] for case in CASES]
    outcomes = list_outcomes(geocode_streets(geocoder, streets))
    assert [(street, *outcome) for street, outcome in zip(streets, outcomes, strict=True)] == CASES
    assert all(kind in (MATCHED_KINDS if tract else UNMATCHED_KINDS) for tract, kind in outcomes)


def test_one_edit_is_corrected_at_every_index_of_a_name(geocoder):
    name, misspellings = "MAGNOLIA", []
    for index in range(len(name)):
        start, letter, end = name[:index], name[index], name[index + 1 :]
        misspellings += [start + end, f"{start}X{end}", f"{start}X{letter}{end}"]
        misspellings += [start + end[0] + letter + end[1:]] if end else []
    streets = [f"5 {misspelling}{suffix}" for misspelling in misspellings for suffix in ("", " Dr")]
    assert set(list_outcomes(geocode_streets(geocoder, streets))) == {(1, "corrected")}


def test_block_group_is_given_only_where_the_ranges_agree(geocoder):
    results = geocode_streets(geocoder, ["5 Magnolia Dr", "95 Magnolia Dr", "110 Magnolia Dr"])
    assert [row["block_group"] for row in results] == [250130000011, 0, 250130000012]
    assert {(row["tract"], row["vintage"]) for row in results} == {(COUNTY + 1, 2020)}


def test_zip_codes_are_read_as_spreadsheets_save_them(geocoder):
    zips = ["01001-1234", "010011234", "10011234", "1001", "1001.0", " 01001 ", "36067", "n/a", None]
    result = geocoder.geocode(pa.table({"street": ["5 Oak St"] * len(zips), "zip": zips}))
    assert result["zip"].to_pylist() == [*[1001] * 6, 36067, 0, 0]
    assert result["match"].to_pylist() == [*["exact"] * 6, "zip_not_indexed", "no_zip", "no_zip"]


def test_whole_addresses_are_split(geocoder):
    expected = {
        "101 N Main St, Agawam, MA 01001": (1, "exact"),
        "101 N Main St\nAgawam, MA 01001-1234, USA": (1, "exact"),
        "101 N Main St Apt 4 Agawam MA 01001": (1, "exact"),
        "101 N Main St Feeding Hills, Massachusetts 01001": (1, "exact"),
        "101 Main St S Agawam MA 01001": (3, "partial"),
        "5 Oak St West Springfield MA 01001": (1, "partial"),
        "5 County Road 140 Pine Level MA 01001": (2, "exact"),
        "5 County Road 140 Bypass Agawam MA 01001": (0, "street_not_found"),
        "5 Oak St 01001": (1, "exact"),
        "PO Box 12, Agawam, MA 01001": (0, "po_box"),
        "5 Oak St, Agawam, MA": (0, "no_zip"),
    }
    results = geocoder.geocode(pa.table({"address": list(expected)})).to_pylist()
    assert dict(zip(expected, list_outcomes(results), strict=True)) == expected
    assert [row["zip"] for row in results] == [*[1001] * 10, 0]


def test_results_depend_on_neither_batches_nor_threads(geocoder, monkeypatch):
    streets = [case[0] for case in CASES]
    expected = geocode_streets(geocoder, streets)
    monkeypatch.setattr(geocoder_module, "BATCH_ROWS", 30)
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda rows: geocode_streets(geocoder, rows), [streets, streets[::-1], []]))
    assert results == [expected, expected[::-1], []]


def test_vintage_is_that_of_the_faces_and_the_latest_is_preferred(index_path, tmp_path):
    earlier_path = tmp_path / "index.parquet"
    build_address_index(*write_county(tmp_path, "10"), earlier_path)
    for paths, vintage in ([earlier_path], 2010), ([earlier_path, index_path], 2020):
        assert geocode_streets(AddressGeocoder(paths), ["5 Oak St"])[0]["vintage"] == vintage


def test_wrong_files_are_refused(county_files, tmp_path):
    addrfeat_path, faces_path = county_files
    damaged_path = tmp_path / "damaged.zip"
    damaged_path.write_bytes(addrfeat_path.read_bytes()[:200])
    for paths, message in [
        ((faces_path, addrfeat_path), "Give a TIGER/Line ADDRFEAT file"),
        ((addrfeat_path, addrfeat_path), "Give a TIGER/Line FACES file"),
        ((damaged_path, faces_path), "cannot be read as a shapefile"),
    ]:
        with pytest.raises(InputError, match=message):
            build_address_index(*paths, tmp_path / "index.parquet")
    with pytest.raises(InputError, match="is not an address index"):
        AddressGeocoder([damaged_path])


@pytest.mark.usefixtures("real")
def test_addresses_typed_from_real_ranges_reach_their_tract(tmp_path):
    rng = random.Random(3)
    addresses = typed_addresses.draw_addresses(typed_addresses.read_sides(), 1000, rng)
    typed = typed_addresses.type_addresses(addresses, rng)
    build_address_index(typed_addresses.ADDRFEAT, typed_addresses.FACES, tmp_path / "index.parquet")
    result = AddressGeocoder([tmp_path / "index.parquet"]).geocode(pa.table({"address": typed["address"]}))
    tracts = result["tract"].to_numpy()
    assert (tracts == typed["tract"]).mean() >= 0.95
    assert ((tracts != typed["tract"]) & (tracts != 0)).mean() <= 0.01
