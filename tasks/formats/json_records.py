"""JSON and JSON Lines, streamed by ijson. A nested object's keys become columns such as `applicant.zip`."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

import ijson
import pyarrow as pa

from proxygap.tasks.common import limits
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.formats.decoding import open_text
from proxygap.tasks.formats.dialect import HeaderScorer
from proxygap.tasks.formats.table import Chunk, Opener, Table, coalesce_chunks

BATCH_ROW_COUNT = 5000
UTF8_BOM = "\ufeff".encode()


def read_json_table(name: str, opener: Opener, score_header: HeaderScorer) -> Table:
    """Scan the records for their keys, which form the header. Every value is read as text."""
    prefix = _find_record_prefix(name, opener, score_header)

    def read_records() -> Iterator[dict[str, str | None]]:
        with _open_json(name, opener) as stream:
            for record in ijson.items(stream, prefix, multiple_values=True):
                if not isinstance(record, dict):
                    raise InputError(
                        f"{name} has a JSON record that is not an object. Give one object per row."
                    )
                yield dict(_flatten_record(record))

    keys: dict[str, str | None] = {}
    for record in read_records():
        keys |= record
        if len(keys) > limits.MAX_COLUMNS:
            raise InputError(f"{name} has over {limits.MAX_COLUMNS:,} JSON keys. Give one object per row.")
    header = list(keys)

    def read_batches(column_indices: Sequence[int]) -> Iterator[Chunk]:
        records = read_records()
        schema = pa.schema([(header[index], pa.string()) for index in column_indices])
        while batch := list(islice(records, BATCH_ROW_COUNT)):
            yield Chunk(rows=pa.Table.from_pylist(batch, schema))

    return Table(
        name=name,
        header=header,
        read_chunks=lambda column_indices: coalesce_chunks(read_batches(column_indices)),
    )


@contextmanager
def _open_json(name: str, opener: Opener) -> Iterator[IO[bytes]]:
    with open_text(name, opener) as stream:
        has_bom = stream.read(len(UTF8_BOM)) == UTF8_BOM
    with open_text(name, opener) as stream:
        stream.read(len(UTF8_BOM) if has_bom else 0)
        try:
            yield stream
        except (ijson.JSONError, RecursionError):  # the library's message quotes the data
            raise InputError(
                f"{name} is not valid UTF-8 JSON, or is truncated. Export it again, with null for any NaN."
            ) from None


def _find_record_prefix(name: str, opener: Opener, score_header: HeaderScorer) -> str:
    """Return the ijson prefix of the records: "item" for an array, "" for JSON Lines, or as in "results.item"."""
    keys_by_prefix: dict[str, set[str]] = defaultdict(set)
    root_count = 0
    with _open_json(name, opener) as stream:
        for prefix, event, key in ijson.parse(stream, multiple_values=True):
            if not prefix and event == "start_array":
                return "item"
            root_count += not prefix and event == "start_map"
            if root_count > 1:
                return ""
            if event == "map_key" and prefix.endswith(".item") and ".item." not in prefix:
                keys_by_prefix[prefix].add(key)
    prefixes = list(keys_by_prefix)
    if len(prefixes) > 1:
        prefixes = [prefix for prefix, keys in keys_by_prefix.items() if score_header(list(keys))]
    if len(prefixes) > 1:
        raise InputError(f"{name} has {len(prefixes)} JSON arrays of records. Save the loans as one array.")
    return prefixes[0] if prefixes else ""


def _flatten_record(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str | None]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flatten_record(value, f"{prefix}{key}.")
        elif isinstance(value, list | bool):
            yield prefix + key, json.dumps(value, default=float, ensure_ascii=False)
        else:
            yield prefix + key, None if value is None else str(value)
