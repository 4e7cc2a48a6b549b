"""Simulated addresses on real TIGER/Line ranges, typed in everyday ways. Nothing here imports the geocoder."""

import random
import re
import string
from typing import NamedTuple

import geopandas as gpd
import pandas as pd
from real_files import REAL

ADDRFEAT, FACES = (REAL / "addresses" / f"tl_2019_01001_{layer}.zip" for layer in ("addrfeat", "faces"))
DIRECTIONS = {"N": "North", "S": "South", "E": "East", "W": "West"}
SUFFIXES = {
    "St": ["Street", "St.", "Str"],
    "Rd": ["Road", "Rd."],
    "Dr": ["Drive", "Dr.", "Drv"],
    "Ave": ["Avenue", "Av", "Ave."],
    "Ln": ["Lane", "Ln."],
    "Ct": ["Court", "Ct.", "Crt"],
    "Cir": ["Circle", "Cir.", "Circ"],
    "Blvd": ["Boulevard", "Blvd."],
    "Pl": ["Place", "Pl."],
    "Trl": ["Trail", "Tr"],
    "Way": ["Wy"],
    "Loop": ["Lp"],
    "Pkwy": ["Parkway", "Pky"],
    "Rdg": ["Ridge"],
    "Ter": ["Terrace", "Terr"],
    "Cv": ["Cove"],
    "Xing": ["Crossing"],
    "Trce": ["Trace"],
    "Lndg": ["Landing"],
}
ROAD_SPELLINGS = {
    r"(Co Rd|Autauga County) ": [
        "County Road ",
        "County Rd ",
        "CR ",
        "CR-",
        "Co. Rd. ",
        "Autauga County Road ",
    ],
    r"State Rte ": ["State Route ", "Highway ", "Hwy ", "AL-", "Alabama Highway ", "SR "],
    r"US Hwy ": ["US Highway ", "U.S. ", "US-", "Highway ", "Hwy "],
}
ORDINALS = {
    "2nd": "Second",
    "3rd": "Third",
    "4th": "Fourth",
    "5th": "Fifth",
    "6th": "Sixth",
    "7th": "Seventh",
}
UNITS = [" Apt {}", ", Apt. {}", " #{}", " Unit {}B", " Suite {}00", " Lot {}", " Apt C", ", # {}", " {}A"]
CITIES = ["Prattville", "Autaugaville", "Deatsville", "Billingsley", "Pine Level", "Marbury", "West Point"]
# Each variation's probability, independent of the others. These are assumptions, not measured rates.
RATES = {
    "spelled out": 0.5,
    "unit": 0.2,
    "no suffix": 0.1,
    "no direction": 0.1,
    "misspelled": 0.1,
    "ZIP+4": 0.2,
    "other case": 0.5,
}


class Address(NamedTuple):
    number: int
    street: str
    zip: str
    tract: int


def read_sides() -> pd.DataFrame:
    """One row per side of a segment with plain house numbers: its street, ZIP code, range and tract."""
    features = gpd.read_file(ADDRFEAT, ignore_geometry=True)
    faces = gpd.read_file(FACES, ignore_geometry=True).set_index("TFID")
    tracts = (faces["STATEFP10"] + faces["COUNTYFP10"] + faces["TRACTCE10"]).astype("int64")
    sides = [
        pd.DataFrame(
            {
                "street": features["FULLNAME"],
                "zip": features[f"ZIP{side}"],
                "start": pd.to_numeric(features[f"{side}FROMHN"], errors="coerce"),
                "end": pd.to_numeric(features[f"{side}TOHN"], errors="coerce"),
                "tract": features[f"TFID{side}"].map(tracts),
            }
        )
        for side in "LR"
    ]
    return pd.concat(sides, ignore_index=True).dropna().astype({"start": int, "end": int, "tract": "int64"})


def draw_addresses(sides: pd.DataFrame, count: int, rng: random.Random) -> list[Address]:
    """Draw a side uniformly, and a house number uniformly within it."""
    return [
        Address(rng.randrange(min(start, end), max(start, end) + 1, 2), street, zip_code, tract)
        for street, zip_code, start, end, tract in rng.choices(list(sides.itertuples(index=False)), k=count)
    ]


def misspell_word(word: str, rng: random.Random) -> str:
    index, letter = rng.randrange(len(word) - 1), rng.choice(string.ascii_lowercase)
    first, second = word[index : index + 2]
    pair = rng.choice([first, second + first, first + letter, first + letter + second])
    return word[:index] + pair + word[index + 2 :]


def type_street(street: str, variations: set[str], rng: random.Random) -> tuple[str, set[str]]:
    """Return the street as typed, and those of `variations` that did not apply to it."""
    words = street.split()
    applied = set()
    if "no direction" in variations and len(words) > 2 and DIRECTIONS.keys() & set(words):
        words = [word for word in words if word not in DIRECTIONS]
        applied.add("no direction")
    if "no suffix" in variations and len(words) > 1 and words[-1] in SUFFIXES:
        words.pop()
        applied.add("no suffix")
    if "spelled out" in variations:
        text = " ".join(words)
        for pattern, spellings in ROAD_SPELLINGS.items():
            text = re.sub(f"^{pattern}", rng.choice(spellings), text)
        *words, last = (DIRECTIONS.get(word) or ORDINALS.get(word, word) for word in text.split())
        words.append(rng.choice(SUFFIXES.get(last, [last])))
        applied.add("spelled out")
    long_words = [index for index, word in enumerate(words) if len(word) >= 5 and word.isalpha()]
    if "misspelled" in variations and long_words:
        index = rng.choice(long_words)
        words[index] = misspell_word(words[index], rng)
        applied.add("misspelled")
    return " ".join(words), {"no direction", "no suffix", "spelled out", "misspelled"} - applied


def type_addresses(addresses: list[Address], rng: random.Random) -> pd.DataFrame:
    """Columns: `street`, `zip`, the one-line `address` with and without commas, `tract` and the variations."""
    rows = []
    for address in addresses:
        variations = {name for name, rate in RATES.items() if rng.random() < rate}
        street, unused = type_street(address.street, variations, rng)
        line = f"{address.number} {street}"
        if "unit" in variations:
            line += rng.choice(UNITS).format(rng.randint(1, 40))
        if "other case" in variations:
            line = rng.choice([line.upper(), line.lower()])
        zip_code = address.zip
        if "ZIP+4" in variations:
            zip_code += f"{rng.choice(['-', '-', ''])}{rng.randrange(10_000):04}"
        full_address = f"{line}, {rng.choice(CITIES)}, {rng.choice(['AL', 'AL', 'Alabama'])} {zip_code}"
        flags = [name in variations - unused for name in RATES]
        rows.append((line, zip_code, full_address, full_address.replace(",", ""), address.tract, *flags))
    return pd.DataFrame(rows, columns=["street", "zip", "address", "no_commas", "tract", *RATES])
