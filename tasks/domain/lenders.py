"""HMDA filers by LEI and by name, from the bundled list."""

import re
from dataclasses import dataclass
from functools import cache, lru_cache

import pyarrow.parquet as pq

from proxygap import data
from proxygap.tasks.common.errors import InputError

LENDERS_PATH = data.FOLDER / "lenders.parquet"
LENDER_ID_PATTERN = r"[A-Z0-9]{18}\d\d|[\d-]+"  # an LEI, or a pre-2018 id
MAX_LISTED_CANDIDATES = 20


@dataclass(frozen=True, kw_only=True)
class Lender:
    lei: str
    name: str
    state: str  # of its headquarters
    fdic_certificate: int | None


@cache
def _load_lender_history() -> list[Lender]:
    """One record for each name and certificate that an LEI has had, oldest first."""
    rows = pq.ParquetFile(LENDERS_PATH).read(["lei", "name", "state", "fdic_certificate"]).to_pylist()
    return [Lender(**row) for row in rows]


@cache
def load_lenders() -> dict[str, Lender]:
    """Each LEI's latest record."""
    return {lender.lei: lender for lender in _load_lender_history()}


def get_lender_name(lei: str) -> str | None:
    """The latest name of `lei`, or None if the bundled list lacks it."""
    lender = load_lenders().get(lei)
    return lender.name if lender else None


def resolve_lender_id(text: str, flag: str) -> str:
    """The LEI of the lender that `text` names, or `text` in upper case if it is an id or matches no name.

    A whole name, current or former, takes precedence over a part of one. Raises InputError, naming `flag`, if
    several lenders match.
    """
    lender_id, name_key = text.strip().upper(), _normalize_name(text)
    if re.fullmatch(LENDER_ID_PATTERN, lender_id) or not name_key:
        return lender_id
    names = [(lender.lei, _normalize_name(lender.name)) for lender in _load_lender_history()]
    leis = {lei for lei, name in names if name == name_key}
    leis = leis or {lei for lei, name in names if f" {name_key} " in f" {name} "}
    if len(leis) <= 1:
        return next(iter(leis), lender_id)
    candidates = sorted((load_lenders()[lei] for lei in leis), key=lambda lender: (lender.name, lender.lei))
    lines = [f"  {lender.lei}  {lender.name} ({lender.state})" for lender in candidates]
    if len(lines) > MAX_LISTED_CANDIDATES:
        lines[MAX_LISTED_CANDIDATES:] = [f"  and {len(lines) - MAX_LISTED_CANDIDATES:,} more"]
    raise InputError("\n".join([f"{flag} {text!r} matches {len(leis):,} lenders. Give one LEI:", *lines]))


@lru_cache(2**14)
def is_same_lender(stated_id: str, given_id: str) -> bool:
    """Whether a file's `stated_id` is `given_id`. A pre-2018 id may lack its leading zeros or its agency code."""
    if stated_id == given_id or not (stated_id and given_id):
        return bool(stated_id) and stated_id == given_id
    forms = [_split_agency_code(lender_id) for lender_id in (stated_id, given_id)]
    (stated_agency, stated_respondent), (given_agency, given_respondent) = forms
    return (stated_respondent == given_respondent and "" in (stated_agency, given_agency)) or forms[
        0
    ] == forms[1]


def _split_agency_code(lender_id: str) -> tuple[str, str]:
    """The agency code, or "" if there is none, and the respondent id without leading zeros."""
    if lender_id[1:2] == "-":
        return lender_id[0], lender_id[2:].lstrip("0")
    return "", lender_id.lstrip("0")


def _normalize_name(name: str) -> str:
    """Lower-case words without punctuation, with the usual abbreviations of a charter type expanded."""
    words = re.sub(r"[\W_]+", " ", re.sub(r"[.'\u2019]", "", name.casefold()).replace("&", " and ")).strip()
    return re.sub(r"\bfcu$", "federal credit union", re.sub(r"\bn ?a$", "national association", words))
