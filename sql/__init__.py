"""Complete, named queries. Values are bound, never spliced."""

from pathlib import Path


def read_query(name: str) -> str:
    """Return the text of sql/<name>.sql, where `name` is such as "ingestion/filter_year"."""
    return (Path(__file__).parent / f"{name}.sql").read_text(encoding="utf-8")
