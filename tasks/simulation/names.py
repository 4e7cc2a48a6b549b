"""Simulated names, drawn from the bundled lists by race and sex."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from proxygap import data
from proxygap.tasks.domain.groups import RACES


@cache
def _load_name_distribution(name_list: str, by_sex: bool) -> tuple[pa.Array, Any]:
    """Return the names, and their cumulative shares by stratum (race, or race and sex). Stratum k spans k to k + 1."""
    names = pq.read_table(data.FOLDER / f"{name_list}.parquet")
    if by_sex:
        names = names.join(
            pq.read_table(data.FOLDER / "first_names_sex.parquet"), "name", join_type="inner"
        ).sort_by("name")
    else:  # a tenth of people have a surname too rare to be listed
        names = names.set_column(
            0, "name", pc.replace_substring_regex(names["name"], "^ALL OTHER.*", "UNLISTEDNAME")
        )
    counts = np.array(
        [pc.fill_null(names[f"pct_{race}"], 0).to_numpy() * names["count"].to_numpy() for race in RACES]
    )
    if by_sex:
        male, female = names["male"].to_numpy(), names["female"].to_numpy()
        counts = (counts[:, None] * np.array([male, female]) / (male + female)).reshape(-1, len(names))
    shares = counts / counts.sum(axis=1, keepdims=True)
    return pc.utf8_capitalize(names["name"]).combine_chunks(), np.cumsum(shares)


def _draw_from_list(name_list: str, by_sex: bool, stratum: Any, random: np.random.Generator) -> pa.Array:
    names, cumulative = _load_name_distribution(name_list, by_sex)
    indices = np.searchsorted(cumulative, stratum + random.random(len(stratum)), side="right")
    return names.take(indices.clip(max=len(cumulative) - 1) % len(names))


def draw_names(race: Any, is_female: Any, random: np.random.Generator) -> dict[str, pa.Array]:
    """Return the columns `first_name` and `last_name`. `race` has indices into `RACES`."""
    return {
        "first_name": _draw_from_list("first_names_mortgage", True, 2 * race + is_female, random),
        "last_name": _draw_from_list("surnames_2010", False, race, random),
    }
