"""Arrow tables that need not fit in memory: they are written to a temporary file and mapped back from it."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from threading import Lock
from typing import IO, TypeVar
from weakref import WeakSet

import pyarrow as pa

from proxygap.tasks.common.errors import translate_spill_errors

Item = TypeVar("Item")

MAX_RESIDENT_BYTES = 32 << 20  # of one `TableSpill`; the tables after these are written to its file

_mappings: WeakSet[mmap.mmap] = WeakSet()
_mappings_lock = Lock()


class TableSpill:
    """Collects tables. Its file has no name, so the system deletes it with the last table or the process."""

    def __init__(self) -> None:
        self._resident_tables: list[pa.Table] = []
        self._byte_count = 0
        self._file: IO[bytes] | None = None
        self._extents: list[slice] = []

    def append_table(self, table: pa.Table) -> None:
        self._byte_count += table.nbytes
        if self._byte_count <= MAX_RESIDENT_BYTES:
            self._resident_tables.append(table)
            return
        with translate_spill_errors():
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            start = self._file.tell()
            with pa.ipc.new_stream(self._file, table.schema) as writer:
                writer.write_table(table)
            self._file.flush()
        self._extents.append(slice(start, self._file.tell()))

    def map_tables(self) -> list[pa.Table]:
        """Close the file, and return every table in order. Read them through `release_pages_between`."""
        if self._file is None:
            return self._resident_tables
        with self._file:
            mapping = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        with _mappings_lock:
            _mappings.add(mapping)
        buffer = pa.py_buffer(mapping)
        return self._resident_tables + [
            pa.ipc.open_stream(buffer[extent]).read_all() for extent in release_pages_between(self._extents)
        ]


def spill_tables(tables: Iterable[pa.Table]) -> list[pa.Table]:
    """The same tables, through a `TableSpill`."""
    spill = TableSpill()
    for table in tables:
        spill.append_table(table)
    return spill.map_tables()


def release_pages_between(items: Iterable[Item]) -> Iterator[Item]:
    """Yield `items`. After each, remove every spilled table's pages from the resident set until their next use."""
    for item in items:
        yield item
        if hasattr(mmap, "MADV_DONTNEED"):
            with _mappings_lock:
                for mapping in _mappings:
                    mapping.madvise(mmap.MADV_DONTNEED)
