"""Project the applications of a multi-attribute study onto one attribute, without reading the inputs again."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import pyarrow as pa

from proxygap.tasks.common.database import open_database
from proxygap.tasks.domain.applications import Applications
from proxygap.tasks.domain.source_profile import SourceProfile
from proxygap.tasks.ingestion.application_table import (
    create_application_table,
    insert_applications,
    stream_applications,
)

ATTRIBUTE_SEPARATOR = ":"


def qualify_column(attribute: str, name: str) -> str:
    """The name of an attribute's column in a table that holds several attributes."""
    return attribute + ATTRIBUTE_SEPARATOR + name


@contextmanager
def project_attribute(applications: Applications, attribute: str) -> Iterator[Applications]:
    """Copy the shared columns, and those of `attribute` under their unqualified names, to a new database."""
    batches = stream_applications(applications.database)
    new_names = {}
    for name in batches.schema.names:
        owner, _, unqualified_name = name.rpartition(ATTRIBUTE_SEPARATOR)
        if owner in ("", attribute):
            new_names[name] = unqualified_name

    def project_columns(rows: pa.Table) -> pa.Table:
        return rows.select(list(new_names)).rename_columns(list(new_names.values()))

    with open_database() as database:
        create_application_table(database, project_columns(batches.schema.empty_table()).schema)
        for batch in batches:
            insert_applications(database, project_columns(pa.table(batch)))
            database.spill_tables()  # so that the two databases together stay near one's memory limit
        applications.database.spill_tables()
        yield replace(
            applications, database=database, sources=_project_sources(applications.sources, attribute)
        )


def _project_sources(sources: Sequence[SourceProfile], attribute: str) -> list[SourceProfile]:
    """Copies that list only the columns that `attribute` reads, since those choose its proxy."""
    return [
        replace(
            source,
            columns={
                role: header
                for role, header in source.columns.items()
                if role not in source.unrelated_roles[attribute]
            },
            unused_co_applicant_columns={attribute: source.unused_co_applicant_columns[attribute]},
        )
        for source in sources
    ]
