"""HTTP downloads into the cache, with retries of transient failures and detection of truncated responses."""

import json
import os
import re
import zipfile
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import httpx
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_exponential

from proxygap.tasks.common.cache import get_cache_directory, is_intact, write_checksum
from proxygap.tasks.common.errors import InputError, NotPublishedError, UnavailableError
from proxygap.tasks.common.temporary_files import write_file_atomically

MAX_ATTEMPTS = 4
FIRST_WAIT_SECONDS = 0.5
TIMEOUT = httpx.Timeout(30, read=300)  # the Data Browser is slow to start a query that it has not cached

SUPPORTED_COMPRESSION = {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA}

ProgressBar = Callable[[str, int | None], AbstractContextManager[Callable[[int], object]]]


def hide_progress(label: str, total: int | None) -> AbstractContextManager[Callable[[int], object]]:
    return nullcontext(lambda count: None)


@dataclass(frozen=True, kw_only=True)
class Downloader:
    mirror: str | None = None
    refresh: bool = False
    progress_bar: ProgressBar = hide_progress

    def get_cached_file(self, target: Path, write_file: Callable[[Path], object]) -> Path:
        """Return `target`, calling `write_file` first unless it is cached and intact. A failure caches nothing."""
        if self.refresh or not is_intact(target):
            with write_file_atomically(target) as temporary_path:
                write_file(temporary_path)
            write_checksum(target)
        return target

    def download_file(
        self,
        url: str,
        destination: Path,
        validate_file: Callable[[Path, bool], object] | None = None,
        validate_url: Callable[[httpx.URL], object] | None = None,
    ) -> None:
        """Download `url` to `destination`.

        `validate_url` receives the URL after redirects, before the body is read. `validate_file` receives the file, and
        whether the response declared its length or was chunked.
        """
        retained_archive = get_cache_directory("unsupported", Path(httpx.URL(url).path).name)
        if retained_archive.exists() and not self.refresh:
            raise _build_compression_error(retained_archive)
        url = self._apply_mirror(url)
        retrying = Retrying(
            retry=retry_if_exception_type(UnavailableError),
            stop=stop_after_attempt(MAX_ATTEMPTS),
            wait=wait_exponential(multiplier=FIRST_WAIT_SECONDS),
            reraise=True,
        )
        try:
            for attempt in retrying:
                with attempt:
                    is_framed = self._stream_to_file(url, destination, validate_url)
                    is_supported = _has_supported_compression(destination)
                    if validate_file and is_supported:
                        validate_file(destination, is_framed)
        except (InputError, UnavailableError) as error:
            redacted_url = httpx.URL(url).copy_with(userinfo=b"")  # a mirror's password stays out of messages
            raise type(error)(f"Cannot fetch {redacted_url}: {error} Nothing was cached.") from None
        if not is_supported:
            retained_archive.parent.mkdir(exist_ok=True)
            destination.replace(retained_archive)
            raise _build_compression_error(retained_archive)
        retained_archive.unlink(missing_ok=True)

    def _apply_mirror(self, url: str) -> str:
        mirror = self.mirror or os.environ.get("PROXYGAP_MIRROR")
        if not mirror:
            return url
        if not re.fullmatch(r"https?://([^/@\s]+@)?([\w.-]+|\[[\da-f:]+\])(:\d{1,5})?(/[^\s?#]*)?", mirror):
            raise InputError("The mirror must be a URL such as https://mirror.example/hmda.")
        return mirror.rstrip("/") + httpx.URL(url).raw_path.decode()

    def _stream_to_file(
        self, url: str, destination: Path, validate_url: Callable[[httpx.URL], object] | None
    ) -> bool:
        """Make one request. Return whether the response declared its length or was chunked."""
        # The publisher's firewall rejects default clients, and ones that imitate a browser.
        headers = {
            "User-Agent": f"proxygap/{version('proxygap')}",
            "Accept": "*/*",
            "Accept-Language": "en-US",
        }
        try:
            with httpx.stream(
                "GET", url, headers=headers, timeout=TIMEOUT, follow_redirects=True
            ) as response:
                _validate_status(response)
                if validate_url:
                    validate_url(response.url)
                length = response.headers.get("Content-Length")
                total = int(length) if length and "Content-Encoding" not in response.headers else None
                with (
                    destination.open("wb") as file,
                    self.progress_bar(Path(response.url.path).name, total) as progress,
                ):
                    for chunk in response.iter_bytes():
                        progress(file.write(chunk))
        except httpx.RequestError as error:
            raise UnavailableError(
                f"the connection failed or was cut off ({error}). Try again later."
            ) from None
        with destination.open("rb") as file:
            prefix = file.read(200).removeprefix(b"\xef\xbb\xbf").lstrip()
        if not prefix:
            raise InputError("the response was empty. The publisher does this for an unknown lender.")
        if prefix.startswith(b"<"):
            raise UnavailableError("the server sent a web page instead of the file. Try again later.")
        return length is not None or "Transfer-Encoding" in response.headers


def _has_supported_compression(path: Path) -> bool:
    """False only for a complete zip archive with a member that `zipfile` cannot decompress."""
    try:
        with zipfile.ZipFile(path) as archive:
            return all(member.compress_type in SUPPORTED_COMPRESSION for member in archive.infolist())
    except zipfile.BadZipFile:
        return True


def _build_compression_error(archive: Path) -> InputError:
    return InputError(
        f"The download is complete and is kept at {archive}, but Python cannot read its compression method "
        "(such as Deflate64). Extract it with 7-Zip or `unzip` and use the extracted file, or add --refresh "
        "to download it again."
    )


def _validate_status(response: httpx.Response) -> None:
    status = response.status_code
    if status == httpx.codes.OK:
        return
    if status in (httpx.codes.REQUEST_TIMEOUT, httpx.codes.TOO_MANY_REQUESTS) or response.is_server_error:
        raise UnavailableError(f"the server answered {status}. Try again later.")
    if status == httpx.codes.FORBIDDEN:
        raise InputError(
            "access was denied (403), as the publisher's firewall may do for cloud addresses. "
            "Download the file in a browser, or use --mirror."
        )
    try:
        body = json.loads(next(response.iter_bytes(), b""))
        reason = f": {str(body.get('message') if isinstance(body, dict) else body)[:200]!r}"
    except ValueError:
        reason = ""
    # The Data Browser answers 400 to a year that it does not have.
    is_unpublished = status in (httpx.codes.BAD_REQUEST, httpx.codes.NOT_FOUND)
    raise (NotPublishedError if is_unpublished else InputError)(
        f"the server answered {status}{reason}. Check that the year and the state or lender are published."
    )
