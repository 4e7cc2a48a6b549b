import signal

import pytest
from prefect import settings
from prefect.logging.configuration import setup_logging

from proxygap.flows.server import use_prefect_server

# A suite that a shell started in the background ignores SIGINT, and `serve` would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def server():
    """A real Prefect server. The value is the environment in which another process would use it."""
    setup_logging()  # otherwise the first flow calls it, which removes caplog's handler
    with use_prefect_server():
        api = settings.get_current_settings().api
        yield {"PREFECT_API_URL": api.url, "PREFECT_API_AUTH_STRING": api.auth_string.get_secret_value()}


@pytest.fixture
def study(tmp_path):
    """A function that writes study.toml, for the files in inbox/, and returns its path."""
    (tmp_path / "inbox").mkdir()

    def write_study(extra_sections="", inputs="inbox/*.csv", settings="page = false"):
        schedule = '[schedule]\ncron = "* * * * *"\nsettle_seconds = 0.2'
        (tmp_path / "study.toml").write_text(
            f'inputs = "{inputs}"\nout = "reports"\n{settings}\n{schedule}\n{extra_sections}'
        )
        return tmp_path / "study.toml"

    return write_study
