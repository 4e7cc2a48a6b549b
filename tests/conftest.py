import gc
import os
import tempfile
from dataclasses import replace
from functools import cache
from pathlib import Path

import certifi
import pytest
from hypothesis import HealthCheck, settings
from loopback import serve_on_loopback
from real_files import REAL
from support import make_loans

from proxygap.tasks.proxies import scoring

# Before Prefect can load: no analytics, and nothing of the developer's own Prefect set-up.
for name in [
    name for name in os.environ if name.startswith(("PREFECT_", "PROXYGAP_MIRROR", "PROXYGAP_VERBOSE"))
]:
    del os.environ[name]
PREFECT_HOME = tempfile.TemporaryDirectory(prefix="proxygap-test-prefect-")
os.environ.update(DO_NOT_TRACK="1", PREFECT_SERVER_ANALYTICS_ENABLED="false", PREFECT_HOME=PREFECT_HOME.name)
# This is not a URL, so a download with no test server fails before it connects.
os.environ["PROXYGAP_MIRROR"] = "none"
# Each saves seconds whenever a subprocess imports Prefect or starts a server.
os.environ.update(PYDANTIC_DISABLE_PLUGINS="1", PREFECT_SERVER_REGISTER_BLOCKS_ON_START="false")
# No test uses TLS, but every HTTP client loads the certificate bundle, which is slow. This bundle has one certificate.
CERTIFICATE_END = "-----END CERTIFICATE-----\n"
certificate_file = Path(PREFECT_HOME.name) / "certificate.pem"
certificate_file.write_text(certifi.contents().partition(CERTIFICATE_END)[0] + CERTIFICATE_END)
os.environ["SSL_CERT_FILE"] = str(certificate_file)

gc.set_threshold(100_000)  # with so many libraries loaded, each collection is slow

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a worker. So do all that use the Prefect server, which is slow to start."""
    for item in items:
        item.add_marker(
            pytest.mark.xdist_group("server" if "server" in item.fixturenames else item.path.stem)
        )


@pytest.fixture(scope="session", autouse=True)
def cache_name_lists():
    """Read each bundled name list once. The product reads them for each run, to release their memory."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(scoring, "_read_name_list", cache(scoring._read_name_list))
        yield


@pytest.fixture(autouse=True)
def empty_cache(tmp_path_factory, monkeypatch):
    directory = tmp_path_factory.mktemp("cache")
    monkeypatch.setenv("PROXYGAP_CACHE", str(directory))
    return directory


@pytest.fixture(scope="session")
def real():
    if not REAL.is_dir():
        pytest.skip(f"the real files are not at {REAL}; PROXYGAP_REAL names their directory")
    return REAL


@pytest.fixture
def loans():
    return make_loans()


@pytest.fixture
def loans_csv(loans, tmp_path):
    loans.to_csv(tmp_path / "loans.csv", index=False)
    return tmp_path / "loans.csv"


@pytest.fixture
def small_demo(monkeypatch):
    """Limit `proxygap demo` to the raw approval gap of 2,000 loans. The test of packaging runs it in full."""
    from proxygap.flows import demo

    monkeypatch.setattr(demo, "SCENARIO", replace(demo.SCENARIO, rows=2000, lenders=4, states=("DC",)))
    monkeypatch.setattr(demo, "SETTINGS", demo.SETTINGS | {"controls": [], "outcomes": [], "fields": {}})


@pytest.fixture
def web(monkeypatch):
    """A loopback server that mocks every publisher."""
    with serve_on_loopback() as server:
        monkeypatch.setenv("PROXYGAP_MIRROR", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("proxygap.tasks.fetching.download.FIRST_WAIT_SECONDS", 0)
        yield server
