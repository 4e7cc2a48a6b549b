"""Build one county's address index from its TIGER/Line address ranges (ADDRFEAT) and faces (FACES)."""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from proxygap.tasks.common.database import open_database
from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.common.paths import require_file
from proxygap.tasks.common.temporary_files import write_file_atomically

# One row per side of a street segment. Street names are stored as published, and standardized on loading.
INDEX_SCHEMA = pa.schema(
    {
        "zip": pa.int32(),
        "street": pa.string(),
        "number_prefix": pa.string(),  # "" for 123, "-" for 37-12, "N12W" for N12W345
        "low_number": pa.int64(),
        "high_number": pa.int64(),
        "parity": pa.int8(),  # 0 for even, 1 for odd, null for both
        "block_group": pa.int64(),
        "vintage": pa.int16(),
    }
)
RANGE_FIELDS = [
    "FULLNAME",
    *("TFIDL", "LFROMHN", "LTOHN", "PARITYL", "ZIPL"),
    *("TFIDR", "RFROMHN", "RTOHN", "PARITYR", "ZIPR"),
]
# With a census suffix, such as TRACTCE20, these keep that census's ids when a county or tract is renumbered.
AREA_FIELDS = ["STATEFP", "COUNTYFP", "TRACTCE", "BLKGRPCE"]
SUFFIX_BY_VINTAGE = {2020: "20", 2010: "10"}  # in order of preference


def build_address_index(addrfeat_path: Path, faces_path: Path, output_path: Path) -> None:
    """Write a Parquet file of INDEX_SCHEMA, with the block groups of the latest census in `faces_path`."""
    ranges = _read_attributes(addrfeat_path)
    _require_fields(addrfeat_path, ranges, RANGE_FIELDS, layer="ADDRFEAT")
    faces = _read_attributes(faces_path)
    vintage = next(
        (year for year, suffix in SUFFIX_BY_VINTAGE.items() if f"TRACTCE{suffix}" in faces.column_names),
        max(SUFFIX_BY_VINTAGE),
    )
    face_fields = ["TFID", *(field + SUFFIX_BY_VINTAGE[vintage] for field in AREA_FIELDS)]
    _require_fields(faces_path, faces, face_fields, layer="FACES")
    with open_database() as database:
        database.run_query("geography/create_house_number_macros")
        index = database.run_query(
            "geography/select_address_ranges",
            address_features=ranges.select(RANGE_FIELDS),
            faces=faces.select(face_fields).rename_columns(["TFID", *AREA_FIELDS]),
            vintage=vintage,
        )
    if len(ranges) and not len(index):
        raise InputError(
            f"No address range in {addrfeat_path.name} borders a face in {faces_path.name}. "
            "Give the ADDRFEAT and FACES files of the same county and year."
        )
    with write_file_atomically(output_path) as temporary_path:
        pq.write_table(index.cast(INDEX_SCHEMA), temporary_path, compression="zstd")


def read_address_index(path: Path) -> pa.Table:
    """Read a file that `build_address_index` wrote."""
    require_file(path)
    try:
        with pq.ParquetFile(path) as file:
            return file.read().select(INDEX_SCHEMA.names).cast(INDEX_SCHEMA)
    except (OSError, KeyError, pa.ArrowException):
        raise InputError(
            f"{path} is not an address index, or is damaged. Delete it and run `proxygap fetch addresses`."
        ) from None


def _read_attributes(path: Path) -> pa.Table:
    """Read a shapefile's attribute table, with upper-case field names."""
    import pyogrio

    require_file(path)  # which also keeps a URL from being opened
    try:
        _, table = pyogrio.read_arrow(path.absolute(), read_geometry=False)
        table.validate(full=True)
    except (OSError, ValueError, RuntimeError):
        raise InputError(
            f"{path.name} cannot be read as a shapefile. Give the zip file as the Census Bureau publishes it."
        ) from None
    return table.rename_columns([name.upper() for name in table.column_names])


def _require_fields(path: Path, table: pa.Table, fields: Sequence[str], *, layer: str) -> None:
    if missing := [field for field in fields if field not in table.column_names]:
        raise InputError(f"{path.name} lacks {format_values(missing)}. Give a TIGER/Line {layer} file.")
