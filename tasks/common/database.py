"""The run's DuckDB database, through which every query goes."""

import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import duckdb
import pyarrow as pa

from proxygap.sql import read_query
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.common.logs import log_completion
from proxygap.tasks.common.temporary_files import create_temporary_directory

logger = logging.getLogger(__name__)

INITIAL_MEMORY_MB = 350  # above the memory limit, tables spill to disk
IDLE_MEMORY_MB = 100
MAX_MEMORY_MB = 16_000  # the limit is not doubled once it exceeds this
MAX_THREADS = 4  # each thread needs its own share of the memory limit

# For these, DuckDB returns the number of rows written.
WRITING_STATEMENTS = [
    getattr(duckdb.StatementType, name) for name in ("CREATE", "INSERT", "UPDATE", "DELETE")
]

_statement_types: dict[str, duckdb.StatementType] = {}  # of each query's last statement; parsing is slow

Result = TypeVar("Result")


class Database:
    """Runs the named queries in sql/, and logs each one's name, time and row count, but no parameter."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._set_memory_limit(INITIAL_MEMORY_MB)

    def _set_memory_limit(self, megabytes: int) -> None:
        self._memory_limit_mb = megabytes
        self._connection.execute("SET memory_limit = ?", [f"{megabytes}MB"])

    def spill_tables(self) -> None:
        """Move the tables to disk, down to `IDLE_MEMORY_MB`, before a long stretch with no query."""
        megabytes = self._memory_limit_mb
        with suppress(duckdb.OutOfMemoryException):  # memory that cannot spill stays
            self._set_memory_limit(IDLE_MEMORY_MB)
        self._set_memory_limit(megabytes)

    def close(self) -> None:
        """Release the memory, which is slow for a large table."""
        self._connection.close()

    def run_query(self, name: str, **arguments: Any) -> pa.Table:
        """Run sql/<name>.sql. An Arrow table is registered under its keyword; other arguments are bound."""
        start_time = time.perf_counter()
        tables = {key: value for key, value in arguments.items() if isinstance(value, pa.Table)}
        parameters = {key: value for key, value in arguments.items() if key not in tables}
        for key, table in tables.items():
            self._connection.register(key, table)
        try:
            result, row_count = self._run_with_memory_retries(
                name, lambda sql: self._execute_statements(sql, parameters)
            )
        finally:
            for key in tables:
                self._connection.unregister(key)
        _log_query(name, start_time, row_count)
        return result

    def _execute_statements(self, sql: str, parameters: dict[str, Any]) -> tuple[pa.Table, int | None]:
        """Return the last statement's result, and the number of rows that it selected or wrote, if known."""
        if sql not in _statement_types:
            _statement_types[sql] = self._connection.extract_statements(sql)[-1].type
        if _statement_types[sql] in WRITING_STATEMENTS:
            counts = self._connection.execute(sql, parameters or None).fetchone()
            return pa.table({}), counts[0] if counts else None
        relation = self._connection.sql(sql, params=parameters or None)
        if relation is None:
            return pa.table({}), None
        result = relation.to_arrow_table()
        return result, len(result)

    def stream_query(self, name: str, batch_rows: int, **parameters: Any) -> pa.RecordBatchReader:
        """Run sql/<name>.sql, whose result may not fit in memory. The logged time includes the consumer's."""
        start_time = time.perf_counter()
        reader = self._run_with_memory_retries(
            name, lambda sql: self._connection.sql(sql, params=parameters or None).to_arrow_reader(batch_rows)
        )

        def read_batches() -> Iterator[pa.RecordBatch]:
            row_count = 0
            try:
                with _translate_resource_errors():
                    for batch in reader:
                        row_count += len(batch)
                        yield batch
            finally:  # a consumer may stop at the last row, without exhausting the reader
                _log_query(name, start_time, row_count)

        return pa.RecordBatchReader.from_batches(reader.schema, read_batches())

    def _run_with_memory_retries(self, name: str, execute: Callable[[str], Result]) -> Result:
        """Not every operator can spill, and a failed query changes nothing, so retry with twice the memory."""
        while True:
            try:
                return execute(read_query(name))
            except duckdb.Error as error:
                is_out_of_memory = isinstance(error, duckdb.OutOfMemoryException)
                if not is_out_of_memory or self._memory_limit_mb > MAX_MEMORY_MB:
                    error.add_note(f"while running {name}.sql")
                    raise
            self._set_memory_limit(2 * self._memory_limit_mb)


def _log_query(name: str, start_time: float, row_count: int | None) -> None:
    log_completion(logger, logging.DEBUG, f"query {name}", start_time=start_time, row_count=row_count)


@contextmanager
def _translate_resource_errors() -> Iterator[None]:
    """Raise MemoryError or InputError if DuckDB runs out of memory or cannot write its spill files."""
    try:
        yield
    except (duckdb.Error, OSError) as error:
        # An Arrow reader raises DuckDB's errors as OSError, so only the message identifies them.
        message = str(error)
        if message.startswith("IO Error: Could not write") or "max_temp_directory_size" in message:
            raise InputError(
                f"The temporary directory {tempfile.gettempdir()} has no space for DuckDB's spill files. "
                "Free some space, or set TMPDIR to a directory on a larger disk."
            ) from None
        if isinstance(error, duckdb.OutOfMemoryException) or message.startswith("Out of Memory Error"):
            raise MemoryError("DuckDB ran out of memory.") from None
        raise


@contextmanager
def open_database() -> Iterator[Database]:
    """Open an in-memory database that spills to a private directory and never downloads an extension."""
    with create_temporary_directory(Path(tempfile.gettempdir())) as directory:
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "preserve_insertion_order": False,
            "checkpoint_threshold": "1TB",  # a checkpoint would copy the tables, and there is no file to save
            "temp_directory": str(directory / "spill"),
            "threads": min(pa.cpu_count(), MAX_THREADS),
        }
        with _translate_resource_errors(), duckdb.connect(config=config) as connection:
            connection.execute("SET enable_progress_bar = false")
            yield Database(connection)
