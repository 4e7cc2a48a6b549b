"""The inputs' manifest entries, computed in the background while the inputs are read."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from proxygap.tasks.common.checksums import describe_file, get_file_state
from proxygap.tasks.common.errors import TransientInputError
from proxygap.tasks.common.parallel import start_daemon_call
from proxygap.tasks.validation.duplicates import DUPLICATE_FILE

if TYPE_CHECKING:
    import pandas as pd


class InputChecksums:
    """Starts hashing `inputs` on construction. Create it before the inputs are read."""

    def __init__(self, inputs: "Sequence[Path | pd.DataFrame]") -> None:
        paths = [path for path in inputs if isinstance(path, Path) and path.is_file()]
        _validate_unique_keys((path.resolve(), str(path)) for path in paths)
        self._initial_states = {path: get_file_state(path) for path in paths}
        self._entries = start_daemon_call(lambda: list(map(_describe_input, inputs)))

    def wait_for_entries(self) -> list[dict[str, Any]]:
        """Return each input's manifest entry. Raise if a file has changed, or two have the same contents."""
        entries = self._entries.result()
        for path, initial_state in self._initial_states.items():
            if get_file_state(path) != initial_state:
                raise TransientInputError(
                    f"{path} changed while it was being read. Run again once it is written."
                )
        validate_unique_files(entries)
        return entries


def validate_unique_files(entries: Iterable[dict[str, Any]]) -> None:
    """Raise InputError if two manifest entries have the same checksum."""
    _validate_unique_keys((entry["sha256"], entry["name"]) for entry in entries)


def _validate_unique_keys(keys_and_names: Iterable[tuple[object, str]]) -> None:
    names_by_key: dict[object, str] = {}
    for key, name in keys_and_names:
        DUPLICATE_FILE.evaluate(
            first_name=names_by_key.get(key), second_name=name, is_identical=key in names_by_key
        )
        names_by_key[key] = name


def _describe_input(source: "Path | pd.DataFrame") -> dict[str, Any]:
    return describe_file(source) if isinstance(source, Path) else _describe_dataframe(source)


def _describe_dataframe(frame: "pd.DataFrame") -> dict[str, Any]:
    """A DataFrame has no serialized form, so its checksum is a digest of pandas' row hashes."""
    from pandas.util import hash_pandas_object

    digest = hashlib.sha256(repr(list(frame.columns)).encode())
    for _, column in frame.items():
        # pandas can hash neither lists nor bytes that are not UTF-8, and an unused column may hold them.
        may_be_unhashable = column.dtype == object or column.dtype.type in (list, dict, bytes)
        hashable_column = column.map(ascii) if may_be_unhashable else column
        digest.update(hash_pandas_object(hashable_column, index=False).to_numpy().data)
    return {"name": "DataFrame", "bytes": None, "sha256": digest.hexdigest()}
