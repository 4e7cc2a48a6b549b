"""Read the view `scored`, sorted, into batches: those of the segment `all`, or of consecutive segments."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.domain.applications import ScoredApplications
from proxygap.tasks.domain.column_spec import CUSTOMER_COLUMN, REPORTED_RACE_COLUMN
from proxygap.tasks.domain.groups import UNREPORTED
from proxygap.tasks.domain.options import OutcomeOptions
from proxygap.tasks.domain.proxy_method import ProxyMethod
from proxygap.tasks.domain.roles import PROBABILITY_COLUMN_BY_GROUP
from proxygap.tasks.domain.segments import Segments
from proxygap.tasks.domain.source_profile import SEGMENT_SEPARATOR
from proxygap.tasks.domain.statuses import DECIDED, ApplicationStatus
from proxygap.tasks.outcomes.batches import Batch, GeographyLevel
from proxygap.tasks.outcomes.external_sort import Columns, concatenate_rows, sort_rows
from proxygap.tasks.outcomes.tract_means import attach_tract_means
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.grouped_sums import flag_run_starts, sum_runs
from proxygap.tasks.validation.segments import IDENTIFYING_SEGMENTS, TOO_MANY_SEGMENTS

CHUNK_ROWS = 1 << 16  # a chunk ends at the first boundary between clusters from this row on
NARROW_RANGE_APPLICATIONS = (
    131_072  # of a range of segments whose rows have only a status; otherwise `CHUNK_ROWS`
)
STREAM_ROWS = 1 << 17  # of a sorted run; DuckDB rounds its buffers up to a power of two
MIN_SEGMENT_COST = 100  # a segment's estimates take as much memory as this many applications
FIRST_CUSTOMER_CLUSTER = 1 << 62  # above every area's cluster


@dataclass(frozen=True, kw_only=True)
class _Areas:
    """Arrays indexed by `area_index`. A proxy that uses no census has a single area."""

    probabilities: Floats | None  # (groups, areas)
    clusters: Integers | None  # None without a census
    levels: Integers
    counties: Integers


class BatchReader:
    def __init__(self, scored: ScoredApplications, options: OutcomeOptions) -> None:
        applications, proxy = scored.applications, scored.proxy
        self._database = applications.database
        self._sources = applications.sources
        self._uses_census = proxy.uses_census
        self._options = options
        statuses = set(ApplicationStatus) - {ApplicationStatus.purchased} if options.outcomes else DECIDED
        self._statuses = [int(status) for status in statuses]
        self._probability_columns = [PROBABILITY_COLUMN_BY_GROUP[group] for group in options.groups]
        self._analysis_columns = [spec.column for spec in applications.column_specs]
        self._has_row_probabilities = proxy not in (ProxyMethod.geography, ProxyMethod.none)
        self._areas = self._load_areas(proxy)
        self._has_geography = bool((self._areas.levels != GeographyLevel.none).any())
        self._value_columns = self._list_value_columns(proxy)
        self._database.run_query("outcomes/create_keyed_rows_macro")

    def read_all_rows(self) -> Chunks[Batch]:
        """Return the batches of the segment `all`."""
        tables = (rows for _, rows in self._iterate_chunks("scored", np.array([0, 1])))
        batches = self._store_batches(tables, Segments(by=self._options.by, values=[()]), 0)
        pa.default_memory_pool().release_unused()  # with the system allocator, this trims the whole heap
        return batches

    def iterate_segment_ranges(self) -> Iterator[Chunks[Batch]]:
        """Yield the segments of `options.by`: several small ones in one batch, or a large one in several."""
        if not self._options.by:
            return
        labels, sizes = self._create_segments()
        limit = NARROW_RANGE_APPLICATIONS if self._value_columns == ["status"] else CHUNK_ROWS
        # The boundaries depend on the sizes alone, since the last digits of a sum depend on the boundaries.
        is_start = flag_run_starts(np.cumsum(sizes.clip(MIN_SEGMENT_COST)) // limit, sizes > limit)
        edges = np.append(np.flatnonzero(is_start), len(labels))
        for index, chunks in groupby(self._iterate_chunks("segmented", edges), lambda chunk: chunk[0]):
            first, end = edges[index : index + 2].tolist()
            segments = Segments(by=self._options.by, values=labels[first:end])
            yield self._store_batches((rows for _, rows in chunks), segments, first)

    def _store_batches(
        self, tables: Iterator[Columns], segments: Segments, first_segment: int
    ) -> Chunks[Batch]:
        batches = Chunks.from_iterable(self._build_batch(rows, segments, first_segment) for rows in tables)
        return attach_tract_means(batches) if self._areas.probabilities is None else batches

    def _iterate_chunks(self, view_name: str, range_edges: Integers) -> Iterator[tuple[int, Columns]]:
        """Yield each chunk of distinct rows, with the index of its range of segments.

        The boundaries depend on the rows alone, and not on the sizes of DuckDB's batches, so sums are reproducible.
        """
        has_customers = "customer_key" in self._value_columns
        # A repeat customer's rows are sorted under one `cluster_area`.
        keys = ["segment_key", *["cluster_area"] * has_customers, "area_index", "reported", "digest"]
        columns = [*keys, *self._value_columns, "n"]
        query, parameters = "outcomes/select_batch_rows", {}
        if has_customers:
            query, columns = "outcomes/select_customer_batch_rows", [*columns, "repeat_customer"]
            parameters = {"uses_census": self._uses_census, "first_customer_cluster": FIRST_CUSTOMER_CLUSTER}
        stream = self._database.stream_query(
            query,
            STREAM_ROWS,
            view_name=view_name,
            statuses=self._statuses,
            value_columns=self._value_columns,
            output_columns=columns,
            **parameters,
        )

        def read_rows() -> Iterator[Columns]:
            yield from map(_convert_columns, stream)
            self._database.spill_tables()  # the merge and the estimators run no query

        parts = [self._add_clusters(_convert_columns(stream.schema.empty_table()))]
        for sorted_rows in sort_rows(read_rows(), keys):
            parts.append(self._add_clusters(_merge_equal_rows(sorted_rows, keys)))
            if sum(len(part["n"]) for part in parts) > CHUNK_ROWS:
                rows = _merge_equal_rows(concatenate_rows(parts), keys)
                parts = [(yield from _split_chunks(rows, range_edges))]
        rows = yield from _split_chunks(_merge_equal_rows(concatenate_rows(parts), keys), range_edges)
        yield len(range_edges) - 2, rows

    def _add_clusters(self, rows: Columns) -> Columns:
        """Return `rows` with the column `cluster`. Without a census, `area_index` is the stated tract."""
        area, clusters = (
            rows["cluster_area" if "cluster_area" in rows else "area_index"],
            self._areas.clusters,
        )
        if clusters is not None:
            area = np.where(area < len(clusters), clusters.take(area, mode="clip"), area)
        return rows | {"cluster": area}

    def _load_areas(self, proxy: ProxyMethod) -> _Areas:
        if not proxy.uses_census:
            unknown = np.full((len(self._probability_columns), 1), np.nan)
            return _Areas(
                probabilities=unknown if proxy is ProxyMethod.none else None,
                clusters=None,
                levels=np.zeros(1, np.int8),
                counties=np.zeros(1, np.int8),
            )
        query = "select_area_priors_for_names" if self._has_row_probabilities else "select_area_probabilities"
        areas = _deduplicate_areas(self._database.run_query(f"outcomes/{query}"))
        probabilities = self._stack_probabilities(areas)
        if self._has_row_probabilities:
            probabilities /= probabilities.sum(axis=0)
        levels = GeographyLevel.__members__
        level_indices = pc.index_in(areas["level"].cast(pa.string()), pa.array(list(levels))).to_numpy()
        return _Areas(
            probabilities=probabilities,
            clusters=areas["cluster"].to_numpy(),
            levels=np.array(list(levels.values()), np.int8).take(level_indices),
            counties=areas["area_county"].to_numpy(),
        )

    def _list_value_columns(self, proxy: ProxyMethod) -> list[str]:
        """Return the columns of `keyed_rows` that distinguish rows of one area and reported group."""
        required = {"status", REPORTED_RACE_COLUMN, *self._analysis_columns}
        if self._has_row_probabilities:
            required.update(self._probability_columns)
        available = self._database.run_query("outcomes/select_scored_schema").column_names
        columns = [name for name in available if name in required]
        if self._has_row_probabilities and proxy.uses_census and self._has_geography:
            columns.append("is_unnamed")
        if CUSTOMER_COLUMN in available:
            columns.append("customer_key")
        return columns

    def _stack_probabilities(self, table: pa.Table | Columns) -> Floats:
        return np.array([np.asarray(table[name]) for name in self._probability_columns], float)

    def _build_batch(self, rows: Columns, segments: Segments, first_segment: int) -> Batch:
        areas, row_count = self._areas, len(rows["n"])
        area_index = rows["area_index"] if self._uses_census else np.zeros(row_count, np.int32)
        level = areas.levels.take(area_index) if self._has_geography else np.zeros(row_count, np.int8)
        used_areas = slice(area_index.min(), area_index.max() + 1) if row_count else slice(0, 1)
        area_probabilities = (
            None if areas.probabilities is None else areas.probabilities[:, used_areas].copy()
        )
        group_probabilities = None
        if self._has_row_probabilities:
            group_probabilities = self._stack_probabilities(rows)
            level[np.isnan(group_probabilities[0])] = GeographyLevel.none
        customer = rows.get("repeat_customer")
        return Batch(
            segments=segments,
            segment=rows["segment_key"] - first_segment,
            cluster=rows["cluster"],
            weight=rows["n"].astype(float),
            status=rows["status"],
            reported_group=rows["reported"],
            analysis_columns={name: rows[name] for name in self._analysis_columns},
            geography_level=level,
            area_index=area_index - used_areas.start,
            area_counties=areas.counties[used_areas],
            area_probabilities=area_probabilities,
            group_probabilities=group_probabilities,
            census_shares=area_probabilities if self._uses_census else None,
            stated_tract=None if self._uses_census else rows["area_index"],
            customer=customer if customer is not None and customer.any() else None,
            is_unnamed=rows.get("is_unnamed"),
            reported_race=rows.get(REPORTED_RACE_COLUMN),
        )

    def _create_segments(self) -> tuple[list[list[str]], Integers]:
        """Create the table `segments` and the view `segmented`. Return each segment's values and size."""
        raw_labels = [label for source in self._sources for label in source.segment_labels]
        label_table = pa.table(
            {"segment": np.arange(len(raw_labels), dtype=np.int32), "raw_label": raw_labels}
        )
        self._database.run_query("outcomes/create_segments", statuses=self._statuses, raw_labels=label_table)
        segments = self._database.run_query("outcomes/list_segment_labels")
        sizes, by = segments["n"].to_numpy(), " with ".join(self._options.by)
        IDENTIFYING_SEGMENTS.evaluate(by=by, segment_count=len(sizes), row_count=sizes.sum())
        TOO_MANY_SEGMENTS.evaluate(by=by, segment_count=len(sizes))
        self._database.run_query("outcomes/create_segmented_applications")
        return [label.split(SEGMENT_SEPARATOR) for label in segments["label"].to_pylist()], sizes


def _convert_columns(table: pa.RecordBatch | pa.Table) -> Columns:
    """Return the columns as arrays, whose dtypes do not depend on the presence of nulls."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    if REPORTED_RACE_COLUMN in columns:  # null on the rows of a source without names
        columns[REPORTED_RACE_COLUMN] = columns[REPORTED_RACE_COLUMN].fill_null(UNREPORTED)
    return {name: column.to_numpy(zero_copy_only=False) for name, column in columns.items()}


def _merge_equal_rows(rows: Columns, keys: Sequence[str]) -> Columns:
    """Replace each run of equal `keys` by its first row, with the sum of `n`."""
    starts = np.flatnonzero(flag_run_starts(*(rows[key] for key in keys)))
    if len(starts) == len(rows["n"]):
        return rows
    return {name: values.take(starts) for name, values in rows.items()} | {"n": sum_runs(rows["n"], starts)}


def _split_chunks(rows: Columns, range_edges: Integers) -> Generator[tuple[int, Columns], None, Columns]:
    """Yield the complete chunks of `rows`, each with the index of its range, and return the rows after them."""
    while len(rows["n"]):
        index = int(np.searchsorted(range_edges, rows["segment_key"][0], side="right")) - 1
        end = int(np.searchsorted(rows["segment_key"], range_edges[index + 1]))
        if end > CHUNK_ROWS and range_edges[index + 1] - range_edges[index] == 1:
            cluster = rows["cluster"][CHUNK_ROWS - 1 : end]
            is_boundary = (cluster[1:] != cluster[0]) | (cluster[0] == 0)
            end = CHUNK_ROWS + int(is_boundary.argmax()) if is_boundary.any() else end
        if end == len(rows["n"]):
            break
        yield index, {name: values[:end] for name, values in rows.items()}
        rows = {name: values[end:] for name, values in rows.items()}
    return rows


def _deduplicate_areas(areas: pa.Table) -> pa.Table:
    """Return one row per `area_index`, in order. The indices are consecutive from 0, so no sort is needed."""
    area_index = areas["area_index"].to_numpy()
    row_indices = np.empty(area_index.max() + 1, np.intp)
    row_indices[area_index] = np.arange(len(area_index))
    return areas.take(row_indices)
