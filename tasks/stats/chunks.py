"""Rows that need not fit in memory, as a sequence of chunks that can be read any number of times.

A pass calls a function on each chunk, on threads or on the workers of a `ChunkExecutor`. It adds the results within
each run of consecutive chunks, and then adds the runs' sums in order. So a sum depends on the chunks' boundaries, and
not on the number of threads or workers.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial, reduce
from itertools import chain, islice
from threading import BoundedSemaphore
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.common.parallel import WORKERS, map_ordered
from proxygap.tasks.stats.chunk_files import SharedFile, SpillFile

Chunk = TypeVar("Chunk")
Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_RESIDENT_CHUNKS = 2  # more are written to a temporary file
MAX_RUN_CHUNKS = 16

_worker_slots = BoundedSemaphore(WORKERS)  # bounds the chunks in memory, over all concurrent passes


class ChunkExecutor(Protocol):
    """Worker processes that share a directory with this one."""

    def create_file(self) -> SharedFile: ...

    def map_items(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
        """Call `function` on each of `items` on a worker, and yield the results in order."""


_current_executor: ContextVar[ChunkExecutor | None] = ContextVar("chunk_executor", default=None)


@contextmanager
def use_executor(executor: ChunkExecutor) -> Iterator[None]:
    """Assign `executor` to the chunks that `Chunks.from_iterable` stores in this block, on this thread."""
    token = _current_executor.set(executor)
    try:
        yield
    finally:
        _current_executor.reset(token)


def add_records(left: Any, right: Any) -> Any:
    """`left + right`, elementwise for tuples, lists and dicts. None stands for no rows."""
    if left is None or right is None:
        return right if left is None else left
    if isinstance(left, dict):
        return {key: add_records(left.get(key), right.get(key)) for key in left | right}
    if isinstance(left, tuple | list):
        return type(left)(add_records(*pair) for pair in zip(left, right, strict=True))
    return left + right


class Additive:
    """The base of a dataclass of sums, whose `+` adds each field."""

    def __add__(self: Result, other: Result) -> Result:
        return type(self)(**add_records(vars(self), vars(other)))


class Chunks(Generic[Chunk]):
    """At least one chunk. The function of a pass must not start a pass over other chunks."""

    def __init__(
        self,
        loaders: Sequence[Callable[[], Chunk]],
        *,
        is_resident: bool = False,
        executor: ChunkExecutor | None = None,
    ) -> None:
        self._loaders, self.is_resident, self._executor = loaders, is_resident, executor

    @classmethod
    def from_resident(cls, *chunks: Chunk) -> "Chunks[Chunk]":
        return cls([partial(chunks.__getitem__, index) for index in range(len(chunks))], is_resident=True)

    @classmethod
    def from_iterable(cls, chunks: Iterable[Chunk]) -> "Chunks[Chunk]":
        """Consume `chunks`. They stay in memory only if there are at most `MAX_RESIDENT_CHUNKS`."""
        remaining = iter(chunks)
        head = list(islice(remaining, MAX_RESIDENT_CHUNKS + 1))
        if len(head) <= MAX_RESIDENT_CHUNKS:
            return cls.from_resident(*head)
        if executor := _current_executor.get():
            file = executor.create_file()
            return cls(file.make_loaders(file.write_chunks(chain(head, remaining))), executor=executor)
        return cls(list(map(SpillFile().write_chunk, chain(head, remaining))))

    def __len__(self) -> int:
        return len(self._loaders)

    def __iter__(self) -> Iterator[Chunk]:
        return (load() for load in self._loaders)

    def load_first(self) -> Chunk:
        return self._loaders[0]()

    def apply(self, function: Callable[[Chunk], Result]) -> Iterator[Result]:
        """One pass, which yields the result of `function` on each chunk in order."""
        if self.is_resident:
            return map(function, self)
        if self._executor:
            return chain.from_iterable(
                self._executor.map_items(lambda run: [function(load()) for load in run], self._split_runs())
            )

        def apply_function(load: Callable[[], Chunk]) -> Result:
            with _worker_slots:
                return function(load())

        return map_ordered(apply_function, self._loaders)

    def sum(self, function: Callable[[Chunk], Result]) -> Result:
        """One pass, which adds the results of `function` with `add_records`."""
        runs = self._split_runs()
        if self._executor:
            run_sums = self._executor.map_items(
                lambda run: reduce(add_records, (function(load()) for load in run)), runs
            )
        else:
            results = self.apply(function)
            run_sums = (reduce(add_records, islice(results, len(run))) for run in runs)
        return reduce(add_records, run_sums)

    def map(self, function: Callable[[Chunk], Result]) -> "Chunks[Result]":
        """The results of `function`. Unless the chunks are resident, it is called again in each pass."""
        if self.is_resident:
            return Chunks.from_resident(*self.apply(function))

        def load_result(load: Callable[[], Chunk]) -> Result:
            return function(load())

        return Chunks([partial(load_result, load) for load in self._loaders], executor=self._executor)

    def persist(self) -> "Chunks[Chunk]":
        """The same chunks, computed once and stored for later passes."""
        if not self._executor:
            return self if self.is_resident else Chunks.from_iterable(self.apply(lambda chunk: chunk))
        runs = self._split_runs()
        files = [self._executor.create_file() for _ in runs]
        locations = self._executor.map_items(
            lambda pair: pair[0].write_chunks(load() for load in pair[1]), list(zip(files, runs, strict=True))
        )
        loaders = chain.from_iterable(map(SharedFile.make_loaders, files, locations))
        return Chunks(list(loaders), executor=self._executor)

    def zip(self, other: "Chunks[Result]") -> "Chunks[tuple[Chunk, Result]]":
        """Each chunk with the one at the same index of `other`."""
        pairs = zip(self._loaders, other._loaders, strict=True)
        return Chunks(
            [partial(_load_pair, *pair) for pair in pairs],
            is_resident=self.is_resident and other.is_resident,
            executor=self._executor or other._executor,
        )

    def sample_rows(
        self,
        select_rows: Callable[[Chunk], Integers],
        take_rows: Callable[[Chunk, Integers], Sequence[Floats]],
        max_rows: int,
    ) -> list[Floats]:
        """The arrays of `take_rows`, for at most `max_rows` evenly spaced rows among the indices of `select_rows`."""
        offsets = np.cumsum([0, *self.apply(lambda chunk: len(select_rows(chunk)))]).tolist()
        step = 1 + offsets[-1] // max_rows
        parts = self.zip(Chunks.from_resident(*offsets[:-1])).apply(
            lambda pair: take_rows(pair[0], select_rows(pair[0])[-pair[1] % step :: step])
        )
        return [np.concatenate(arrays, axis=-1) for arrays in zip(*parts, strict=True)]

    def _split_runs(self) -> list[Sequence[Callable[[], Chunk]]]:
        """The loaders of each run. One worker adds the results of a run."""
        length = min(math.isqrt(len(self)), MAX_RUN_CHUNKS)
        return [self._loaders[start : start + length] for start in range(0, len(self), length)]

    def __reduce__(self) -> tuple[Any, ...]:
        """The function of a pass may capture other chunks, but does not read stored ones, so they are omitted."""
        return partial(Chunks, is_resident=self.is_resident), (self._loaders if self.is_resident else None,)


def _load_pair(load_left: Callable[[], Chunk], load_right: Callable[[], Result]) -> tuple[Chunk, Result]:
    return load_left(), load_right()
