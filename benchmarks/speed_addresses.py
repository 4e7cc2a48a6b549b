"""A million distinct addresses against a state-sized index, beside usaddress's time to parse them.

python benchmarks/speed_addresses.py

The index is Autauga County, Alabama, replicated. Each copy has its own ZIP codes and street names, so that no
parse is reused between copies, except for numbered roads.
"""

import random
import re
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

ADDRESS_COUNT = 1_000_000
COPY_COUNT = 200
SAMPLE_COUNT = 5_000
LAYOUTS = {"columns": ["street", "zip"], "address": ["address"], "no_commas": ["no_commas"]}


def rename_street(street: str, copy: int) -> str:
    """Append two letters, particular to `copy`, to the first long word of a street with no number."""
    letters = chr(ord("a") + copy // 26) + chr(ord("a") + copy % 26)
    return street if re.search(r"\d", street) else re.sub(r"\w{4,}", rf"\g<0>{letters}", street, count=1)


def write_inputs(directory: Path) -> None:
    import pandas as pd
    from typed_addresses import ADDRFEAT, FACES, draw_addresses, read_sides, type_addresses

    from proxygap.tasks.geography.addresses.index import INDEX_SCHEMA, build_address_index

    build_address_index(ADDRFEAT, FACES, directory / "county.parquet")
    index, sides, rng = pd.read_parquet(directory / "county.parquet"), read_sides(), random.Random(7)
    zips = sorted(set(index["zip"]))
    frames = []
    for copy in range(COPY_COUNT):
        new_zips = {zip_code: 30_000 + copy * len(zips) + offset for offset, zip_code in enumerate(zips)}
        names = {street: rename_street(street, copy) for street in {*sides["street"], *index["street"]}}
        rows = index.assign(zip=index["zip"].map(new_zips), street=index["street"].map(names).str.upper())
        pq.write_table(pa.Table.from_pandas(rows, INDEX_SCHEMA), directory / f"index-{copy}.parquet")
        copied_sides = sides.assign(
            zip=sides["zip"].astype(int).map(new_zips).astype(str), street=sides["street"].map(names)
        )
        count = ADDRESS_COUNT // COPY_COUNT
        typed = type_addresses(draw_addresses(copied_sides, count * 11 // 10, rng), rng)
        frames.append(typed.drop_duplicates("no_commas").drop_duplicates(["street", "zip"]).head(count))
    pd.concat(frames).sample(frac=1, random_state=7).to_parquet(directory / "typed.parquet", index=False)
    print(f"{COPY_COUNT * len(index):,} ranges, {sum(map(len, frames)):,} addresses", flush=True)


def geocode_file(directory: Path, layout: str) -> None:
    """Load the index and geocode, then write the CPU seconds and the share with the right tract."""
    from proxygap.tasks.geography.addresses.geocoder import AddressGeocoder

    typed = pq.read_table(directory / "typed.parquet", columns=[*LAYOUTS[layout], "tract"])
    geocoder = AddressGeocoder(sorted(directory.glob("index-*.parquet")))
    result = geocoder.geocode(typed if layout == "columns" else pa.table({"address": typed[layout]}))
    share = (result["tract"].to_numpy() == typed["tract"].to_numpy()).mean()
    (directory / "result.txt").write_text(f"{time.process_time()} {share}")


def main(directory: Path) -> None:
    import usaddress
    from timing import measure_cost, print_table_row

    write_inputs(directory)
    sample = pq.read_table(directory / "typed.parquet")["address"][:SAMPLE_COUNT].to_pylist()
    start_time = time.process_time()
    for address in sample:
        usaddress.parse(address)
    baseline = (time.process_time() - start_time) * ADDRESS_COUNT / SAMPLE_COUNT
    print_table_row(
        "Input", "Seconds", "CPU seconds", "Share of usaddress's CPU time", "Peak MB", "Right tract"
    )
    print_table_row("usaddress, extrapolated", "", f"{baseline:.0f}", "", "", "")
    for layout in LAYOUTS:
        cost = measure_cost([sys.executable, __file__, directory, layout])
        cpu_seconds, share = map(float, (directory / "result.txt").read_text().split())
        figures = f"{cost.seconds:.0f}", f"{cpu_seconds:.0f}", f"{cpu_seconds / baseline:.2f}"
        print_table_row(layout, *figures, f"{cost.megabytes:.0f}", f"{share:.1%}")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        geocode_file(Path(sys.argv[1]), sys.argv[2])
    else:
        with tempfile.TemporaryDirectory() as temporary_directory:
            main(Path(temporary_directory))
