"""Stata and SAS files, read in chunks by pyreadstat. Stata's value labels replace their codes."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.formats.columnar import convert_series
from proxygap.tasks.formats.table import CHUNK_ROWS, Chunk, Opener, Table

if TYPE_CHECKING:
    import pandas as pd

READ_FUNCTIONS = {"Stata": "read_dta", "SAS": "read_sas7bdat", "SAS transport": "read_xport"}


def read_stata_sas_table(name: str, opener: Opener, format_name: str) -> Table:
    """Read the metadata of a file in `format_name`, a key of READ_FUNCTIONS. Its rows are read on request."""
    import pyreadstat

    def read_file(**options: Any) -> Any:
        with opener() as stream:
            try:
                return getattr(pyreadstat, READ_FUNCTIONS[format_name])(stream, **options)
            except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError):
                raise InputError(
                    f"{name} is a truncated or corrupt {format_name} file, or its text is not in its declared "
                    "encoding. Export it again as UTF-8."
                ) from None

    _, metadata = read_file(metadataonly=True)
    header = metadata.column_names

    def read_chunks(column_indices: Sequence[int]) -> Iterator[Chunk]:
        names = [header[index] for index in column_indices]
        for row_offset in count(0, CHUNK_ROWS):
            frame, _ = read_file(usecols=names, row_offset=row_offset, row_limit=CHUNK_ROWS)
            if len(frame):
                arrays = [
                    _convert_column(frame[key], metadata.variable_value_labels.get(key)) for key in names
                ]
                yield Chunk(rows=pa.table(arrays, names=names))
            if len(frame) < CHUNK_ROWS or row_offset + CHUNK_ROWS == metadata.number_rows:
                return

    return Table(name=name, header=header, read_chunks=read_chunks)


def _convert_column(column: "pd.Series", labels: Mapping[float, str] | None) -> pa.Array:
    if labels:
        texts = {code: labels.get(code, f"{code:.15g}") for code in column.dropna().unique()}
        return pa.array(column.map(texts).astype("str"))
    # An integer column has the dtype `object` in a chunk with a missing value.
    return convert_series(column.convert_dtypes() if column.dtype == object else column)
