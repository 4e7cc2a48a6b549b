"""A backfill's partitions: each file's applications, stored so that a resumed backfill need not read it again."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from proxygap.tasks.common.checksums import get_file_state
from proxygap.tasks.common.database import Database, open_database
from proxygap.tasks.common.temporary_files import write_file_atomically
from proxygap.tasks.domain.applications import Applications
from proxygap.tasks.domain.column_spec import ColumnSpec
from proxygap.tasks.domain.issue import Issue, Severity
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.source_profile import SourceProfile
from proxygap.tasks.ingestion.application_table import (
    INSERT_ROW_COUNT,
    create_application_table,
    insert_applications,
    stream_applications,
)
from proxygap.tasks.ingestion.coordinates import GeocoderFactory
from proxygap.tasks.ingestion.input_checksums import InputChecksums
from proxygap.tasks.ingestion.loading import (
    count_rows_by_year,
    load_applications,
    open_tables,
    validate_sources,
)

MARKET_SUFFIX = ".market"  # of the Parquet file that holds a partition's market counts
ROW_GROUP_ROWS = 125_000


@dataclass(frozen=True, kw_only=True)
class Partition:
    """One input file's rows of `applications`, stored as Parquet at `path`."""

    path: Path
    manifest_entry: dict[str, Any]  # of the input file
    sources: list[SourceProfile]
    row_count: int  # as stored: equal applications may share a row
    decided_count_by_year: Counter[int]  # 0 is the key of rows with no year


@dataclass(frozen=True, kw_only=True)
class RowGroup:
    """A row group of the partition at `path`."""

    path: Path
    index: int
    row_count: int
    offsets: dict[str, int]  # to add to the columns that each partition numbers from 0

    def read_rows(self, columns: Sequence[str] | None = None) -> pa.Table:
        """The rows, with those of `columns` that the partition has. By default, with all of its columns."""
        rows = pq.ParquetFile(self.path).read_row_group(self.index, columns)
        return pa.table(
            {
                name: pc.add(rows[name], self.offsets[name]) if name in self.offsets else rows[name]
                for name in rows.column_names
            }
        )


def read_partition(
    file: Path,
    options: IngestionOptions,
    directory: Path,
    *,
    settings_key: object,
    make_geocoder: GeocoderFactory,
) -> Partition:
    """The partition of `file` in `directory`, which is written first if it is absent or outdated.

    `settings_key` is a JSON value that changes whenever the settings, or the files that they name, change.
    """
    cache_key = [
        str(file.resolve()),
        file.is_file() and get_file_state(file),
        settings_key,
        version("proxygap"),
        [field.name for field in fields(SourceProfile)],  # which may change within a version
    ]
    path = directory / f"{hashlib.sha256(json.dumps(cache_key).encode()).hexdigest()}.parquet"
    if not path.with_suffix(".json").exists():
        _write_partition(path, file, options, make_geocoder)
    metadata = json.loads(path.with_suffix(".json").read_bytes())
    decided: Counter[int] = Counter()
    for row in metadata["years"]:
        decided[row["year"]] += row["decided"]
    return Partition(
        path=path,
        manifest_entry=metadata["entry"],
        sources=list(map(_restore_source, metadata["sources"])),
        row_count=pq.read_metadata(path).num_rows,
        decided_count_by_year=decided,
    )


def _restore_source(stored: dict[str, Any]) -> SourceProfile:
    """JSON stores the float keys of `category_labels` as text."""
    labels = {float(code): label for code, label in stored["category_labels"].items()}
    issues = [Issue(**issue | {"severity": Severity(issue["severity"])}) for issue in stored["issues"]]
    specs = [ColumnSpec(**spec) for spec in stored["column_specs"]]
    return replace(SourceProfile(**stored), category_labels=labels, issues=issues, column_specs=specs)


def _write_partition(
    path: Path, file: Path, options: IngestionOptions, make_geocoder: GeocoderFactory
) -> None:
    checksums = InputChecksums([file])
    with (
        open_database() as database,
        write_file_atomically(path) as temporary_path,
        temporary_path.open("wb") as sink,
    ):
        applications = load_applications(
            database,
            open_tables([file], options, lambda count: None),
            options,
            make_geocoder=make_geocoder,
            is_partition=True,
        )
        years = count_rows_by_year(applications, options)
        batches = stream_applications(database)
        with pq.ParquetWriter(sink, batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch, ROW_GROUP_ROWS)
    if applications.market_counts:
        with write_file_atomically(path.with_suffix(MARKET_SUFFIX)) as temporary_path:
            pq.write_table(pa.concat_tables(applications.market_counts), temporary_path)
    metadata = {
        "entry": checksums.wait_for_entries()[0],
        "sources": [asdict(replace(source, malformed_example="")) for source in applications.sources],
        "years": years,
    }
    with write_file_atomically(
        path.with_suffix(".json")
    ) as temporary_path:  # last, since it marks the partition complete
        temporary_path.write_text(json.dumps(metadata))


def merge_partitions(database: Database, partitions: Sequence[Partition]) -> Applications:
    """Fill `applications` in `database` as `load_applications` would from the partitions' input files."""
    create_application_table(database, unify_schemas(partitions))
    for row_groups in list_row_groups(partitions):
        for row_group in row_groups:
            insert_applications(database, row_group.read_rows())
    return describe_partitions(database, partitions)


def unify_schemas(partitions: Sequence[Partition]) -> pa.Schema:
    return pa.unify_schemas([pq.ParquetFile(partition.path).schema_arrow for partition in partitions])


def list_row_groups(partitions: Sequence[Partition]) -> list[list[RowGroup]]:
    """The row groups of each of `partitions`."""
    row_groups, source_count, segment_count = [], 0, 0
    for partition in partitions:
        path, metadata = partition.path, pq.read_metadata(partition.path)
        offsets = {"source": source_count, "segment": segment_count}
        row_groups.append(
            [
                RowGroup(
                    path=path, index=index, row_count=metadata.row_group(index).num_rows, offsets=offsets
                )
                for index in range(metadata.num_row_groups)
            ]
        )
        source_count += len(partition.sources)
        segment_count += sum(len(source.segment_labels) for source in partition.sources)
    return row_groups


def describe_partitions(database: Database, partitions: Sequence[Partition]) -> Applications:
    """Validate the partitions' sources together, and return them as the handle of `applications` in `database`."""
    sources = [replace(source) for partition in partitions for source in partition.sources]
    validate_sources(sources)
    market_paths = [partition.path.with_suffix(MARKET_SUFFIX) for partition in partitions]
    market_counts = [
        pa.table(batch)
        for path in filter(Path.exists, market_paths)
        for batch in pq.ParquetFile(path).iter_batches(INSERT_ROW_COUNT)
    ]
    return Applications(database=database, sources=sources, market_counts=market_counts)
