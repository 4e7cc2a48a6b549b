"""Choose a table's address columns, and fill the geography of its rows from them."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from proxygap.tasks.common.checksums import describe_file
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.counties import TRACTS_PER_COUNTY
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.source_profile import SourceProfile
from proxygap.tasks.formats import parsing
from proxygap.tasks.ingestion.candidates import CandidateFinder
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.coordinates import GeocoderFactory
from proxygap.tasks.validation.addresses import ADDRESS_COLUMN_UNDECLARED

STREET_ADDRESS = "street_address"


class AddressParser:
    """Geocodes one table's addresses. `roles` is empty if it uses none. Threads share it."""

    def __init__(
        self,
        columns: ColumnMapping,
        options: IngestionOptions,
        make_geocoder: GeocoderFactory,
        *,
        scoring: bool,
    ) -> None:
        self._columns, self._options, self._scoring = columns, options, scoring
        self._is_requested = bool(options.addresses or options.columns.get(STREET_ADDRESS))
        self._match_counts: list[Counter[str]] = []  # one per chunk, since threads append to it
        self._undeclared_headers: list[str] = []
        self.roles: list[str] = []
        has_tracts = bool(columns.filter_present_roles("census_tract", "block_group"))
        if not self._is_requested and not self._can_use_unasked(has_tracts=has_tracts):
            return
        finder = CandidateFinder(columns, columns.table.header, options, scoring=scoring)
        if candidates := finder.find_candidates(STREET_ADDRESS):
            if not has_tracts and "latitude" not in columns:
                self._undeclared_headers = list(candidates)
            return
        if not (columns.is_unambiguous(STREET_ADDRESS) or (self._is_requested and STREET_ADDRESS in columns)):
            if options.addresses and not has_tracts and STREET_ADDRESS not in columns.configured_roles:
                raise columns.make_missing_error(
                    "no address column for --addresses to geocode. Name it with --column street_address=HEADER."
                )
            return
        # Without an index, an address still gives a ZIP code, which a file with tracts can do without.
        geocoder = make_geocoder(options, required=self._is_requested or not has_tracts, source="addresses")
        if geocoder:
            self._geocoder = geocoder
            self.roles = [STREET_ADDRESS]

    def _can_use_unasked(self, *, has_tracts: bool) -> bool:
        """Sex is scored without geography, and --cfpb takes a file's own geocoding as final."""
        options = self._options
        is_geocoded = has_tracts or "geocode_precision" in self._columns
        return not (self._scoring and "race" not in options.attributes) and not (options.cfpb and is_geocoded)

    def assign_tracts(
        self, columns: dict[str, Any], by_role: Mapping[str, pa.Array], weights: NDArray[Any] | None = None
    ) -> None:
        """Fill the geography in `columns` on the rows that have no tract, and add `tract_vintage`.

        `tract_vintage` is the census of a geocoded tract, and 0 on other rows. When scoring with an index, this also
        adds the output columns `geocoded_tract` and `geocode_match`. `weights` are the applications per row.
        """
        addresses = self._read_text(by_role[STREET_ADDRESS])
        weights = np.ones(len(columns["tract"]), np.int64) if weights is None else weights
        matches = self._geocoder.assign_tracts(columns, addresses=addresses, weights=weights)
        if self._options.columns.get("zip") == "":  # --column zip= also ignores those inside addresses
            columns["zip"] = np.zeros_like(columns["zip"])
        is_geocoded = columns["tract_vintage"] > 0
        counties = np.where(is_geocoded, columns["tract"] // TRACTS_PER_COUNTY, columns["county"])
        columns["county"] = counties.astype(np.int32)
        sums = pa.table({"match": matches, "n": weights}).group_by("match").aggregate([("n", "sum")])
        self._match_counts.append(
            Counter(dict(zip(sums["match"].to_pylist(), sums["n_sum"].to_pylist(), strict=True)))
        )
        if self._scoring and self._geocoder.has_index:
            tracts = pa.array(columns["tract"], mask=~is_geocoded).cast(pa.string())
            columns["geocoded_tract"] = pc.utf8_lpad(tracts, 11, "0")
            columns["geocode_match"] = matches

    def clear_other_vintages(self, columns: dict[str, Any]) -> None:
        """Set `tract` to 0 where it was geocoded to another census than its year's. The county remains."""
        columns["tract"] = np.where(self._geocoder.flag_other_vintages(columns), 0, columns["tract"])

    def _read_text(self, column: pa.Array) -> pa.Array:
        """A column that is not text is an error only if the user asked for addresses."""
        try:
            values, value_indices = parsing.factorize_column(column)
        except InputError:
            if self._is_requested:
                raise
            return pa.repeat("", len(column))
        return values.cast(pa.string()).take(value_indices)

    def complete_source_profile(self, source: SourceProfile) -> None:
        """After the last chunk, record the match counts, the index files and the warnings in `source`."""
        source.issues += ADDRESS_COLUMN_UNDECLARED.evaluate(
            name=source.name, headers=self._undeclared_headers
        )
        if not self.roles:
            return
        if self._geocoder.has_index:
            counts = sum(self._match_counts, Counter[str]())
            source.address_matches = dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))
        source.boundaries += [
            describe_file(path) | {"origin": "addresses"} for path in sorted(self._geocoder.files)
        ]
        source.issues += self._geocoder.list_issues(source.name)
        self._geocoder.close()
