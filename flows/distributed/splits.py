"""The partitions' rows as splits, each small enough for one task, and as counts for the driver."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import accumulate, groupby

import numpy as np
import pyarrow as pa

from proxygap.flows.distributed import MAX_TASK_ROWS
from proxygap.flows.distributed.cluster import Cluster
from proxygap.tasks.domain.column_spec import CUSTOMER_COLUMN
from proxygap.tasks.ingestion.application_table import WEIGHT_COLUMN
from proxygap.tasks.ingestion.attribute_projection import ATTRIBUTE_SEPARATOR
from proxygap.tasks.ingestion.partitions import RowGroup
from proxygap.tasks.stats.chunk_files import ChunkLocation, SharedFile

Split = Sequence[Callable[[], pa.Table]]  # the loaders of some rows of `applications`

# The columns that the validations, the census join and the segments' labels read.
COUNTED_COLUMNS = ("source", "year", "tract_key", "county_key", "status", "reported", "segment")


def compute_task_count(cluster: Cluster, row_count: int) -> int:
    """The least multiple of the cluster's threads that leaves each task at most `MAX_TASK_ROWS`."""
    return cluster.thread_count * max(1, -(-row_count // (MAX_TASK_ROWS * cluster.thread_count)))


def count_applications(row_groups: Sequence[RowGroup], schema: pa.Schema) -> pa.Table:
    """Sum the applications by `COUNTED_COLUMNS`."""
    keys = [name for name in schema.names if name.rpartition(ATTRIBUTE_SEPARATOR)[2] in COUNTED_COLUMNS]
    tables: list[pa.Table] = []
    for row_group in row_groups:
        tables.append(row_group.read_rows([*keys, WEIGHT_COLUMN]))
        if sum(map(len, tables[1:])) > MAX_TASK_ROWS:
            tables = [_sum_weights(tables)]
    return _sum_weights(tables)


def _sum_weights(tables: Sequence[pa.Table]) -> pa.Table:
    rows = pa.concat_tables(tables, promote_options="permissive")
    keys = [name for name in rows.column_names if name != WEIGHT_COLUMN]
    sums = rows.group_by(keys).aggregate([(WEIGHT_COLUMN, "sum")])
    return sums.rename_columns({f"{WEIGHT_COLUMN}_sum": WEIGHT_COLUMN})


def make_splits(cluster: Cluster, row_groups: Sequence[RowGroup], schema: pa.Schema) -> list[Split]:
    """Divide `row_groups` into splits of about equal size. All rows of a customer are in one split."""
    offsets = [0, *accumulate(row_group.row_count for row_group in row_groups)]
    split_count = compute_task_count(cluster, offsets[-1])
    splits: list[Split] = [
        [row_groups[index].read_rows for index in indices]
        for _, indices in groupby(
            range(len(row_groups)),
            lambda index: (offsets[index] + offsets[index + 1]) * split_count // (2 * offsets[-1] + 1),
        )
    ]
    if CUSTOMER_COLUMN not in schema.names or len(splits) < 2:
        return splits
    files = [cluster.create_file() for _ in splits]
    locations = cluster.map_step(
        "shuffle_customers", partial(_write_buckets, len(splits)), list(zip(files, splits, strict=True))
    )
    return list(zip(*map(SharedFile.make_loaders, files, locations), strict=True))


def _write_buckets(bucket_count: int, item: tuple[SharedFile, Split]) -> list[ChunkLocation]:
    """Write the split's rows as one table for each bucket of customers. Rows with no customer go to any bucket."""
    file, split = item
    rows = pa.concat_tables([load() for load in split], promote_options="permissive").combine_chunks()
    keys = np.arange(len(rows))
    if CUSTOMER_COLUMN in rows.column_names:
        customers = rows[CUSTOMER_COLUMN].fill_null(0).to_numpy()  # which are hashes
        keys = np.where(customers != 0, customers, keys)
    buckets = keys % bucket_count
    return file.write_chunks(rows.take(np.flatnonzero(buckets == bucket)) for bucket in range(bucket_count))
