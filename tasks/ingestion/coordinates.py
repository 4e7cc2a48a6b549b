"""What ingestion needs of the geocoders, which the package `geography` provides."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Protocol, overload

import pyarrow as pa
from numpy.typing import NDArray

from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.options import GeographyOptions


class Geocoder(Protocol):
    """Finds the tracts of one table's coordinates. Threads share it."""

    files: set[Path]  # the boundary files that it has read

    def assign_tracts(
        self, columns: dict[str, Any], /, *, longitude: NDArray[Any], latitude: NDArray[Any]
    ) -> None:
        """Fill `tract`, `block_group` and `county` in `columns`, on the rows that have no tract."""

    def validate_coverage(self, table_name: str, /) -> None:
        """Raise InputError if too many of the coordinates were outside every boundary."""


class AddressLookup(Protocol):
    """Finds the tracts of one table's street addresses. Threads share it."""

    files: set[Path]  # the address files that it has read
    has_index: bool

    def assign_tracts(
        self, columns: dict[str, Any], /, *, addresses: pa.Array, weights: NDArray[Any]
    ) -> pa.Array:
        """Fill `tract`, `block_group`, `zip` and `tract_vintage` in `columns`. Return each row's kind of match."""

    def flag_other_vintages(self, columns: Mapping[str, Any], /) -> NDArray[Any]:
        """Whether each row's tract was geocoded to another census than the one that its year uses."""

    def list_issues(self, table_name: str, /) -> list[Issue]:
        """The warnings on the addresses so far."""

    def close(self) -> None:
        """Release the databases that hold addresses."""


class GeocoderFactory(Protocol):
    """Makes a new geocoder, or returns None if it has no reference files and is not `required`."""

    @overload
    def __call__(self, options: GeographyOptions, /, *, required: bool) -> Geocoder | None: ...

    @overload
    def __call__(
        self, options: GeographyOptions, /, *, required: bool, source: Literal["addresses"]
    ) -> AddressLookup | None: ...
