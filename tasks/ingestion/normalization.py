"""Convert one table's chunks to rows of `applications`: a few small numbers for each application."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from proxygap.tasks.common.checksums import describe_file
from proxygap.tasks.domain.column_spec import CUSTOMER_COLUMN
from proxygap.tasks.domain.groups import NON_NATURAL_PERSON
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.roles import GEOGRAPHY_ROLES, HMDA_CONTROLS
from proxygap.tasks.domain.source_profile import SourceProfile
from proxygap.tasks.formats import area_codes
from proxygap.tasks.formats.coordinates import parse_coordinates
from proxygap.tasks.formats.table import Chunk, Table
from proxygap.tasks.ingestion.addresses import AddressParser
from proxygap.tasks.ingestion.analysis_columns import AnalysisColumnParser
from proxygap.tasks.ingestion.application_table import WEIGHT_COLUMN
from proxygap.tasks.ingestion.attribute_projection import qualify_column
from proxygap.tasks.ingestion.attributes import AttributeParser
from proxygap.tasks.ingestion.categories import add_denial_reason_column
from proxygap.tasks.ingestion.codes import Codebook
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.coordinates import Geocoder, GeocoderFactory
from proxygap.tasks.ingestion.customers import CUSTOMER_ID, hash_customer_ids
from proxygap.tasks.ingestion.decisions import DecisionParser
from proxygap.tasks.ingestion.duplicates import (
    APPLICATION_ID,
    SURROGATE_KEY_COLUMNS,
    build_surrogate_keys,
    parse_application_ids,
)
from proxygap.tasks.ingestion.hmda_eras import separate_hmda_eras
from proxygap.tasks.ingestion.non_natural_persons import NonNaturalPersonDetector
from proxygap.tasks.ingestion.products import add_product_column
from proxygap.tasks.ingestion.retained_columns import (
    TextColumnSelector,
    get_retained_indices,
    parse_retained_column,
)
from proxygap.tasks.ingestion.segment_encoder import SegmentEncoder
from proxygap.tasks.ingestion.selection import RowSelector
from proxygap.tasks.ingestion.weights import parse_weights
from proxygap.tasks.ingestion.years import parse_years

# By role, the integers that mean the same with and without leading zeros. A short tract code does not.
INTEGER_RANGES = {
    "activity_year": range(2**16),
    "county_code": range(2**32),
    "census_tract": range(10**9, 10**11),
}
CODE_RANGE = range(2**8)  # likewise, for a decision or a reported group
DATE_ROLES = ("date_of_birth", "application_date", "date")


class BatchNormalizer:
    """Converts one table's chunks to the columns of `applications`. Threads share it.

    The constructor chooses the input columns, and raises InputError if one that the study needs is absent.
    """

    def __init__(
        self,
        table: Table,
        source_index: int,
        options: IngestionOptions,
        segment_encoder: SegmentEncoder,
        *,
        make_geocoder: GeocoderFactory,
        scoring: bool = False,
        is_pooled: bool = False,
        select_text_columns: TextColumnSelector | None = None,
        text_outcomes: Collection[str] = (),
    ) -> None:
        if not scoring:
            table = add_product_column(separate_hmda_eras(table, options), options)
        self.table = table if scoring else add_denial_reason_column(table, options)
        self._source_index, self._options, self._segment_encoder = source_index, options, segment_encoder
        self._columns = columns = ColumnMapping(self.table, options.columns)
        self._unparsed_tract_counts: list[int] = []  # one per chunk, since threads append to it

        self._decision_parser = DecisionParser(columns, options, scoring=scoring)
        year_roles = columns.filter_present_roles("activity_year", *([] if table.year else ["date"]))[:1]
        self._year_role = year_roles[0] if year_roles else None
        self._attribute_parsers = {
            attribute: AttributeParser(
                columns, attribute_options, scoring=scoring, decimal_comma=table.decimal_comma
            )
            for attribute, attribute_options in options.split_by_attribute().items()
        }
        self._entity_detector = None if scoring else NonNaturalPersonDetector(columns, options)
        self._address_parser = AddressParser(columns, options, make_geocoder, scoring=scoring)
        self._geocoder = self._choose_geocoder(make_geocoder, scoring=scoring)
        geography_roles = columns.filter_present_roles(
            *GEOGRAPHY_ROLES, *(["geocode_precision"] if options.cfpb else [])
        )
        if self._geocoder:
            geography_roles += ["latitude", "longitude"]
        geography_roles += self._address_parser.roles
        self._analysis_parser = AnalysisColumnParser(
            columns,
            self.table.header,
            IngestionOptions() if scoring else options,
            text_outcomes=text_outcomes,
            decimal_comma=table.decimal_comma,
        )
        for parser in self._attribute_parsers.values():
            parser.require_columns(geography_roles)

        self._marker_roles = self._entity_detector.roles if self._entity_detector else []
        self._shared_roles = self._decision_parser.roles + year_roles + geography_roles + self._marker_roles
        self._attribute_roles = [role for parser in self._attribute_parsers.values() for role in parser.roles]
        id_roles = [] if scoring else list(filter(columns.is_unambiguous, (APPLICATION_ID, CUSTOMER_ID)))
        self._role_indices = columns.get_role_indices(*self._shared_roles, *self._attribute_roles, *id_roles)
        self._row_selector = RowSelector(columns, options, year_is_in_date=self._year_role == "date")
        self._surrogate_key_indices: dict[str, int] = {}
        lacks_ids = APPLICATION_ID not in id_roles and APPLICATION_ID not in options.columns
        if is_pooled and lacks_ids and all(map(columns.is_unambiguous, SURROGATE_KEY_COLUMNS)):
            self._surrogate_key_indices = columns.get_role_indices(*SURROGATE_KEY_COLUMNS)
        self._weight_indices: dict[str, int] = {}
        if options.weight and not scoring:
            self._weight_indices[WEIGHT_COLUMN] = columns.get_column_index(options.weight, "--weight")
        self._retained_indices = (
            get_retained_indices(columns, select_text_columns) if select_text_columns else {}
        )
        self._text_indices = [
            *self._retained_indices.values(),
            *self._weight_indices.values(),
            *self._row_selector.column_indices.values(),
            *self._analysis_parser.column_indices.values(),
            *self._surrogate_key_indices.values(),
        ]
        # The indices in the table's header of a chunk's columns.
        self.column_indices = list(dict.fromkeys([*self._role_indices.values(), *self._text_indices]))

    def _choose_geocoder(self, make_geocoder: GeocoderFactory, *, scoring: bool) -> Geocoder | None:
        """Every attribute of a study uses tracts, since they are the clusters even without census data."""
        columns, race_parser = self._columns, self._attribute_parsers.get("race")
        if (scoring and not race_parser) or "latitude" not in columns or "longitude" not in columns:
            return None
        if columns.filter_present_roles("census_tract", "block_group") and not self._options.boundaries:
            return None
        needs_geography = race_parser is not None and not race_parser.proxy_parser.probability_roles
        has_fallback = bool(columns.filter_present_roles("county_code", "zip") or self._address_parser.roles)
        return make_geocoder(self._options, required=needs_geography and not has_fallback)

    def iterate_chunks(self) -> Iterator[Chunk]:
        """The table's chunks, with only `column_indices`. Codes may arrive as integers, which parse faster."""
        if not self.table.read_typed_chunks:
            return self.table.read_chunks(self.column_indices)
        coded_roles = self._decision_parser.roles[:1] + self._marker_roles
        for parser in self._attribute_parsers.values():
            coded_roles += [role for role in parser.reported_roles if role not in DATE_ROLES]
        ranges = dict.fromkeys(coded_roles, CODE_RANGE) | INTEGER_RANGES
        text_indices = {index for role, index in self._role_indices.items() if role not in ranges}
        text_indices.update(self._text_indices)
        integer_ranges = {
            index: ranges[role] for role, index in self._role_indices.items() if index not in text_indices
        }
        return self.table.read_typed_chunks(self.column_indices, integer_ranges)

    def make_empty_batch(self) -> pa.Table:
        """No rows, in the schema that `normalize_batch` returns."""
        return self.normalize_batch(
            pa.table({str(index): pa.array([], pa.string()) for index in self.column_indices})
        )

    def normalize_batch(self, rows: pa.Table) -> pa.Table:
        """Convert the `rows` of a chunk that pass --where and have a positive weight."""
        rows = self._filter_rows(cast_string_views(rows))
        by_role = self._select_arrays(rows, self._role_indices)
        status = self._decision_parser.parse_statuses(by_role, len(rows))
        columns: dict[str, Any] = {
            "source": np.full(len(rows), self._source_index, np.int32),
            "year": self._parse_years(by_role, len(rows)),
            **area_codes.parse_geography(by_role, len(rows)),
            "status": status,
            **self._parse_attributes(by_role, status),
            **self._analysis_parser.parse_columns(
                self._select_arrays(rows, self._analysis_parser.column_indices)
            ),
        }
        if self._weight_indices:
            columns[WEIGHT_COLUMN] = self._parse_weights(rows)
        self._complete_geography(columns, by_role)
        if CUSTOMER_ID in by_role:
            columns[CUSTOMER_COLUMN] = hash_customer_ids(by_role[CUSTOMER_ID])
        if APPLICATION_ID in by_role:
            columns[APPLICATION_ID] = parse_application_ids(by_role[APPLICATION_ID])
        elif self._surrogate_key_indices:
            key_arrays = self._select_arrays(rows, self._surrogate_key_indices)
            columns[APPLICATION_ID] = build_surrogate_keys(key_arrays, columns["tract"])
        if self._options.by:
            by_name = self._select_arrays(rows, self._row_selector.column_indices)
            labels = self._row_selector.build_segment_labels(by_name, by_role)
            columns["segment"] = self._segment_encoder.encode_labels(labels)
        for name, array in self._select_arrays(rows, self._retained_indices).items():
            columns[name] = parse_retained_column(name, array)
        return pa.table(columns)

    def count_applications(self, rows: pa.Table) -> int:
        """The number of applications that a chunk's `rows` represent, before --where."""
        return int(self._parse_weights(cast_string_views(rows)).sum()) if self._weight_indices else len(rows)

    def validate_values(self) -> None:
        """After the last chunk, raise InputError for unknown codes or coordinates outside the boundaries."""
        for _, codebook in self._list_codebooks():
            codebook.validate_values()
        if self._geocoder:
            self._geocoder.validate_coverage(self.table.name)

    def make_source_profile(self) -> SourceProfile:
        """The table's profile, with what its header alone determines."""
        indices = self._role_indices | self._analysis_parser.column_indices
        parsers = self._attribute_parsers
        return SourceProfile(
            name=self.table.name,
            layout=self.table.layout,
            columns={key: self.table.header[index] for key, index in indices.items()},
            column_specs=self._analysis_parser.specs,
            published_layout=self._columns.layout.title if self._columns.layout else None,
            control_roles=list(filter(self._columns.is_unambiguous, HMDA_CONTROLS)),
            vintage=self.table.vintage,
            unrelated_roles={
                attribute: [
                    role for role in self._attribute_roles if role not in self._shared_roles + parser.roles
                ]
                for attribute, parser in parsers.items()
            },
            unused_co_applicant_columns={
                attribute: parser.find_unused_co_applicant_headers() for attribute, parser in parsers.items()
            },
        )

    def complete_source_profile(self, source: SourceProfile) -> None:
        """After the last chunk, record in `source` what the parsers have collected."""
        source.mapping = self._build_mapping(source.columns)
        source.column_specs = self._analysis_parser.specs
        source.unparsed_tract_count = sum(self._unparsed_tract_counts)
        source.segment_labels = self._segment_encoder.take_new_labels()
        source.category_labels = dict(sorted(self._analysis_parser.category_labels.items()))
        source.unmatched_conditions = self._row_selector.list_unmatched_conditions()
        source.is_left_out = 0 < source.filtered_out_count == source.row_count - source.malformed_count
        if self._geocoder:
            source.boundaries = [
                describe_file(path) | {"origin": "boundaries"} for path in sorted(self._geocoder.files)
            ]
        self._address_parser.complete_source_profile(source)

    def _build_mapping(self, headers: Mapping[str, str]) -> dict[str, dict[str, Any]]:
        """For each role that was read: its header, the origin of that choice, and the codes that the column held."""
        codes = {role: codebook.get_seen_codes() for role, codebook in self._list_codebooks()}
        mapping = {
            role: {
                "header": headers[role],
                "origin": self._columns.get_origin(role),
                "codes": codes.get(role, {}),
            }
            for role in self._role_indices
        }
        for index in self._weight_indices.values():
            mapping["weight"] = {"header": self.table.header[index], "origin": "setting", "codes": {}}
        return mapping

    def _list_codebooks(self) -> list[tuple[str, Codebook]]:
        codebooks = [self._decision_parser.codebooks, self._analysis_parser.codebooks]
        codebooks += [parser.codebooks for parser in self._attribute_parsers.values()]
        return [item for by_role in codebooks for item in by_role.items()]

    def _filter_rows(self, rows: pa.Table) -> pa.Table:
        if self._options.has_filters:
            rows = rows.combine_chunks()
            by_name = self._select_arrays(rows, self._row_selector.column_indices)
            by_role = self._select_arrays(rows, self._role_indices)
            rows = rows.filter(self._row_selector.flag_matching_rows(by_name, by_role))
        return rows.filter(self._parse_weights(rows) > 0) if self._weight_indices else rows

    def _complete_geography(self, columns: dict[str, Any], by_role: Mapping[str, pa.Array]) -> None:
        """Geocode the rows that have no tract, count unparsed tracts, and shorten the block group, in `columns`."""
        if self._geocoder:
            longitude, latitude = parse_coordinates(by_role["longitude"], by_role["latitude"])
            self._geocoder.assign_tracts(columns, longitude=longitude, latitude=latitude)
        if self._address_parser.roles:
            self._address_parser.assign_tracts(columns, by_role, columns.get(WEIGHT_COLUMN))
        id_column = by_role.get("census_tract", by_role.get("block_group"))
        if id_column is not None and "geocode_precision" not in by_role:
            self._unparsed_tract_counts.append(area_codes.count_unparsed_tracts(id_column, columns["tract"]))
        # The tract holds the rest of the id. 0 means no block group, so the digit is stored as 10 to 19.
        block_group = columns["block_group"]
        if block_group.any():
            block_group = np.where(block_group > 0, 10 + block_group % 10, 0)
        columns["block_group"] = block_group.astype(np.int8)

    def _parse_attributes(self, by_role: Mapping[str, pa.Array], status: NDArray[np.int8]) -> dict[str, Any]:
        columns: dict[str, Any] = {}
        entity_rows = self._entity_detector.find_rows(by_role, status) if self._entity_detector else None
        for attribute, parser in self._attribute_parsers.items():
            arrays = parser.parse_columns(by_role, len(status))
            if entity_rows is not None:
                arrays["reported"][entity_rows] = NON_NATURAL_PERSON
            for name, array in arrays.items():
                columns[qualify_column(attribute, name) if len(self._attribute_parsers) > 1 else name] = array
        return columns

    def _parse_weights(self, rows: pa.Table) -> NDArray[np.int32]:
        column = self._select_arrays(rows, self._weight_indices)[WEIGHT_COLUMN]
        return parse_weights(column, self._options.weight or "", decimal_comma=self.table.decimal_comma)

    def _parse_years(self, by_role: Mapping[str, pa.Array], row_count: int) -> NDArray[np.int16]:
        if self._year_role:
            return parse_years(by_role[self._year_role], self._columns.describe_column(self._year_role))
        return np.full(row_count, self.table.year or 0, np.int16)

    def _select_arrays(self, rows: pa.Table, header_indices: Mapping[str, int]) -> dict[str, pa.Array]:
        """The columns of a chunk at `header_indices`, under the same keys."""
        arrays = {}
        for key, header_index in header_indices.items():
            column = rows.column(self.column_indices.index(header_index))
            arrays[key] = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        return arrays


def cast_string_views(rows: pa.Table) -> pa.Table:
    """Arrow cannot filter the string_view columns that Polars writes."""
    columns = [
        column.cast(pa.string()) if pa.types.is_string_view(column.type) else column
        for column in rows.columns
    ]
    return pa.table(columns, names=rows.column_names)
