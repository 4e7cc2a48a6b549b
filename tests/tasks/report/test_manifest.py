"""The typed manifest keeps the stored JSON, and a malformed one is reported by key."""

import json
import shutil
from pathlib import Path

import pytest

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.report.directory import (
    MANIFEST_FILE,
    read_manifest,
    validate_output_directory,
    verify_checksums,
)

FORMAT_1_REPORT = Path(__file__).parents[2] / "fixtures" / "format-1" / "reports" / "2023"


def read_json(directory):
    return json.loads((directory / MANIFEST_FILE).read_bytes())


def copy_report(tmp_path, **manifest_fields):
    directory = shutil.copytree(FORMAT_1_REPORT, tmp_path / "report")
    (directory / MANIFEST_FILE).write_text(json.dumps(read_json(directory) | manifest_fields))
    return directory


def test_reading_adds_no_key_and_drops_no_unknown_key(tmp_path):
    directory = copy_report(tmp_path, unknown_key=[1])
    manifest = read_manifest(directory)
    assert manifest.to_dict() == read_json(directory)
    assert manifest.settings.tolerance == 0.02 and "tolerance" not in manifest.to_dict()["settings"]


@pytest.mark.parametrize(
    ("fields", "expected_key"),
    [
        ({"inputs": [{"name": "loans.csv", "bytes": 1}]}, "inputs.0.sha256"),
        ({"settings": {"tolerance": "high"}}, "settings.tolerance"),
        ({"attributes": {"sex": {"proxy": "unknown"}}}, "proxy"),
    ],
)
def test_a_malformed_manifest_names_the_key_and_can_be_overwritten(fields, expected_key, tmp_path):
    directory = copy_report(tmp_path, **fields)
    with pytest.raises(InputError, match=f"manifest.json is malformed at '{expected_key}'"):
        read_manifest(directory)
    assert verify_checksums(directory) == ["manifest.json has been changed"]
    validate_output_directory(directory, overwrite=True)
