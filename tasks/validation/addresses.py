"""Rules on street addresses and the address index. No parameter holds any part of an address."""

from collections.abc import Sequence
from typing import Any

from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.validation.rule import Rule, Stage


def check_address_columns(*, name: str, headers: Sequence[str]) -> Parameters | None:
    """A file has no tracts, and its headers do not show which column is the applicant's address. With `--addresses`,
    this is an open question instead.
    """
    return {"name": name, "headers": list(headers)} if headers else None


ADDRESS_COLUMN_UNDECLARED = Rule(
    code="address_column_undeclared",
    stage=Stage.reading,
    severity=Severity.warning,
    check=check_address_columns,
    message="No street address of {name} was used, since its headers do not show which is the applicant's: "
    "{headers:list}. Name it with --column street_address=HEADER, or add --column street_address= for none.",
)


def check_address_index(*, row_count: int, **labels: Any) -> Parameters | None:
    """Rows that have an address and no tract are in an area with no address index."""
    return {"row_count": row_count, **labels} if row_count else None


ADDRESS_INDEX_MISSING = Rule(
    code="address_index_missing",
    stage=Stage.reading,
    severity=Severity.warning,
    check=check_address_index,
    message="{row_count:,} addresses of {name} were not geocoded, since there is no address index for {counties}. "
    "They use their ZIP codes, which are less accurate than tracts. Get the index with: proxygap fetch addresses "
    "{flags}",
)


def check_address_vintage(*, row_count: int, **labels: Any) -> Parameters | None:
    """Addresses were geocoded to the tracts of another census than the one that their year, or `--vintage`, uses."""
    return {"row_count": row_count, **labels} if row_count else None


ADDRESS_VINTAGE_DIFFERS = Rule(
    code="address_vintage_differs",
    stage=Stage.reading,
    severity=Severity.warning,
    check=check_address_vintage,
    message="{row_count:,} addresses of {name} were geocoded to {index_vintage} tracts, but their year uses the "
    "{expected_vintage} census. The proxy and the maps use the {index_vintage} census for them, and a market "
    "comparison counts them as having no tract. proxygap fetch addresses --vintage chooses the census.",
)
