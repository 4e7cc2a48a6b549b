"""Text decoding. chardet names the encoding of each block that is not ASCII."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import pyarrow as pa

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.formats.table import Opener

ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be"]
HEAD_BYTES = 1 << 18


def detect_encoding(block: bytes) -> str:
    """Return the most likely of ENCODINGS for `block`, or UTF-8 if none fits."""
    if block.isascii() and b"\0" not in block:
        return "utf-8"
    import chardet

    return (
        chardet.detect(block, max_bytes=len(block), include_encodings=ENCODINGS)["encoding"] or "utf-8"
    ).lower()


def convert_to_utf8(block: bytes) -> bytes:
    """Transcode `block`. An undecodable byte becomes U+FFFD, so a name that has one matches no name list."""
    return block if block.isascii() else block.decode(detect_encoding(block), "replace").encode()


@contextmanager
def open_text(name: str, opener: Opener) -> Iterator[IO[bytes]]:
    """Yield a stream whose delimiters and line ends are single bytes, so UTF-16 is transcoded."""
    with opener() as stream:
        encoding = detect_encoding(stream.read(HEAD_BYTES))
    with opener() as stream:
        if encoding.startswith("utf-16"):
            stream = pa.transcoding_input_stream(pa.PythonFile(stream, "r"), encoding, "utf-8")
        try:
            yield stream
        except UnicodeError:
            raise InputError(f"{name} is not valid {encoding} text. Save it again as UTF-8.") from None
