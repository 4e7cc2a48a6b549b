"""The geocoder's accuracy in Autauga County, Alabama: python benchmarks/accuracy_addresses.py"""

import random
import tempfile
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from real_files import REAL
from timing import print_table_row
from typed_addresses import ADDRFEAT, FACES, RATES, Address, draw_addresses, read_sides, type_addresses

from proxygap.tasks.geography.addresses.geocoder import AddressGeocoder
from proxygap.tasks.geography.addresses.index import build_address_index

ADDRESS_COUNT = 20_000
SEED = 7


def geocode_frame(geocoder: AddressGeocoder, typed: pd.DataFrame, line: str = "street") -> pd.DataFrame:
    columns = (
        {"street": typed["street"], "zip": typed["zip"]} if line == "street" else {"address": typed[line]}
    )
    result = geocoder.geocode(pa.table(columns)).to_pandas()
    return typed.reset_index(drop=True).assign(geocoded_tract=result["tract"], match=result["match"])


def print_rates(label: str, result: pd.DataFrame) -> None:
    is_right, is_unmatched = result["geocoded_tract"] == result["tract"], result["geocoded_tract"] == 0
    rates = (is_right.mean(), (~is_right & ~is_unmatched).mean(), is_unmatched.mean())
    print_table_row(label, f"{len(result):,}", *(f"{rate:.2%}" for rate in rates))


def draw_absent_numbers(sides: pd.DataFrame, rng: random.Random) -> list[Address]:
    """Real streets with a number above every range of the ZIP code's streets of that name. No tract is right."""
    # A road has several published names, so they are grouped by its number, or else its first word.
    names = sides["street"].str.extract(r"(\d+)")[0].fillna(sides["street"].str.extract(r"(\w{2,})")[0])
    tops = sides[["start", "end"]].max(axis=1).groupby([names, sides["zip"]]).transform("max")
    highest = tops.groupby([sides["street"], sides["zip"]]).max()
    return [
        address._replace(number=highest[address.street, address.zip] + rng.randint(1, 500), tract=-1)
        for address in draw_addresses(sides, ADDRESS_COUNT // 4, rng)
    ]


def geocode_held_out_streets(sides: pd.DataFrame, index_path: Path, rng: random.Random) -> pd.DataFrame:
    """Remove a fifth of the street names from the index, as if newly built, and geocode addresses on them."""
    names = sorted(set(sides["street"]))
    held_out = rng.sample(names, len(names) // 5)
    index = pq.read_table(index_path)
    is_kept = ~index["street"].to_pandas().isin([name.upper() for name in held_out])
    reduced_path = index_path.with_name("reduced.parquet")
    pq.write_table(index.filter(is_kept.to_numpy()), reduced_path)
    addresses = draw_addresses(sides[sides["street"].isin(held_out)], ADDRESS_COUNT // 4, rng)
    return geocode_frame(AddressGeocoder([reduced_path]), type_addresses(addresses, rng))


def read_branches() -> pd.DataFrame:
    """The county's bank branches, each with the tract that contains the FDIC's coordinates."""
    columns = {"ADDRESBR": "street", "ZIPBR": "zip", "SIMS_LONGITUDE": "x", "SIMS_LATITUDE": "y"}
    path = REAL / "branches" / "fdic_sod_2023.csv.gz"
    rows = pd.read_csv(path, usecols=[*columns, "STCNTYBR"], dtype={"ZIPBR": str}, encoding="latin-1")
    rows = rows[rows["STCNTYBR"] == 1001].rename(columns=columns)
    faces = gpd.read_file(FACES)
    points = gpd.GeoDataFrame(rows, geometry=gpd.points_from_xy(rows["x"], rows["y"]), crs=faces.crs)
    joined = points.sjoin(faces, how="left")
    tracts = (joined["STATEFP10"] + joined["COUNTYFP10"] + joined["TRACTCE10"]).fillna("-1").astype("int64")
    return rows.assign(tract=tracts)


def main(index_path: Path) -> None:
    rng = random.Random(SEED)
    build_address_index(ADDRFEAT, FACES, index_path)
    geocoder, sides = AddressGeocoder([index_path]), read_sides()
    typed = type_addresses(draw_addresses(sides, ADDRESS_COUNT, rng), rng)
    result = geocode_frame(geocoder, typed)
    print_table_row("Addresses", "Count", "Right tract", "Wrong tract", "No tract")
    print_rates("Street and ZIP code columns", result)
    print_rates("One column", geocode_frame(geocoder, typed, "address"))
    print_rates("One column, no commas", geocode_frame(geocoder, typed, "no_commas"))
    for variation in RATES:
        print_rates(f"Columns: {variation}", result[result[variation]])
    print_rates("Street name removed from the index", geocode_held_out_streets(sides, index_path, rng))
    absent_numbers = type_addresses(draw_absent_numbers(sides, rng), rng)
    print_rates("Number above the street's ranges", geocode_frame(geocoder, absent_numbers))
    branches = geocode_frame(geocoder, read_branches())
    print_rates("Bank branches", branches)
    print(branches[["street", "zip", "tract", "geocoded_tract", "match"]].to_string(index=False))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        main(Path(directory) / "index.parquet")
