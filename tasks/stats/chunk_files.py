"""Chunks in files. A chunk is pickled with its arrays out of band, so that reading it maps them and copies nothing."""

import io
import mmap
import pickle
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, TypeVar

import numpy as np

from proxygap.tasks.common.errors import InputError, translate_spill_errors

Chunk = TypeVar("Chunk")

BUFFER_ALIGNMENT = 64


class ChunkLocation(NamedTuple):
    start: int  # the offset in the file
    extents: Sequence[slice]  # of each buffer and then of the pickle, from `start`


class ArrayPickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """By default a dtype is restored as a copy, with which `np.add.at` takes twenty times as long."""
        return (np.dtype, (value.str,)) if isinstance(value, np.dtype) else NotImplemented


class SpillFile:
    """A private temporary file, which the system deletes when it is closed or the process dies."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)

    def write_chunk(self, chunk: Chunk) -> Callable[[], Chunk]:
        """Append `chunk`, and return the function that maps it into memory."""
        with translate_spill_errors():
            return partial(self._read_chunk, _append_chunk(self._file, chunk, ArrayPickler))

    def _read_chunk(self, location: ChunkLocation) -> Any:
        return _map_chunk(self._file, location)


class SharedFile:
    """A new path in `directory`, which any process can write and read through a pickled copy of this object.

    The file is deleted when the original object and its loaders are released. Releasing a copy has no effect.
    """

    def __init__(self, directory: Path) -> None:
        self._path = directory / uuid.uuid4().hex
        weakref.finalize(self, _delete_file, self._path)

    def write_chunks(
        self, chunks: Iterable[object], pickler_type: type[pickle.Pickler] = ArrayPickler
    ) -> list[ChunkLocation]:
        """Replace the file's contents with `chunks`, and return the location of each."""
        try:
            with self._path.open("wb") as file:
                return [_append_chunk(file, chunk, pickler_type) for chunk in chunks]
        except OSError as error:
            raise InputError(
                f"Cannot write to {self._path.parent}: {error.strerror}. Free some space, or set "
                "shared_directory under [dask] to a directory on a larger disk."
            ) from None

    def make_loaders(self, locations: Iterable[ChunkLocation]) -> list[Callable[[], Any]]:
        """For each of `locations`, the function that maps its chunk into memory."""
        return [partial(self._read_chunk, location) for location in locations]

    def _read_chunk(self, location: ChunkLocation) -> Any:
        with self._path.open("rb") as file:
            return _map_chunk(file, location)


def _delete_file(path: Path) -> None:
    with suppress(OSError):
        path.unlink()


def _append_chunk(file: IO[bytes], chunk: object, pickler_type: type[pickle.Pickler]) -> ChunkLocation:
    buffers: list[pickle.PickleBuffer] = []
    header = io.BytesIO()
    pickler_type(header, protocol=5, buffer_callback=buffers.append).dump(chunk)
    start, extents = _align_position(file, mmap.ALLOCATIONGRANULARITY), []
    for part in (*(buffer.raw() for buffer in buffers), header.getbuffer()):
        offset = _align_position(file, BUFFER_ALIGNMENT) - start
        extents.append(slice(offset, offset + file.write(part)))
    file.flush()
    return ChunkLocation(start, extents)


def _align_position(file: IO[bytes], alignment: int) -> int:
    return file.seek(-file.tell() % alignment, 1)


def _map_chunk(file: IO[bytes], location: ChunkLocation) -> Any:
    start, extents = location
    view = memoryview(mmap.mmap(file.fileno(), extents[-1].stop, access=mmap.ACCESS_COPY, offset=start))
    *buffers, header = (view[extent] for extent in extents)
    return pickle.loads(header, buffers=buffers)
