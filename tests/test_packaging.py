"""The product as a user gets it: installed outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from proxygap.tasks.analyses import registry  # noqa: F401 (declares the analyses' tables)

ROOT = Path(__file__).parents[1]
PACKAGES_BY_DIRECTORY = {"app": "", "flows": "flows", "tasks": "tasks", "sql": "sql", "data": "data"}
OFFLINE_DEMO = """
import sys
def reject_network_access(event, arguments):
    assert not event.startswith(("socket.connect", "socket.getaddrinfo")), event
sys.addaudithook(reject_network_access)
import proxygap.cli
assert proxygap.__file__.startswith(sys.argv[1])
proxygap.cli.main(["demo"])
"""


def test_the_installed_package_is_complete_and_runs_offline(tmp_path):
    """From a git URL, for which pip builds the wheel and installs that."""
    source, site = tmp_path / "source", tmp_path / "site"
    for directory in PACKAGES_BY_DIRECTORY:
        shutil.copytree(ROOT / directory, source / directory, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    expected = {
        Path(package, path.relative_to(source / directory))
        for directory, package in PACKAGES_BY_DIRECTORY.items()
        for path in (source / directory).rglob("*.*")
    }
    pip, offline_flags = (
        [sys.executable, "-m", "pip", "--quiet"],
        ["--no-deps", "--no-index", "--no-build-isolation"],
    )
    git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init", "-q"], ["-c", "core.compression=0", "add", "."], ["commit", "-qm", "test"]):
        subprocess.run([*git, *command], check=True)
    requirement = f"git+{source.as_uri()}"
    subprocess.run(
        [*pip, "install", *offline_flags, "--no-compile", "--target", site, requirement], check=True
    )

    assert {path.name.split("-")[0] for path in site.iterdir()} == {"proxygap", "bin"}
    assert {path.relative_to(site / "proxygap") for path in (site / "proxygap").rglob("*.*")} == expected
    assert {".js", ".css", ".html"} <= {path.suffix for path in expected}
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", OFFLINE_DEMO, site], cwd=tmp_path, env=environment, check=True)
    page = (tmp_path / "proxygap-demo/report.html").read_text(encoding="utf-8")
    assert "Known truth" in page


def test_the_data_dictionary_is_current():
    command = [sys.executable, "-m", "proxygap.tasks.analyses.registry"]
    expected = subprocess.check_output(command, encoding="utf-8")
    assert expected == (ROOT / "docs/data-dictionary.md").read_text(), "run: make docs"
