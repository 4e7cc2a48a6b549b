"""Create, fill and read the table `applications`."""

import numpy as np
import pyarrow as pa

from proxygap.tasks.common.database import Database
from proxygap.tasks.domain.counties import GEOCODED_VINTAGE_BASE

INSERT_ROW_COUNT = 250_000
WEIGHT_COLUMN = "n"  # the number of applications that a row represents


def create_application_table(database: Database, schema: pa.Schema) -> None:
    """Create the empty table, with the columns of `schema` and WEIGHT_COLUMN."""
    names = [name for name in schema.names if name != WEIGHT_COLUMN]
    database.run_query("ingestion/create_applications", normalized_rows=schema.empty_table().select(names))


def insert_applications(database: Database, rows: pa.Table) -> None:
    """Append `rows` by column name. A column that they lack is NULL."""
    database.run_query("ingestion/insert_applications", normalized_rows=rows)


def replace_applications(database: Database, rows: pa.Table) -> None:
    database.run_query("ingestion/delete_applications")
    insert_applications(database, rows)


def stream_applications(database: Database) -> pa.RecordBatchReader:
    return database.stream_query("ingestion/select_applications", INSERT_ROW_COUNT)


def pack_geography_keys(rows: pa.Table) -> pa.Table:
    """Replace the geography columns with `tract_key` and `county_key`, which create_applications.sql defines."""
    names = ["county", "zip", "tract", "is_bare_tract", "block_group"]
    county, zip_code, tract, is_bare, block_group = (rows[name].to_numpy() for name in names)
    if "state" in rows.column_names:  # county 000 represents the state
        county = np.where(county > 0, county, rows["state"].to_numpy() * 1000)
        names.append("state")
    origin = is_bare * np.int16(1)
    if "tract_vintage" in rows.column_names:  # null on the rows of a source without addresses
        vintages = rows["tract_vintage"].fill_null(0).to_numpy()
        origin = np.where(vintages > 0, (vintages - GEOCODED_VINTAGE_BASE) // 10, origin)
        names.append("tract_vintage")
    return (
        rows.drop_columns(names)
        .append_column("tract_key", pa.array(tract * 1000 + (origin * 100 + block_group)))
        .append_column("county_key", pa.array(county.astype(np.int64) * 10**5 + zip_code))
    )
