"""States, by FIPS code, postal code or name."""

import csv
from dataclasses import dataclass

from proxygap import data
from proxygap.tasks.common.errors import InputError

CONNECTICUT, PUERTO_RICO = 9, 72  # FIPS codes


@dataclass(frozen=True, kw_only=True)
class State:
    fips: int
    postal: str
    name: str


STATES = {
    int(fips): State(fips=int(fips), postal=postal, name=name)
    for fips, postal, name in list(csv.reader((data.FOLDER / "states.csv").read_text().splitlines()))[1:]
}
STATE_BY_SPELLING = {
    spelling.casefold(): state
    for state in STATES.values()
    for spelling in (str(state.fips), state.postal, state.name)
}


def find_state(text: str) -> State:
    """Return the state with the FIPS code, postal code or name `text`, or raise InputError."""
    state = STATE_BY_SPELLING.get(text.strip().casefold().lstrip("0"))
    if state is None:
        raise InputError(f"{text!r} is not a state. Give a postal code such as IL.")
    return state
