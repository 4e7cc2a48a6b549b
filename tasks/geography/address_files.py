"""Find the address indexes of a run: those built from --addresses, or else the fetched ones."""

import hashlib
import re
import zipfile
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from proxygap.tasks.common.cache import get_cache_directory, is_intact, list_cached_files, write_checksum
from proxygap.tasks.common.checksums import compute_sha256
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.common.paths import require_file
from proxygap.tasks.common.temporary_files import write_file_atomically

ADDRESS_VINTAGES = (2010, 2020)
LAYER_PATTERN = re.compile(r"(.*)(addrfeat|faces)\.(zip|shp|dbf)", re.IGNORECASE)

IndexSources = dict[Path, list[Path]]  # by index, the files that the manifest records for it


def list_fetched_indexes(preferred_vintage: int) -> list[Path]:
    """One fetched index per county: that of `preferred_vintage` if it was fetched, and otherwise the other."""
    vintages = sorted(ADDRESS_VINTAGES, key=lambda vintage: -abs(vintage - preferred_vintage))
    by_county = {
        path.stem: path
        for vintage in vintages
        for path in list_cached_files("addresses", vintage, "*.parquet", area_flag="--county")
    }
    return [by_county[county] for county in sorted(by_county)]


def list_address_files(supplied_paths: Sequence[Path]) -> list[Path]:
    """The files of --addresses or, if there are none, every fetched index. No checksum is verified."""
    if supplied_paths:
        return _expand_directories(supplied_paths)
    directories = [get_cache_directory("addresses", vintage) for vintage in ADDRESS_VINTAGES]
    return [path for directory in directories for path in sorted(directory.glob("*.parquet"))]


def build_supplied_indexes(paths: Sequence[Path]) -> IndexSources:
    """Index the TIGER/Line files, indexes and directories of --addresses. A built index is cached by its content."""
    indexes: IndexSources = {}
    layers_by_prefix: dict[str, dict[str, Path]] = {}
    for path in _expand_directories(paths):
        require_file(path)
        if path.suffix.lower() == ".parquet":
            indexes[path] = [path]
        else:
            prefix, layer = _identify_layer(path)
            layers_by_prefix.setdefault(prefix, {})[layer] = path
    for layers in layers_by_prefix.values():
        sources = [_find_layer(layers, layer) for layer in ("addrfeat", "faces")]
        # A shapefile's attributes, which are all that is indexed, are in its .dbf file.
        recorded = [path if zipfile.is_zipfile(path) else path.with_suffix(".dbf") for path in sources]
        for path in recorded:
            require_file(path)
        key = hashlib.sha256(" ".join([version("proxygap"), *map(compute_sha256, recorded)]).encode())
        index_path = get_cache_directory("addresses", "supplied", f"{key.hexdigest()}.parquet")
        if not is_intact(index_path):
            from proxygap.tasks.geography.addresses.index import build_address_index

            with write_file_atomically(index_path) as temporary_path:
                build_address_index(sources[0], sources[1], temporary_path)
            write_checksum(index_path)
        indexes[index_path] = recorded
    return indexes


def _expand_directories(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        if not path.is_dir():
            files.append(path)
            continue
        members = [
            member
            for member in sorted(path.rglob("*"))
            if (LAYER_PATTERN.fullmatch(member.name) and member.suffix.lower() != ".dbf")
            or re.fullmatch(r"\d{5}\.parquet", member.name)
        ]
        if not members:
            raise InputError(f"The --addresses directory {path} has no *_addrfeat.zip file or fetched index.")
        files += members
    return files


def _identify_layer(path: Path) -> tuple[str, str]:
    """The prefix, such as tl_2025_01001_, and the layer. A renamed archive is identified by its members."""
    names = [path.name]
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            names = [*(Path(name).name for name in archive.namelist()), path.name]
    for name in names:
        if match := LAYER_PATTERN.fullmatch(name):
            return match[1].lower(), match[2].lower()
    raise InputError(
        f"--addresses takes a county's TIGER/Line files, such as tl_2025_01001_addrfeat.zip and "
        f"tl_2025_01001_faces.zip, and {path.name} is neither. Or get them with: proxygap fetch addresses"
    )


def _find_layer(layers: dict[str, Path], layer: str) -> Path:
    """The file of `layer`, which may instead be in the directory of the county's other file."""
    if layer in layers:
        return layers[layer]
    ((other_layer, other_path),) = layers.items()
    sibling = other_path.with_name(other_path.name.replace(other_layer, layer))
    if sibling == other_path or not sibling.is_file():
        raise InputError(
            f"{other_path.name} needs the {layer} file of the same county and year. Add it with --addresses FILE."
        )
    return sibling
