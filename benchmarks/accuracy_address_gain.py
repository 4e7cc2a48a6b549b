"""The error of the race proxy from geocoded addresses against that from ZIP codes, on simulated applicants.

Each applicant's block group and race are drawn from the 2010 adults of Autauga County, Alabama, and the address from
the block group's TIGER/Line ranges. Denial depends on race alone.
"""

import random
import tempfile
import warnings
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
from typed_addresses import ADDRFEAT, FACES, draw_addresses, read_sides, type_addresses

import proxygap
from proxygap import data
from proxygap.tasks.domain.groups import RACES
from proxygap.tasks.simulation.names import draw_names

APPLICANT_COUNT = 20_000
BLACK, WHITE = RACES.index("black"), RACES.index("white")


def read_side_block_groups() -> pd.DataFrame:
    """`read_sides`, with each side's block group."""
    features = gpd.read_file(ADDRFEAT, ignore_geometry=True)
    faces = gpd.read_file(FACES, ignore_geometry=True).set_index("TFID")
    block_groups = faces["STATEFP10"] + faces["COUNTYFP10"] + faces["TRACTCE10"] + faces["BLKGRPCE10"]
    sides = read_sides()
    # The index of `sides` numbers the left sides of all features, and then the right sides.
    face_ids = pd.concat([features["TFIDL"], features["TFIDR"]], ignore_index=True)[sides.index]
    sides = sides.assign(block_group=block_groups[face_ids].to_numpy())
    assert (sides["block_group"].astype("int64") // 10 == sides["tract"]).all()
    return sides


def simulate_applicants(seed: int = 0) -> pd.DataFrame:
    generator, rng = np.random.default_rng(seed), random.Random(seed)
    sides = read_side_block_groups()
    adults = pd.read_parquet(data.FOLDER / "block_group_2010.parquet").set_index("geoid")
    adults = adults.loc[sorted(set(sides["block_group"])), list(RACES)]
    counts = generator.multinomial(APPLICANT_COUNT, adults.to_numpy().ravel() / adults.to_numpy().sum())
    parts = []
    for block_group, race_counts in zip(adults.index, counts.reshape(adults.shape), strict=True):
        own_sides = sides[sides["block_group"] == block_group].drop(columns="block_group")
        typed = type_addresses(draw_addresses(own_sides, race_counts.sum(), rng), rng)
        races = np.repeat(np.arange(len(RACES)), race_counts)
        parts.append(typed[["street", "zip"]].assign(block_group=block_group, race_index=races))
    applicants = pd.concat(parts, ignore_index=True)
    races = applicants["race_index"].to_numpy()
    return applicants.assign(
        last_name=draw_names(races, np.zeros_like(races), generator)["last_name"].to_pylist()
    )


def measure_errors(scores: pd.DataFrame, races: np.ndarray) -> dict[str, float]:
    """The Brier score, and the share of a Black-White gap that weighting by the probabilities misses."""
    probabilities = scores[[f"p_{race}" for race in RACES]].to_numpy(float)
    is_black = races == BLACK
    rates = is_black @ probabilities / probabilities.sum(axis=0)
    ranks = pd.Series(probabilities[:, BLACK]).rank().to_numpy()
    return {
        "brier": ((probabilities - np.eye(len(RACES))[races]) ** 2).sum(axis=1).mean(),
        "auc_black": (ranks[is_black].mean() - (is_black.sum() + 1) / 2) / (~is_black).sum(),
        "gap_missed": 1 - (rates[BLACK] - rates[WHITE]),
    }


def main() -> None:
    warnings.simplefilter("ignore")
    applicants = simulate_applicants()
    races = applicants["race_index"].to_numpy()
    with tempfile.TemporaryDirectory() as directory:
        zip_census = Path(directory, "zip_counts.csv")
        zip_counts = pd.crosstab(applicants["zip"].str[:5], pd.Categorical.from_codes(races, RACES))
        zip_counts.rename_axis(index="zcta").to_csv(zip_census)
        inputs = {
            "ZIP code": (["zip"], {}),
            "ZIP code, with the applicants' own counts": (["zip"], {"census": zip_census}),
            "Geocoded address": (["street", "zip"], {"addresses": [ADDRFEAT, FACES]}),
            "True block group": (["block_group"], {}),
        }
        errors = {
            label: measure_errors(
                proxygap.score(applicants[["last_name", *columns]], year=2019, **settings), races
            )
            for label, (columns, settings) in inputs.items()
        }
    print(pd.DataFrame(errors).T.round(3).to_string())


if __name__ == "__main__":
    main()
