"""Open any input file as tables. The format is detected from its signature, since extensions are unreliable."""

import errno
import gzip
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from proxygap.tasks.common import limits
from proxygap.tasks.common.errors import InputError, TransientInputError
from proxygap.tasks.common.paths import require_file
from proxygap.tasks.formats.columnar import read_parquet_table
from proxygap.tasks.formats.delimited import read_text_table
from proxygap.tasks.formats.dialect import HeaderScorer
from proxygap.tasks.formats.json_records import read_json_table
from proxygap.tasks.formats.sheets import read_sheet_table
from proxygap.tasks.formats.stata_sas import READ_FUNCTIONS, read_stata_sas_table
from proxygap.tasks.formats.table import SUPPORTED_FORMATS, Opener, Table
from proxygap.tasks.formats.workbook_size import validate_workbook_size

GZIP, ZIP, OLD_EXCEL, PARQUET = b"\x1f\x8b", b"PK", b"\xd0\xcf\x11\xe0", b"PAR1"
SIGNATURES = {
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB",
    "JSON": rb'(\xef\xbb\xbf|\xff\xfe)?[\s\0]*(\{[\s\0]*["}]|\[[\s\0]*[\[\]{])',
    # The others are not supported.
    "SAS CPORT": rb"\*\*COMPRESSED\*\*",
    "SPSS": rb"\$FL[23]",
    "R data": rb"RD[XA][23]\n|X\n\0\0",
    "Arrow or Feather": rb"ARROW1|FEA1",
    "Avro": rb"Obj\x01",
    "ORC": rb"ORC[\0-\x08\n\x11]",
    "HDF5": rb"\x89HDF",
    "SQLite": rb"SQLite format 3",
    "DuckDB": rb".{8}DUCK.\0",
    "Access": rb".{4}Standard (Jet|ACE) DB",
    "PDF": rb"%PDF-",
    "XML or HTML": rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)",
    "bzip2": rb"BZh\d1AY",
    "xz": rb"\xfd7zXZ",
    "Zstandard": rb"\x28\xb5\x2f\xfd",
    "7-Zip": rb"7z\xbc\xaf",
    "RAR": rb"Rar!\x1a",
}
SIGNATURE_BYTES = 256
NON_DATA_MEMBER_PATTERN = re.compile(
    r"(^|/)(__MACOSX/|\.|readme|licen[cs]e|codebook|thumbs\.db)|/$|\.(pdf|docx?|html?|md|xml|json|rtf)$",
    re.IGNORECASE,
)
MAX_ARCHIVE_DEPTH = 2


@dataclass(frozen=True)
class TableReader:
    """Opens files as tables. `sheet` selects a workbook's sheet, which is otherwise chosen by `score_header`."""

    score_header: HeaderScorer
    sheet: str | None = None
    on_bytes: Callable[[int], object] = lambda count: None  # called with the size of each read

    def read_tables(self, path: Path) -> list[Table]:
        """Return the table in `path`, or one table per data member if it is a zip archive."""
        require_file(path)
        return self._detect_and_read(path.name, partial(self._open_file, path), path.stat().st_size, depth=0)

    def _detect_and_read(self, name: str, opener: Opener, compressed_bytes: int, depth: int) -> list[Table]:
        with opener() as stream:
            magic = stream.read(SIGNATURE_BYTES)
        if magic.startswith(PARQUET):
            return [read_parquet_table(name, opener)]
        if magic.startswith(OLD_EXCEL):
            return [read_sheet_table(name, opener, self.score_header, self.sheet)]
        format_name = next(
            (key for key, pattern in SIGNATURES.items() if re.match(pattern, magic, re.DOTALL)), None
        )
        if format_name == "JSON":
            return [read_json_table(name, opener, self.score_header)]
        if format_name in READ_FUNCTIONS:
            return [read_stata_sas_table(name, opener, format_name)]
        if format_name:
            raise InputError(f"{name} has an unsupported format: {format_name}. Give {SUPPORTED_FORMATS}.")
        if not magic.startswith((GZIP, ZIP + b"\3\4", ZIP + b"\5\6")):
            return [read_text_table(name, opener, self.score_header)]
        if depth >= MAX_ARCHIVE_DEPTH:
            raise InputError(f"{name} is an archive within archives. Unpack it first.")
        if magic.startswith(GZIP):
            return self._detect_and_read(
                name, partial(_open_gzip, name, opener, compressed_bytes), compressed_bytes, depth + 1
            )
        with _open_zip(name, opener) as archive:
            members = archive.infolist()
            if is_workbook := any(member.filename.startswith("xl/workbook.") for member in members):
                validate_workbook_size(name, archive)
        if is_workbook:
            return [read_sheet_table(name, opener, self.score_header, self.sheet)]
        return [
            table
            for member in _select_data_members(name, members, compressed_bytes)
            for table in self._detect_and_read(
                f"{name}/{member.filename}",
                partial(_open_member, name, opener, member),
                compressed_bytes,
                depth + 1,
            )
        ]

    @contextmanager
    def _open_file(self, path: Path) -> Iterator[IO[bytes]]:
        try:
            with path.open("rb") as file:
                yield _count_reads(file, self.on_bytes)
        except OSError as error:
            if error.errno is None:
                raise
            error_type = (
                TransientInputError
                if error.errno in (errno.EIO, errno.ESTALE, errno.ETIMEDOUT)
                else InputError
            )
            raise error_type(f"Cannot read {path}: {error.strerror}.") from None


class _CountingStream:
    """A stream that passes the size of each read to `on_bytes`."""

    def __init__(self, stream: Any, on_bytes: Callable[[int], object]) -> None:
        self._stream, self._on_bytes = stream, on_bytes

    def read(self, size: int = -1) -> bytes:
        content = self._stream.read(size)
        self._on_bytes(len(content))
        return content

    def readinto(self, buffer: memoryview) -> int:
        self._on_bytes(size := self._stream.readinto(buffer))
        return size

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _count_reads(stream: Any, on_bytes: Callable[[int], object]) -> IO[bytes]:
    return cast(IO[bytes], _CountingStream(stream, on_bytes))


@contextmanager
def _translate_archive_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile):
        raise InputError(f"{name} is a damaged or cut-off archive. Download or copy it again.") from None
    except NotImplementedError:
        raise InputError(f"{name} is zipped by a method that Python cannot read. Unzip it first.") from None


@contextmanager
def _open_gzip(name: str, opener: Opener, compressed_bytes: int) -> Iterator[IO[bytes]]:
    with (
        opener() as compressed_stream,
        _translate_archive_errors(name),
        gzip.GzipFile(fileobj=compressed_stream, mode="rb") as stream,
    ):
        # Gzip does not state a large file's size, so the expansion is checked while reading.
        yield _count_reads(
            stream,
            lambda _: _validate_compression_ratio(
                name, stream.tell(), min(compressed_stream.tell(), compressed_bytes)
            ),
        )


@contextmanager
def _open_zip(name: str, opener: Opener) -> Iterator[zipfile.ZipFile]:
    with (
        opener() as compressed_stream,
        _translate_archive_errors(name),
        zipfile.ZipFile(compressed_stream) as archive,
    ):
        yield archive


@contextmanager
def _open_member(name: str, opener: Opener, member: zipfile.ZipInfo) -> Iterator[IO[bytes]]:
    with _open_zip(name, opener) as archive, archive.open(member) as stream:
        yield stream


def _select_data_members(
    name: str, members: Sequence[zipfile.ZipInfo], compressed_bytes: int
) -> list[zipfile.ZipInfo]:
    data_members = [member for member in members if not NON_DATA_MEMBER_PATTERN.search(member.filename)]
    # Beside other data, a .json member is metadata.
    data_members = data_members or [
        member
        for member in members
        if not NON_DATA_MEMBER_PATTERN.search(member.filename.removesuffix(".json"))
    ]
    if not data_members:
        raise InputError(f"{name} holds no data file.")
    if len(data_members) > limits.MAX_ARCHIVE_MEMBERS:
        raise InputError(
            f"{name} holds more than {limits.MAX_ARCHIVE_MEMBERS:,} files. Join them into fewer."
        )
    if any(member.flag_bits & 1 for member in data_members):
        raise InputError(f"{name} is password-protected. Unzip it first.")
    _validate_compression_ratio(name, sum(member.file_size for member in data_members), compressed_bytes)
    return sorted(data_members, key=lambda member: member.filename)


def _validate_compression_ratio(name: str, uncompressed_bytes: int, compressed_bytes: int) -> None:
    if uncompressed_bytes > max(
        limits.MIN_BYTES_FOR_RATIO_CHECK, limits.MAX_COMPRESSION_RATIO * compressed_bytes
    ):
        raise InputError(
            f"{name} unpacks to more than {limits.MAX_COMPRESSION_RATIO} times its size, which no loan file does. "
            "If it is one, unpack it first."
        )
