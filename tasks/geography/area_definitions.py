"""Market areas as sets of MSA/MDs, counties and tracts: the default ones, and those that the user names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.domain.counties import TRACTS_PER_COUNTY
from proxygap.tasks.domain.market import NON_METROPOLITAN
from proxygap.tasks.domain.options import MarketOptions
from proxygap.tasks.domain.states import STATES, find_state
from proxygap.tasks.geography import tract_attributes
from proxygap.tasks.geography.tract_list import read_tract_list

COUNTIES_PER_STATE = 1000


@dataclass(frozen=True, kw_only=True)
class AreaDefinition:
    """The union of `msa_keys` (from `compute_msa_keys`), `counties` and `tracts`."""

    code: str
    name: str
    msa_keys: Sequence[int] = ()
    counties: Sequence[int] = ()
    tracts: Sequence[int] = ()

    def flag_members(
        self, *, msa_keys: NDArray[Any], counties: NDArray[Any], tracts: NDArray[Any]
    ) -> NDArray[np.bool_]:
        """Whether each location, given as three arrays of the same shape, is in the area."""
        is_member = np.zeros(len(tracts), bool)
        for values, members in ((msa_keys, self.msa_keys), (counties, self.counties), (tracts, self.tracts)):
            if len(members):
                is_member |= values == members[0] if len(members) == 1 else np.isin(values, members)
        return is_member


def compute_msa_keys(msas: NDArray[Any], counties: NDArray[Any]) -> NDArray[Any]:
    """The MSA/MD or, for a non-metropolitan location, its state's FIPS code, which no MSA/MD has. 0 if unknown."""
    return np.where(msas == NON_METROPOLITAN, counties // COUNTIES_PER_STATE, msas)


def count_by_msa_key(rows: pa.Table) -> Counter[int]:
    """The applications in market counts that have a tract, by the key of `compute_msa_keys`."""
    keys = compute_msa_keys(rows["msa"].to_numpy(), rows["county"].to_numpy())
    counts = np.bincount(keys, rows["applications"].to_numpy() * (rows["tract"].to_numpy() > 0))
    return Counter(
        {key: int(counts[key]) for key in np.flatnonzero(counts).tolist() if key in STATES or key > 100}
    )


def define_msa_area(key: int, year: int) -> AreaDefinition:
    if key in STATES:
        state = STATES[key]
        code, name = f"{NON_METROPOLITAN}-{state.postal}", f"Non-metropolitan {state.name}"
    else:
        code, name = str(key), tract_attributes.get_msa_name(key, year) or f"MSA/MD {key}"
    return AreaDefinition(code=code, name=name, msa_keys=[key])


def define_named_areas(options: MarketOptions, year: int, lender_keys: Sequence[int]) -> list[AreaDefinition]:
    """The areas of `market_areas` and `market_tracts`. `lender_keys` are the MSA keys where the lender lends."""
    areas = []
    for text in dict.fromkeys(options.market_areas):
        if text.strip() == str(NON_METROPOLITAN):
            areas += [define_msa_area(key, year) for key in lender_keys if key in STATES]
        else:
            areas.append(_parse_area(text, year, lender_keys))
    if options.market_tracts:
        name, tracts = options.market_tracts.stem, read_tract_list(options.market_tracts)
        areas.append(AreaDefinition(code=name, name=name, tracts=_convert_tracts(tracts, year)))
    if repeated_codes := [code for code, count in Counter(area.code for area in areas).items() if count > 1]:
        raise InputError(f"Two market areas are named {format_values(repeated_codes)}. Name each once.")
    return areas


def _convert_tracts(tracts: Sequence[int], year: int) -> list[int]:
    known_tracts = tract_attributes.load_tract_attributes(year)["tract"]
    return tract_attributes.convert_tract_ids(np.array(tracts, np.int64), known_tracts).tolist()


def _parse_area(text: str, year: int, lender_keys: Sequence[int]) -> AreaDefinition:
    label, _, codes_text = (part.strip() for part in text.rpartition("="))
    codes = re.findall(r"[^,\s]+", codes_text) or [""]
    members: dict[str, list[int]] = {"msa": [], "county": [], "tract": []}
    for code in codes:
        level, number = _parse_area_code(code, lender_keys)
        members[level].append(number)
    if not label and len(codes) == 1 and members["msa"]:
        return define_msa_area(members["msa"][0], year)
    label = label or ",".join(codes)
    return AreaDefinition(
        code=label,
        name=f"County {members['county'][0]:05}" if members["county"] and codes == [label] else label,
        msa_keys=members["msa"],
        counties=members["county"],
        tracts=_convert_tracts(members["tract"], year),
    )


def _parse_area_code(code: str, lender_keys: Sequence[int]) -> tuple[str, int]:
    """The level (`msa`, `county` or `tract`) and the number of one code in --market-area."""
    if match := re.fullmatch(rf"{NON_METROPOLITAN}-(\w+)", code):
        return "msa", find_state(match[1]).fips
    if match := re.fullmatch(r"(?:(msa|county):)?(\d{4,5}|\d{10,11})", code.lower(), re.ASCII):
        number = int(match[2])
        if number >= COUNTIES_PER_STATE * TRACTS_PER_COUNTY:
            return "tract", number
        known_codes = tract_attributes.list_area_codes()
        known_codes["msa"] = {*known_codes["msa"], *lender_keys} - {NON_METROPOLITAN}
        levels = [
            level for level in known_codes if number in known_codes[level] and match[1] in (None, level)
        ]
        if len(levels) == 1:
            return levels[0], number
        if levels:
            raise InputError(
                f"--market-area {code} is both an MSA/MD and a county. Write msa:{code} or county:{code}."
            )
    hint = " For a file of tracts, use --market-tracts." if Path(code).suffix[1:].isalpha() else ""
    raise InputError(
        f"--market-area {code!r} is not a five-digit MSA/MD or county, an eleven-digit tract, or a state's "
        f"non-metropolitan area such as 99999-NY.{hint}"
    )
