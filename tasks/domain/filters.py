"""The two forms of --where: a list of one column's values, and a condition that DuckDB parses."""

import re
from collections.abc import Iterable

from proxygap.tasks.common.errors import InputError

# Text before the first "=" that cannot be a header: it has a comparison operator at its end, or a second clause.
CONDITION_PREFIX = re.compile(
    r"""[<>!]$|[<>'].*\s(and|or)\s|\sis\s+(not\s+)?null\b|\sin\s*\(.*\)\s*(and|or)\s""", re.I
)
# Text after it that cannot be a list of values. HMDA's own values include "<20%" and "Black or African American".
CONDITION_SUFFIX = re.compile(
    r"""^=|^\s*'[^']*'\s*$|\s(and|or)\s+["(]*[^\W\d].*([<>=]|\sin\s*\(|\snull\b|\sbetween\s)""", re.I
)


def is_condition(text: str) -> bool:
    """Whether `text` is an expression such as term<=60, and not COLUMN=VALUE[,VALUE]."""
    prefix, separator, suffix = text.partition("=")
    return not separator or bool(CONDITION_PREFIX.search(prefix) or CONDITION_SUFFIX.search(suffix))


def split_filters(texts: Iterable[str]) -> tuple[dict[str, list[str]], list[str]]:
    """The arguments of --where, as the settings `where` and `conditions`."""
    values_by_column: dict[str, list[str]] = {}
    conditions = []
    for text in texts:
        if is_condition(text):
            conditions.append(text.strip())
            continue
        column, _, values = map(str.strip, text.partition("="))
        if not column:
            raise InputError(f"Write --where as COLUMN=VALUE[,VALUE] or as a comparison, not {text!r}.")
        if re.search(r",\s*[^\W\d][\w -]*(!?=|[<>])", values):
            raise InputError(
                f"In {text!r}, give each condition a --where of its own. Commas separate one column's values."
            )
        # The unsplit text is a value too, such as "Austin, TX".
        listed_values = dict.fromkeys([*filter(str.strip, values.split(",")), values])
        values_by_column.setdefault(column, []).extend(listed_values)
    return values_by_column, conditions
