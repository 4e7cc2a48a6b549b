"""A Prefect server to run against: the user's, or else a private one that runs for as long as it is needed.

Prefect's own temporary server is unsuitable: it has no password, allows every origin and loses task records.
"""

import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
from prefect import settings
from prefect.client.orchestration import get_client
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker

from proxygap.tasks.common.errors import InputError, UnavailableError, translate_write_errors

HOST = "127.0.0.1"
START_TIMEOUT_SECONDS = 180
FLUSH_SECONDS = 1  # Prefect rounds this down, and at 0 its server busy-waits


@dataclass(frozen=True, kw_only=True)
class Server:
    """A running Prefect server. `password_file` and `process` are None for a server that the user runs."""

    ui_url: str
    password_file: Path | None = None
    process: "subprocess.Popen[bytes] | None" = None


@contextmanager
def use_prefect_server(port: int | None = None, host: str | None = None) -> Iterator[Server]:
    """Use the server at PREFECT_API_URL, or else start one on `host` or loopback, on `port` if that is free."""
    current_settings = settings.get_current_settings()
    if current_settings.api.url:
        if problem := check_server():
            raise InputError(
                f"The Prefect server at {current_settings.api.url} {problem}. Start it, or unset PREFECT_API_URL."
            )
        yield Server(ui_url=current_settings.ui_url or current_settings.api.url.removesuffix("/api"))
        return

    home = current_settings.home
    password_file, log_file = home / "proxygap-password", home / "proxygap-server.log"
    password = _read_or_create_password(password_file)
    host = host or HOST
    port = _find_free_port(host, port)
    address = f"http://{host}:{port}"
    environment = os.environ | {
        "PREFECT_HOME": str(home),
        "PREFECT_SERVER_API_AUTH_STRING": password,
        "PREFECT_API_AUTH_STRING": password,
        "PREFECT_API_URL": f"{address}/api",
        "PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS": address,
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_UI_STATIC_DIRECTORY": str(home / "proxygap-ui"),  # site-packages may be read-only
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": str(FLUSH_SECONDS),
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "15",
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": str(FLUSH_SECONDS),
    }
    # Traffic to this machine must not go through an HTTP proxy.
    os.environ["no_proxy"] = ",".join(
        filter(None, [os.environ.get("no_proxy", os.environ.get("NO_PROXY")), host])
    )
    command = [sys.executable, "-m", "proxygap.flows.server_process", "--host", host, "--port", str(port)]
    with (
        log_file.open("wb") as log,
        # Leaving this block closes the server's standard input, which stops it, and waits for it.
        subprocess.Popen(
            command, env=environment, stdin=subprocess.PIPE, stdout=log, stderr=log, start_new_session=True
        ) as process,
        settings.temporary_settings({"api.url": f"{address}/api", "api.auth_string": password}),
    ):
        _wait_until_ready(address, process, log_file)
        try:
            yield Server(ui_url=address, password_file=password_file, process=process)
        finally:
            if process.poll() is None:
                EventsWorker.drain_all()
                APILogWorker.drain_all()
                time.sleep(2 * FLUSH_SECONDS)  # for the server to record the last events


def check_server() -> str | None:
    """Return None if the server responds, or else the problem, as the predicate of a sentence."""
    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)
    except httpx.HTTPStatusError as error:
        return f"answers {error.response.status_code} (a 401 means that PREFECT_API_AUTH_STRING is wrong)"
    except (httpx.HTTPError, RuntimeError, ValueError):
        return "does not answer"
    return None


def _read_or_create_password(file: Path) -> str:
    with translate_write_errors(file), suppress(FileExistsError):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(file, "x", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            stream.write(f"proxygap:{secrets.token_urlsafe(24)}")
    return file.read_text().strip()


def _find_free_port(host: str, preferred: int | None) -> int:
    for port in (preferred or 0, 0):
        with suppress(OSError, UnicodeError), socket.create_server((host, port)) as listener:
            return int(listener.getsockname()[1])
    raise InputError(
        f"The Prefect server cannot listen on {host!r}. Set prefect_host under [dask] to an IPv4 address or a "
        "host name of this machine, with no port."
    )


def _wait_until_ready(address: str, process: "subprocess.Popen[bytes]", log_file: Path) -> None:
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    with httpx.Client(trust_env=False) as client:
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.HTTPError):
                if client.get(f"{address}/api/ready").is_success:
                    return
            time.sleep(0.1)
    raise UnavailableError(f"The Prefect server did not start. Its log is {log_file}.")
