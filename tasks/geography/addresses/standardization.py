"""Standardize a street name, typed or published, with scourgify's tables of USPS Publication 28.

The components come from token positions, not from usaddress's tagger, whose labels change with the spelling:
two spellings of one street must give the same components. The tagger separates a street from its city.
"""

import re
from difflib import get_close_matches
from functools import lru_cache
from typing import NamedTuple

import usaddress
from scourgify import address_constants as usps

STATE_NAMES = sorted({*usps.STATE_ABBREVIATIONS, *usps.STATE_ABBREVIATIONS.values()})
STATE_PATTERN = "|".join(STATE_NAMES)
# The designators that are also common in street names do not mark a unit.
UNIT_PATTERN = "|".join(
    sorted(
        {*usps.OCCUPANCY_TYPE_ABBREVIATIONS, *usps.OCCUPANCY_TYPE_ABBREVIATIONS.values(), "PMB", "FLR"}
        - {"#", "KEY", "PIER", "SIDE", "STOP", "FRONT"}
    )
)
DIRECTIONS = usps.DIRECTIONAL_REPLACEMENTS | {short: short for short in usps.LONGHAND_DIRECTIONALS}
# Every spelling of a suffix maps to its full word, against which a misspelling is measured.
SUFFIXES = {
    spelling: usps.LONGHAND_STREET_TYPES.get(short, short)
    for variant, short in (usps.STREET_TYPE_ABBREVIATIONS | {"LP": "LOOP", "RT": "RTE"}).items()
    for spelling in (variant, short, usps.LONGHAND_STREET_TYPES.get(short, short))
}
# After a direction alone these are suffixes (North Street); any other is a name (North Park).
COMMON_SUFFIXES = {"STREET", "AVENUE", "DRIVE", "LANE", "BOULEVARD", "PLACE", "COURT", "CIRCLE", "ROAD"}
ORDINAL_WORDS = (
    "FIRST SECOND THIRD FOURTH FIFTH SIXTH SEVENTH EIGHTH NINTH TENTH ELEVENTH TWELFTH THIRTEENTH FOURTEENTH "
    "FIFTEENTH SIXTEENTH SEVENTEENTH EIGHTEENTH NINETEENTH"
)
ORDINALS = {word: number for number, word in enumerate(ORDINAL_WORDS.split(), 1)}
TENS_STEMS = ("TWENT", "THIRT", "FORT", "FIFT", "SIXT", "SEVENT", "EIGHT", "NINET")
TENS = {f"{stem}Y": 10 * digit for digit, stem in enumerate(TENS_STEMS, 2)}
ORDINALS |= {f"{word[:-1]}IETH": number for word, number in TENS.items()}
COMPOUND_ORDINAL = re.compile(rf"\b(?:({'|'.join(TENS)}) ?)?({'|'.join(ORDINALS)})\b")
# ST and DR inside a name are Saint and Doctor, so those words get the same standard form.
NAME_WORDS = SUFFIXES | {"SAINT": "STREET", "DOCTOR": "DRIVE", "JUNIOR": "JR", "BUS": "BUSINESS"}

DIRECTION_PATTERN = "|".join(DIRECTIONS)
ROAD_QUALIFIERS = ("OLD", "NEW", "BUSINESS", "ALT", "ALTERNATE")
ROAD_KEYWORDS = ("COUNTY", "STATE", "HIGHWAY", "ROUTE")
ROAD_WORD = "(?:HIGHWAY|ROUTE|ROAD)"
NUMBERED_ROAD = re.compile(
    rf"""(?P<before>(?:(?:{"|".join(ROAD_QUALIFIERS)})\ )*)
    (?:HIGHWAY|ROUTE|CO  # CO alone may be Colorado or County
      |(?P<COUNTY>(?:(?P<county_name>[A-Z]+(?:\ [A-Z]+)?)\ )??(?:COUNTY|CNTY|CO|CR|CORD)(?:\ {ROAD_WORD})?)
      |(?P<US>(?:US|U\ S|UNITED\ STATES)(?:\ {ROAD_WORD})?)
      |(?P<INTERSTATE>(?:I|IH|INTERSTATE)(?:\ HIGHWAY)?)
      |(?P<FARM>(?:FM|FARM\ TO\ MARKET|FARM)(?:\ ROAD)?)
      |(?P<STATE>(?:STATE|SR|SH|{STATE_PATTERN.replace(" ", "[ ]")})(?:\ STATE)?(?:\ {ROAD_WORD})?
        |STREET\ {ROAD_WORD}))
    \ (?:NO\ )?(?P<number>\d+)(?P<after>(?:\ .*)?)""",
    re.VERBOSE,
)
ROAD_SYSTEMS = ("COUNTY", "US", "INTERSTATE", "FARM", "STATE")
# After a suffix or a road's number, these continue the street.
CONTINUING_SUFFIXES = {*COMMON_SUFFIXES, "BYPASS", "BUSINESS", "EXTENSION", "LOOP", "SPUR", "HIGHWAY"}
STREET_WORDS = {word for word, full_word in NAME_WORDS.items() if full_word in CONTINUING_SUFFIXES}
STREET_WORDS |= set(ROAD_QUALIFIERS)
# A unit with no designator, as in MAIN ST 4B or HIGHWAY 9 4B. After ROAD, it may be the road's own number.
BARE_UNIT = re.compile(
    rf"(?:(?P<name>\w+) (?!(?:{DIRECTION_PATTERN}) )(?P<suffix>[A-Z]+)\.?(?= )|\d(?=(?: [A-Z]+)? \d+[A-Z]$))"
    rf"(?: (?:{DIRECTION_PATTERN}))?(?P<unit> \d+[A-Z]?)$"
)
LAST_LINE_LABELS = ("PlaceName", "StateName", "ZipCode", "CountryName")


class Street(NamedTuple):
    """The components of a street name. An absent component is the empty string."""

    predirection: str
    name: str  # without spaces, so that MC QUEEN equals MCQUEEN
    suffix: str  # for a numbered road, its system, such as COUNTY
    postdirection: str
    county_name: str  # of a numbered road, such as AUTAUGA in AUTAUGA COUNTY 40
    identifiers: str  # the name's numbers, letters and directions, which a spelling correction must preserve


def standardize_street(text: str) -> Street:
    """Split `text`, which is upper-case ASCII with no house number or unit, into standard components."""
    tokens = _tokenize_street(_remove_bare_unit(text))
    predirection = postdirection = suffix = county_name = ""
    if len(tokens) > 1 and tokens[-1] in DIRECTIONS and not _is_common_suffix(tokens[:-1]):
        postdirection = DIRECTIONS[tokens.pop()]
    if len(tokens) > 1 and tokens[0] in DIRECTIONS and not _is_common_suffix(tokens[1:]):
        predirection = DIRECTIONS[tokens.pop(0)]
    has_suffix = len(tokens) > 1 and tokens[-1] in SUFFIXES
    road = _parse_numbered_road(tokens)
    tokens = [NAME_WORDS.get(token, token) for token in tokens]
    if road:
        suffix = next((system for system in ROAD_SYSTEMS if road[system]), "")
        county_name = road["county_name"] or ""
        tokens = f"{road['before']} HIGHWAY {road['number']} {road['after']}".split()
    elif has_suffix:
        suffix = tokens.pop()
    identifiers = [token for token in tokens if token.isdigit() or len(token) == 1 or token in DIRECTIONS]
    if len(tokens) > 1 and len(tokens[-1]) == 2:  # COUNTY ROAD KK
        identifiers.append(tokens[-1])
    name = "".join(f"<{token}>" if token.isdigit() else token for token in tokens)
    return Street(predirection, name, suffix, postdirection, county_name, " ".join(identifiers))


def _remove_bare_unit(text: str) -> str:
    match = BARE_UNIT.search(text)
    if not match:
        return text
    is_unit = not match["name"] or (
        match["name"] not in DIRECTIONS and SUFFIXES.get(match["suffix"]) in COMMON_SUFFIXES - {"ROAD"}
    )
    return text[: match.start("unit")] if is_unit else text


def _tokenize_street(text: str) -> list[str]:
    """Split at punctuation and between letters and digits, and write ordinals as plain numbers."""
    text = re.sub(r"[.'`]", "", re.sub(r"\.(?=[A-Z]{2})", " ", text)).replace("&", " AND ")
    text = re.sub(r"(?<=\d)(?:ST|ND|RD|TH)\b", "", text)
    text = " ".join(re.findall(r"[A-Z]+|\d+", text))
    text = COMPOUND_ORDINAL.sub(lambda match: str(TENS.get(match[1], 0) + ORDINALS[match[2]]), text)
    return [token.lstrip("0") or "0" for token in text.split()]


def _is_common_suffix(tokens: list[str]) -> bool:
    return len(tokens) == 1 and SUFFIXES.get(tokens[0]) in COMMON_SUFFIXES


def _parse_numbered_road(tokens: list[str]) -> re.Match[str] | None:
    """Match NUMBERED_ROAD, after correcting the spelling of words such as COUNTY before the number."""
    number_index = next((index for index, token in enumerate(tokens) if token.isdigit()), 0)
    if not number_index:
        return None
    words = [_standardize_road_word(token) for token in tokens[:number_index]]
    words += [NAME_WORDS.get(token, token) for token in tokens[number_index:]]
    return NUMBERED_ROAD.fullmatch(" ".join(words))


@lru_cache(maxsize=10_000)
def _standardize_road_word(token: str) -> str:
    if token == "CR" or token in STATE_NAMES:  # as suffixes, CR is Creek and CT is Court
        return token
    return NAME_WORDS.get(token) or next(
        iter(get_close_matches(token, ROAD_KEYWORDS, n=1, cutoff=0.8)), token
    )


def remove_last_line(text: str) -> str:
    """Return the street of `text`, which may go on to a city and state with no comma before them."""
    words = text.replace(",", " ").split()
    end = _find_street_end(words)
    next_word = "".join(words[end : end + 1]).strip(".")
    if end and next_word in DIRECTIONS:
        return " ".join(words[: end + 1])
    if end and len(next_word) != 1 and next_word not in STREET_WORDS:
        return " ".join(words[:end])
    if end and next_word in STREET_WORDS and next_word not in ("ST", "SAINT"):  # St Louis is a city
        end += 1
    # The tagger was trained on whole addresses, so it gets a placeholder house number and ZIP code.
    street_tokens: list[str] = []
    for token, label in usaddress.parse(f"100 {text} 12345")[1:-1]:
        if label in LAST_LINE_LABELS and len(street_tokens) >= max(end, 1):
            break
        street_tokens.append(token)
    return " ".join(street_tokens)


def _find_street_end(words: list[str]) -> int:
    """Return the count of words through a final number or the only common suffix, or 0 if there is neither."""
    suffixes = [end for end, word in enumerate(words[1:], 2) if _is_common_suffix([word.strip(".")])]
    numbers = [end for end, word in enumerate(words, 1) if re.search(r"\d[A-Z]?$", word)]
    if numbers and numbers[-1] > max(suffixes, default=1 if words[0][0].isdigit() else 0):
        return numbers[-1]
    return suffixes[0] if len(suffixes) == 1 and words[suffixes[0] - 2] not in DIRECTIONS else 0
