"""Census adults by area and race, from which simulated applicants are drawn."""

from typing import Self

import numpy as np
import pyarrow.parquet as pq

from proxygap import data
from proxygap.tasks.common.arrays import Flags, Floats, Integers
from proxygap.tasks.domain.groups import RACES

WHITE, BLACK, HISPANIC = (RACES.index(race) for race in ("white", "black", "hispanic"))


class Population:
    """Draws follow the census counts, so an area's shares are its applicants' true race probabilities."""

    def __init__(self, geoid: Integers, counts: Floats) -> None:
        """`geoid` has shape (areas,), and `counts` has shape (areas, races), with no row of zeros."""
        self.geoid, self.counts = geoid, counts
        self.minority_share = counts[:, [BLACK, HISPANIC]].sum(axis=1) / counts.sum(axis=1)
        self._cumulative_shares = np.cumsum(counts) / counts.sum()

    @classmethod
    def read_bundled(cls, table_name: str) -> Self:
        """The inhabited areas of a bundled census table, such as `tract_2020`."""
        areas = pq.ParquetFile(data.FOLDER / f"{table_name}.parquet").read()
        counts = np.column_stack([areas[race].to_numpy() for race in RACES]).astype(float)
        is_inhabited = counts.sum(axis=1) > 0
        return cls(areas["geoid"].cast("int64").to_numpy()[is_inhabited], counts[is_inhabited])

    def select_areas(self, is_selected: Flags) -> Self:
        return type(self)(self.geoid[is_selected], self.counts[is_selected])

    def rank_regions(self, region: Integers) -> Integers:
        """The distinct values of `region`, which has one element for each area, from the most adults to the fewest."""
        regions, region_index = np.unique(region, return_inverse=True)
        return regions[np.argsort(-np.bincount(region_index, self.counts.sum(axis=1)), kind="stable")]

    def draw_adults(self, random: np.random.Generator, row_count: int) -> tuple[Integers, Integers]:
        """Each adult's index into `geoid`, and index into `RACES`."""
        flat_index = np.searchsorted(self._cumulative_shares, random.random(row_count), side="right")
        return np.divmod(flat_index.clip(max=len(self._cumulative_shares) - 1), len(RACES))


def flag_affected_groups(race: Integers) -> Flags:
    """Whether each index into `RACES` is Black or Hispanic, the groups that every injected gap applies to."""
    return np.isin(race, [BLACK, HISPANIC])
