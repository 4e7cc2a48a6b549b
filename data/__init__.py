"""Bundled tables. README.md in this folder gives the origin of each."""

from pathlib import Path

FOLDER = Path(__file__).parent
