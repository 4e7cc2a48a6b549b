"""Full names, parsed by the nameparser library into the surname and first name of up to two persons."""

import re
from functools import cache, lru_cache
from string import ascii_lowercase, ascii_uppercase
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from proxygap import data

if TYPE_CHECKING:
    from nameparser import Parser

NAME_FIELDS = ("last_name", "first_name", "co_applicant_last_name", "co_applicant_first_name")
# nameparser parses one person's name. These patterns match what lenders add to it.
ANNOTATION = r"(?i)([ ,]+(trustee|et\.? ?(al|ux|vir)|\(.*\)|[-# ]*\d+)\.?)+[ ,]*$"
TRAILING_INITIAL = r"(\S \S*\w\w) [A-Za-z]\.?$"
PERSON_SEPARATOR = re.compile(r"(?i)[&/;+]| and ")
LETTER_MASK = str.maketrans(ascii_uppercase + ascii_lowercase, "Q" * 26 + "q" * 26)
MASKABLE_WORD = re.compile("[A-Za-z]{4,}|[A-HJ-UWYZ]")  # shorter words may be initials or Roman numerals
# Two words, with an optional comma after the first, and an optional middle name or initial.
SIMPLE_NAME = re.compile(r"([A-Za-z]{2,})(,?) (?:([A-Za-z]{2,}|[A-Z]\.?) )?([A-Za-z]{2,})")
GIVEN_NAME_KINDS = ("given", "familiar", "spelling")  # of nameparser's lexicon
ROMAN_NUMERAL = re.compile("(?i)[IVX]+")
CACHE_SIZE = 1 << 16
# A given name has this many bearers, and this many for each bearer of the same word as a surname.
MIN_BEARER_COUNT, MIN_GIVEN_TO_SURNAME_RATIO = 1000, 3


def split_names(full_names: pa.Array, *, is_surname_first: bool) -> dict[str, pa.Array]:
    """Return NAME_FIELDS for each row, with "" for an absent part. Each distinct name is parsed once."""
    encoded = pc.dictionary_encode(full_names)
    names = pc.replace_substring_regex(encoded.dictionary, r"[\s\pZ]+", " ")
    names = pc.replace_substring_regex(
        pc.replace_substring_regex(names, ANNOTATION, ""), TRAILING_INITIAL, r"\1"
    )
    parsed_names = [
        parse_simple_name(name, is_surname_first) or _parse_joint_name(name, is_surname_first)
        for name in names.to_pylist()
    ]
    return {
        field: pa.array([parts[index] for parts in parsed_names], pa.string()).take(encoded.indices)
        for index, field in enumerate(NAME_FIELDS)
    }


def parse_simple_name(name: str, is_surname_first: bool) -> tuple[str, str, str, str] | None:
    """Return NAME_FIELDS if `name` matches SIMPLE_NAME and only its word order matters to nameparser, or else None."""
    if not (match := SIMPLE_NAME.fullmatch(name)):
        return None
    first_word, comma, middle_word, last_word = match.groups()
    if not (_is_name_word(first_word) and _is_name_word(last_word)):
        return None
    if middle_word and not _is_name_word(middle_word.removesuffix(".")):
        return None
    if not (comma or is_surname_first):
        return last_word, first_word, "", ""
    if middle_word and len(middle_word.removesuffix(".")) == 1:
        return None
    return first_word, middle_word or last_word, "", ""


@lru_cache(4 * CACHE_SIZE)
def _is_name_word(word: str) -> bool:
    """Whether `word` cannot be a title, particle, conjunction or suffix."""
    readings = make_parser(False, True).lexicon.readings_of(word)
    return not ROMAN_NUMERAL.fullmatch(word) and all(reading.kind in GIVEN_NAME_KINDS for reading in readings)


def _parse_joint_name(name: str, is_surname_first: bool) -> tuple[str, str, str, str]:
    persons = [parse_name(text, is_surname_first) for text in PERSON_SEPARATOR.split(name)]
    (surname, first_name), *others = [person for person in persons if any(person)] or [("", "")]
    if not others:
        before_comma, _, after_comma = name.partition(",")
        is_two_persons = (  # "Jose Garcia, Ann Olson", unlike "Garcia Lopez, Maria Elena"
            " " in surname and " " in after_comma.strip() and is_given_name(surname.split()[0])
        )
        if is_two_persons and not is_surname_first and surname == before_comma:
            return *parse_name(before_comma, False), *parse_name(after_comma, False)
        return surname, first_name, "", ""
    other_surname, other_first_name = others[0]
    if not other_first_name:  # "Smith, John & Mary"
        other_surname, other_first_name = "", other_surname
    has_surname = first_name and len(surname.rstrip(".")) > 1 and not is_given_name(surname)
    if other_surname and not (has_surname or (first_name and (is_surname_first or "," in name))):
        surname, first_name = other_surname, first_name or surname  # "Mary Ann & John Smith"
    return surname, first_name, other_surname, other_first_name


def parse_name(name: str, is_surname_first: bool) -> tuple[str, str]:
    """Return one person's surname and first name. A single word is a surname.

    A nameparser call takes about 0.2 ms, and treats all words outside its lexicon alike. So those words are
    masked, and names with the same mask ("Qqqq de la Qqqq") share one call.
    """
    surname_spans, first_name_spans = _parse_spans(
        " ".join(map(_mask_word, name.split(" "))), is_surname_first
    )
    return " ".join([name[span] for span in surname_spans]), " ".join(
        [name[span] for span in first_name_spans]
    )


@lru_cache(CACHE_SIZE)
def _mask_word(word: str) -> str:
    letters = word.removesuffix(",")
    is_maskable = MASKABLE_WORD.fullmatch(letters)
    if is_maskable and not make_parser(False, True).lexicon.readings_of(letters):
        return word.translate(LETTER_MASK)
    return word


@lru_cache(CACHE_SIZE)
def _parse_spans(name: str, is_surname_first: bool) -> tuple[list[slice], list[slice]]:
    tokens = make_parser(is_surname_first, "," in name).parse(name).tokens
    spans = [(token.role.value, slice(*token.span)) for token in tokens if token.span]
    return [span for role, span in spans if role == "family"], [
        span for role, span in spans if role == "given"
    ]


@cache
def make_parser(is_surname_first: bool, has_comma: bool) -> "Parser":
    from nameparser import FAMILY_FIRST, GIVEN_FIRST, CapsSuffixes, Lexicon, Parser, Policy, Role

    policy = Policy(
        name_order=FAMILY_FIRST if is_surname_first else GIVEN_FIRST,
        lone_name_word=Role.FAMILY,
        unlisted_caps_suffixes=CapsSuffixes.OFF,
    )
    lexicon = Lexicon.default().add("o", kind="particle")  # O BRIEN
    if is_surname_first:
        lexicon = lexicon.remove("van", kind="given")  # VAN DYKE JOHN
    # A common surname is not a title (BISHOP WENDY) or, without a comma, a credential (MINH T DO).
    surnames = _read_name_counts("surnames_2010").filter(pc.field("count") >= MIN_BEARER_COUNT)
    common_surnames = set(pc.utf8_lower(surnames["name"]).to_pylist())
    for kind in ("title",) if has_comma else ("title", "credential"):
        lexicon = lexicon.remove(*common_surnames.intersection(lexicon.words(kind=kind)), kind=kind)
    return Parser(lexicon, policy)


@cache
def _read_name_counts(table_name: str) -> pa.Table:
    return pq.ParquetFile(data.FOLDER / f"{table_name}.parquet").read(["name", "count"])


def is_given_name(word: str) -> bool:
    """Whether the Census lists have `word` mainly as a first name."""
    return word.upper() in _load_given_names()


@cache
def _load_given_names() -> frozenset[str]:
    first_names, surnames = _read_name_counts("first_names_2020"), _read_name_counts("surnames_2010")
    first_names = first_names.filter(pc.greater_equal(first_names["count"], MIN_BEARER_COUNT))
    surname_counts = surnames["count"].take(pc.index_in(first_names["name"], surnames["name"])).fill_null(0)
    is_given = pc.greater(first_names["count"], pc.multiply(surname_counts, MIN_GIVEN_TO_SURNAME_RATIO))
    return frozenset(first_names["name"].filter(is_given).to_pylist())
