"""Simulated inputs for the timings. Each is made once, and kept in the folder that PROXYGAP_BENCH names."""

import os
import tempfile
import zipfile
from collections.abc import Callable
from functools import wraps
from pathlib import Path

import numpy as np
import pandas as pd
from real_files import REAL

from proxygap import data
from proxygap.tasks.common.temporary_files import write_file_atomically
from proxygap.tasks.simulation.applicants import Scenario
from proxygap.tasks.simulation.files import write_simulated

INPUT_DIRECTORY = Path(os.environ.get("PROXYGAP_BENCH") or Path(tempfile.gettempdir()) / "proxygap-bench")
BOUNDARIES = REAL / "boundaries" / "ca_tracts_2020.parquet"


def cache_on_disk(suffix: str) -> Callable:
    def wrap_writer(write: Callable[[Path, int], None]) -> Callable[[int], Path]:
        @wraps(write)
        def get_path(rows: int) -> Path:
            path = INPUT_DIRECTORY / f"{write.__name__}-{rows}{suffix}"
            if not path.exists():
                with write_file_atomically(path) as temporary_path:
                    write(temporary_path, rows)
            return path

        return get_path

    return wrap_writer


def write_national_file(path: Path, rows: int) -> None:
    """The 99 columns of the Data Browser, with 4,500 lenders in a file of 3 million rows."""
    write_simulated(Scenario(rows=rows, seed=7, lenders=min(4500, rows // 600)), path, layout="hmda")


get_hmda_csv, get_hmda_parquet = (
    cache_on_disk(".csv")(write_national_file),
    cache_on_disk(".parquet")(write_national_file),
)


@cache_on_disk(".zip")
def get_zipped_file(path: Path, rows: int) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        archive.write(get_hmda_csv(rows), "loans.csv")


@cache_on_disk(".csv")
def get_windows_1252_file(path: Path, rows: int) -> None:
    """Windows-1252, with a letter outside ASCII on most lines."""
    with get_hmda_csv(rows).open() as plain, path.open("w", encoding="cp1252") as file:
        file.writelines(line.replace("Latino", "Latiñó") for line in plain)


@cache_on_disk(".parquet")
def get_named_export(path: Path, rows: int) -> None:
    write_simulated(Scenario(rows=rows, seed=7), path, layout="lender")


@cache_on_disk(".parquet")
def get_surnames_and_zips(path: Path, rows: int) -> None:
    areas = pd.read_parquet(data.FOLDER / "zcta_2020.parquet")
    zips = np.random.default_rng(7).choice(
        areas["geoid"], rows, p=areas["population"] / areas["population"].sum()
    )
    pd.read_parquet(get_named_export(rows), columns=["last_name", "decision"]).assign(zip=zips).to_parquet(
        path
    )


@cache_on_disk(".parquet")
def get_coordinates_file(path: Path, rows: int) -> None:
    import geopandas as gpd

    random = np.random.default_rng(7)
    centres = gpd.read_parquet(BOUNDARIES).to_crs(4326).representative_point().get_coordinates().to_numpy()
    longitude, latitude = (random.choice(centres, rows) + random.normal(0, 0.003, (rows, 2))).T
    approved = random.random(rows) < 0.8
    pd.DataFrame(
        {"year": 2024, "longitude": longitude, "latitude": latitude, "approved": approved}
    ).to_parquet(path)
