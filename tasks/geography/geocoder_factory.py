"""The geocoders that a flow passes to ingestion. Their libraries are imported only when one is needed."""

from typing import TYPE_CHECKING, Literal, overload

from proxygap.tasks.domain.options import GeographyOptions
from proxygap.tasks.geography.address_files import list_address_files
from proxygap.tasks.geography.address_lookup import AddressLookup
from proxygap.tasks.geography.census_tables import VINTAGES, list_fetched_boundaries

if TYPE_CHECKING:
    from proxygap.tasks.geography.boundaries import ReverseGeocoder


@overload
def make_geocoder(options: GeographyOptions, *, required: bool) -> "ReverseGeocoder | None": ...


@overload
def make_geocoder(
    options: GeographyOptions, *, required: bool, source: Literal["addresses"]
) -> AddressLookup | None: ...


def make_geocoder(
    options: GeographyOptions, *, required: bool, source: str = "coordinates"
) -> "ReverseGeocoder | AddressLookup | None":
    """Return a geocoder of one table's `source`, or None if it has no reference files and is not `required`."""
    if source == "addresses":
        return AddressLookup(options) if required or list_address_files(options.addresses) else None
    if not (required or options.boundaries or any(map(list_fetched_boundaries, VINTAGES))):
        return None
    from proxygap.tasks.geography.boundaries import ReverseGeocoder

    return ReverseGeocoder(options)
