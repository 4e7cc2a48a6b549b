"""The data dictionary, as Markdown."""

from proxygap.tasks.report.columns import COLUMNS
from proxygap.tasks.report.table_specs import TABLES


def render_dictionary_markdown() -> str:
    """The page docs/data-dictionary.md."""
    lines = [
        "# Data dictionary",
        "",
        "`make docs` writes this page from the declarations behind the Parquet schemas.",
    ]
    lines += ["", "## Tables", "", "| File | One row is | Columns |", "|---|---|---|"]
    for name, spec in TABLES.items():
        lines.append(
            f"| `{name}.parquet` | {spec.row} | {', '.join(f'`{column}`' for column in spec.columns)} |"
        )
    lines += ["", "## Columns", "", "| Column | Type | Meaning |", "|---|---|---|"]
    lines += [f"| `{name}` | {column.type} | {column.meaning} |" for name, column in COLUMNS.items()]
    return "\n".join(lines) + "\n"
