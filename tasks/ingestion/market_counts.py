"""Reduce one table's rows to market counts. `domain/market.py` lists their columns."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proxygap.tasks.domain.groups import NON_NATURAL_PERSON
from proxygap.tasks.domain.market import PRODUCT_ROLES, PRODUCT_SHIFTS, RATE_SPREAD_SCALE
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.published_layouts import HMDA, HMDA_BEFORE_2018
from proxygap.tasks.domain.roles import GEOGRAPHY_ROLES
from proxygap.tasks.domain.statuses import ApplicationStatus
from proxygap.tasks.domain.tokens import normalize_token
from proxygap.tasks.formats import area_codes, parsing
from proxygap.tasks.formats.coordinates import parse_coordinates
from proxygap.tasks.formats.table import Table
from proxygap.tasks.ingestion.addresses import AddressParser
from proxygap.tasks.ingestion.codes import SPELLINGS, index_spellings, normalize_word, remove_code_prefix
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.coordinates import GeocoderFactory
from proxygap.tasks.ingestion.decisions import DecisionParser
from proxygap.tasks.ingestion.hmda_eras import join_lender_ids
from proxygap.tasks.ingestion.non_natural_persons import NonNaturalPersonDetector
from proxygap.tasks.ingestion.reported_groups import ReportedGroupParser
from proxygap.tasks.ingestion.selection import RowSelector
from proxygap.tasks.ingestion.weights import parse_weights
from proxygap.tasks.ingestion.years import parse_years

TRACT_FIELD_ROLES = {
    "minority_percent": "tract_minority_population_percent",
    "income_percent": "tract_to_msa_income_percentage",
}
MAX_RATE_SPREAD = 100  # percent; a larger absolute value is a missing-value code

Arrays = Mapping[str, pa.Array]


@lru_cache(2**14)
def _normalize_lender_id(text: str) -> str:
    return text.upper() if normalize_token(text) else ""


def _parse_geography(by_role: Arrays, row_count: int) -> dict[str, NDArray[Any]]:
    """As `area_codes.parse_geography`, but a complete tract id is parsed once, not once per row."""
    if "census_tract" not in by_role or not pa.types.is_dictionary(by_role["census_tract"].type):
        return area_codes.parse_geography(by_role, row_count)
    values, value_indices = parsing.factorize_column(by_role["census_tract"])
    distinct = area_codes.parse_geography({"census_tract": values}, len(values))
    geography = {name: column.take(value_indices) for name, column in distinct.items()}
    if len(rows := np.flatnonzero(geography["tract"] == 0)):
        columns = {role: by_role[role].take(rows) for role in GEOGRAPHY_ROLES if role in by_role}
        for name, column in area_codes.parse_geography(columns, len(rows)).items():
            geography[name][rows] = column
    return geography


class MarketCounter:
    """Parses the columns of one table that a market comparison needs. Threads share it."""

    def __init__(self, table: Table, options: IngestionOptions, make_geocoder: GeocoderFactory) -> None:
        self._table, self._options = table, options
        self.columns = columns = ColumnMapping(table, options.columns)
        self.decision_parser = DecisionParser(columns, options, scoring=False)
        self._group_parsers = {
            name: ReportedGroupParser(name, columns, options) for name in options.attributes
        }
        self._entity_detector = NonNaturalPersonDetector(columns, options)
        self._year_roles = columns.filter_present_roles("activity_year", *([] if table.year else ["date"]))[
            :1
        ]
        self._row_selector = RowSelector(columns, options, year_is_in_date=self._year_roles == ["date"])
        has_tracts = bool(columns.filter_present_roles("census_tract", "block_group"))
        can_geocode = (
            "latitude" in columns and "longitude" in columns and (options.boundaries or not has_tracts)
        )
        self._geocoder = make_geocoder(options, required=False) if can_geocode else None
        # The market's tracts are those of each year's census, whatever --vintage says.
        address_options = options.model_copy(update={"vintage": None})
        self._address_parser = AddressParser(columns, address_options, make_geocoder, scoring=False)

        self._indices = columns.get_role_indices(
            *columns.filter_present_roles("lei", *GEOGRAPHY_ROLES),
            *filter(columns.is_unambiguous, ("msa", *TRACT_FIELD_ROLES.values(), *PRODUCT_ROLES)),
            *(["latitude", "longitude"] if self._geocoder else []),
            *self._address_parser.roles,
            *self._year_roles,
            *self.decision_parser.roles,
            *self._entity_detector.roles,
            *(role for parser in self._group_parsers.values() for role in parser.roles),
        )
        if columns.has_header("rate_spread"):
            self._indices["rate_spread"] = columns.get_column_index("rate_spread", "--market")
        if columns.layout is HMDA_BEFORE_2018 and columns.has_header("agency_code"):
            self._indices["agency_code"] = columns.get_column_index("agency_code", "--lender")
        if options.weight:
            self._indices["weight"] = columns.get_column_index(options.weight, "--weight")
        # The indices in the table's header of the columns that the methods below read.
        self.column_indices = list(
            dict.fromkeys([*self._indices.values(), *self._row_selector.column_indices.values()])
        )

    def parse_lender_ids(self, arrays: Mapping[int, pa.Array], row_count: int) -> pa.DictionaryArray:
        """Each row's lender id in upper case, or "" if it has none. `arrays` is keyed by header index."""
        if "lei" not in self._indices:
            return pa.DictionaryArray.from_arrays(np.zeros(row_count, np.int32), [""])
        column = arrays[self._indices["lei"]]
        if "agency_code" in self._indices:
            column = join_lender_ids({"id": column, "agency": arrays[self._indices["agency_code"]]})
        values, value_indices = parsing.factorize_column(column)
        ids = list(map(_normalize_lender_id, values.to_pylist()))
        return pa.DictionaryArray.from_arrays(value_indices.astype(np.int32), pa.array(ids, pa.string()))

    def build_counts(
        self, arrays: Mapping[int, pa.Array], lender_ids: pa.DictionaryArray, origins: NDArray[np.int8]
    ) -> tuple[pa.Table, NDArray[np.bool_]]:
        """Each row's market counts, and whether it is an application that passes --where.

        `origins` holds each row's `RowOrigin`.
        """
        by_role, row_count = {role: arrays[index] for role, index in self._indices.items()}, len(origins)
        status = self.decision_parser.parse_statuses(by_role, row_count)
        keys = {
            "lei": lender_ids,
            "origin": origins,
            "year": self._parse_years(by_role, row_count),
            **self._parse_locations(by_role, row_count),
            "status": status,
            "product": self._parse_products(by_role, row_count),
            **self._parse_groups(by_role, status),
        }
        weights = np.ones(row_count, np.int32)
        if self._options.weight:
            weights = parse_weights(
                by_role["weight"], self._options.weight, decimal_comma=self._table.decimal_comma
            )
        spreads = self._parse_numbers(by_role, "rate_spread", row_count)
        spread_weights = weights * (
            (status == ApplicationStatus.originated) & (np.abs(spreads) < MAX_RATE_SPREAD)
        )
        sums = {
            "applications": weights,
            # An integer sum does not depend on the chunk boundaries.
            "rate_spread_sum": np.rint(np.where(spread_weights, spreads, 0) * RATE_SPREAD_SCALE).astype(
                np.int64
            )
            * spread_weights,
            "rate_spread_count": spread_weights,
        }
        last_status = (
            ApplicationStatus.purchased
            if self._options.include_purchases
            else ApplicationStatus.closed_incomplete
        )
        is_kept = (status >= ApplicationStatus.originated) & (status <= last_status) & (weights > 0)
        if self._options.has_filters:
            by_name = {name: arrays[index] for name, index in self._row_selector.column_indices.items()}
            is_kept &= self._row_selector.flag_matching_rows(by_name, by_role)
        # Few rows share a lender, tract, action and product, so grouping waits until the tracts are classified.
        return pa.table(keys | sums), is_kept

    def validate_values(self) -> None:
        """Raise UnknownCodesError if a decision or a reported group was not understood."""
        for codebooks in (
            self.decision_parser.codebooks,
            *(p.codebooks for p in self._group_parsers.values()),
        ):
            for codebook in codebooks.values():
                codebook.validate_values()

    def _parse_years(self, by_role: Arrays, row_count: int) -> NDArray[np.int16]:
        years = np.full(row_count, self._table.year or 0)
        for role in self._year_roles:
            years = parse_years(by_role[role], self.columns.describe_column(role))
        return np.where(years > 0, years, self._options.year or 0).astype(np.int16)

    def _parse_numbers(self, by_role: Arrays, role: str, row_count: int) -> NDArray[np.float64]:
        if role not in by_role:
            return np.full(row_count, np.nan)
        return parsing.parse_numbers(by_role[role], decimal_comma=self._table.decimal_comma)

    def _parse_locations(self, by_role: Arrays, row_count: int) -> dict[str, NDArray[Any]]:
        geography = _parse_geography(by_role, row_count)
        if self._geocoder:
            longitude, latitude = parse_coordinates(by_role["longitude"], by_role["latitude"])
            self._geocoder.assign_tracts(geography, longitude=longitude, latitude=latitude)
        if self._address_parser.roles:
            geography["year"] = self._parse_years(by_role, row_count)
            self._address_parser.assign_tracts(geography, by_role)
            self._address_parser.clear_other_vintages(geography)
        msa = self._parse_numbers(by_role, "msa", row_count)
        locations = {name: geography[name] for name in ("county", "tract", "is_bare_tract")}
        locations["msa"] = np.where((msa >= 10**4) & (msa < 10**5), msa, 0).astype(np.int32)
        for name, role in TRACT_FIELD_ROLES.items():
            percents = self._parse_numbers(by_role, role, row_count)
            locations[name] = np.where(percents >= 0, percents, -1).astype(np.float32)
        return locations

    def _parse_products(self, by_role: Arrays, row_count: int) -> NDArray[np.int64]:
        """Numeric codes have HMDA's meaning only in a HMDA layout. Any other value is 0, for unknown."""
        products = np.zeros(row_count, np.int64)
        is_hmda = self.columns.layout in (HMDA, HMDA_BEFORE_2018)
        for role in filter(by_role.__contains__, PRODUCT_ROLES):
            codes = {
                word: int(code) << PRODUCT_SHIFTS[role]
                for word, code in index_spellings(SPELLINGS["hmda"]["product_mix"][role]).items()
                if is_hmda or not word.isdigit()
            }
            values, value_indices = parsing.factorize_column(by_role[role])
            words = [remove_code_prefix(normalize_word(text)) for text in values.to_pylist()]
            products |= np.array([codes.get(word, 0) for word in words], np.int64).take(value_indices)
        return products

    def _parse_groups(self, by_role: Arrays, status: NDArray[np.int8]) -> dict[str, NDArray[np.int8]]:
        groups: dict[str, NDArray[np.int8]] = {
            name: parser.parse_groups(by_role, len(status)) for name, parser in self._group_parsers.items()
        }
        entity_rows = self._entity_detector.find_rows(by_role, status)
        for column in groups.values():
            column[entity_rows] = NON_NATURAL_PERSON
        return groups
