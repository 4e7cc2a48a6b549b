"""Simulated loans and independent arithmetic, shared by the tests."""

import sys
import time
import zipfile
from functools import cache

import numpy as np
import pandas as pd
from click.testing import CliRunner

from proxygap import data
from proxygap.cli import main
from proxygap.tasks.estimators.sample import Sample, SampleChunk
from proxygap.tasks.simulation.applicants import Scenario
from proxygap.tasks.simulation.files import write_simulated
from proxygap.tasks.stats.chunks import Chunks

RACES = ["white", "black", "hispanic", "api", "aian", "multiracial"]
PROBABILITY_COLUMNS = [f"p_{race}" for race in RACES]


@cache
def load_census(name="tract_2010"):
    return pd.read_parquet(data.FOLDER / f"{name}.parquet").set_index("geoid")


def compute_shares(counts):
    """Each area's adult population shares by race, computed independently of the product."""
    named = [race for race in RACES if race != "hispanic"]
    allocated_other = (
        counts[named].div(counts[named].sum(axis=1), axis=0).fillna(0.2).mul(counts["other"], axis=0)
    )
    adults = (counts[named] + allocated_other).assign(hispanic=counts["hispanic"])
    return adults[RACES].div(adults.sum(axis=1), axis=0)


def make_loans(rows=1500, seed=0, year=2017, county="17031"):
    """Simulated applicants, with race sampled_tracts from their tract and 15 points fewer approvals if Black."""
    random = np.random.default_rng(seed)
    counts = load_census("tract_2010" if year < 2022 else "tract_2020")
    tract_shares = compute_shares(counts[counts.index.str.startswith(county) & (counts["population"] > 0)])
    sampled_tracts = tract_shares.iloc[random.integers(len(tract_shares), size=rows)]
    race = np.array(RACES)[
        (random.random((rows, 1)) > sampled_tracts.to_numpy().cumsum(axis=1)).sum(axis=1).clip(max=5)
    ]
    approved = random.random(rows) < 0.8 - 0.15 * (race == "black")
    return pd.DataFrame(
        {
            "activity_year": year,
            "census_tract": sampled_tracts.index,
            "action_taken": np.where(random.random(rows) < 0.1, 4, np.where(approved, 1, 3)),
            "race": np.where(random.random(rows) < 0.9, race, ""),
            "branch": random.choice(["Main", "North", "Cañón"], rows),
        }
    )


def invoke_cli(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


def get_cli_error(*arguments):
    """Assert that the CLI exits with code 2, and return its stderr."""
    result = invoke_cli(*arguments)
    assert result.exit_code == 2, result.output
    return result.stderr


def get_estimate_row(table, estimator, group="black", threshold=None, segment="all", outcome="approval"):
    keys = {"estimator": estimator, "applicant_group": group, "segment": segment, "outcome": outcome}
    rows = table[(table[list(keys)] == pd.Series(keys)).all(axis=1)]
    (_, row), *others = (rows if threshold is None else rows[rows["threshold"] == threshold]).iterrows()
    assert not others
    return row


def get_status_counts(report):
    return dict(zip(report.accounting["status"], report.accounting["rows"], strict=True))


def assert_same_tables(actual, expected):
    assert actual.tables.keys() == expected.tables.keys()
    for name, table in actual.tables.items():
        expected_table = expected.tables[name]
        if not (table.dtypes.equals(expected_table.dtypes) and table.equals(expected_table)):  # a fast path
            pd.testing.assert_frame_equal(table, expected_table, check_exact=True, obj=name)


def read_parquet_bytes(directory):
    return {path.name: path.read_bytes() for path in sorted(directory.glob("*.parquet"))}


def make_square_tracts(loans):
    """A synthetic square for each tract, and the loans with coordinates in place of tracts."""
    import geopandas as gpd
    import shapely

    number, tracts = pd.factorize(loans["census_tract"])
    row, column = np.divmod(np.arange(len(tracts)), 40)
    west, south = -88 + column / 100, 41.5 + row / 100
    shapes = gpd.GeoDataFrame(
        {"GEOID": tracts}, geometry=shapely.box(west, south, west + 0.01, south + 0.01), crs=4326
    )
    return shapes, loans.drop(columns="census_tract").assign(
        latitude=south[number] + 0.004, longitude=west[number] + 0.006
    )


def make_sample(p, y, reported=None, cluster=None, segment=None, segments=1, chunk_count=1):
    """A Sample from one row per application. By default each row is its own cluster."""
    rows, y = len(y), np.asarray(y, float)
    reported = np.full(rows, -1) if reported is None else reported
    cluster = 1 + (np.arange(rows) if cluster is None else cluster)
    segment = np.zeros(rows, int) if segment is None else segment
    order = np.lexsort([*p.T, cluster, segment])
    chunks = [
        SampleChunk.from_arrays(
            segment_count=segments,
            segment=segment[indices],
            cluster=cluster[indices],
            area_index=np.zeros(len(indices), int),
            area_probabilities=None,
            group_probabilities=p[indices].T,
            reported=reported[indices],
            n=np.ones(len(indices)),
            y=y[indices],
            is_binary=bool(np.isin(y, (0, 1)).all()),
        )
        for indices in (order[cluster[order] % chunk_count == index] for index in range(chunk_count))
    ]
    return Sample.from_chunks(Chunks.from_iterable(chunks))


def build_command(*arguments):
    """The command line that runs proxygap as a subprocess."""
    return [sys.executable, "-m", "proxygap", *map(str, arguments)]


def simulate_export(directory, **scenario):
    """A lender's export from `proxygap simulate`, as a DataFrame."""
    write_simulated(Scenario(**scenario), directory / "export.parquet", layout="lender", overwrite=True)
    return pd.read_parquet(directory / "export.parquet")


def find_files_containing(marker, directory):
    """The files under a directory that hold some text, looking inside workbooks and Parquet too."""

    def read_contents(path):
        if path.suffix == ".xlsx":
            with zipfile.ZipFile(path) as book:
                return b"".join(map(book.read, book.namelist()))
        return pd.read_parquet(path).to_csv().encode() if path.suffix == ".parquet" else path.read_bytes()

    return [
        path for path in directory.rglob("*") if path.is_file() and marker.encode() in read_contents(path)
    ]


def write_loan_file(path, **loans):
    """Write a file of simulated loans atomically."""
    make_loans(**loans).to_csv(path.with_suffix(".tmp"), index=False)
    return path.with_suffix(".tmp").rename(path)


def list_report_directories(output_directory):
    return sorted(path.parent for path in output_directory.glob("[!.]*/manifest.json"))


def wait_until(condition, timeout=30):
    """Poll `condition` until it returns a true value, and return that. `timeout` is in seconds."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"the condition was still false after {timeout} s"
        time.sleep(0.2)
    return value
