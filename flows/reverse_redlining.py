"""Run the disparity study once for each tract class, with the class and the other tracts as its groups."""

import numpy as np
import pyarrow as pa

from proxygap.tasks.analyses.declaration import Tables
from proxygap.tasks.analyses.reverse_redlining.tract_groups import (
    assign_tract_groups,
    list_class_findings,
    make_class_options,
    select_class_sources,
)
from proxygap.tasks.analyses.runner import run_analyses
from proxygap.tasks.common.arrays import Integers
from proxygap.tasks.common.database import open_database
from proxygap.tasks.domain.applications import Applications, CensusProvenance
from proxygap.tasks.domain.column_spec import select_specs
from proxygap.tasks.domain.groups import UNREPORTED
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.market import FIRST_YEAR_OF_FULL_PRICING, TRACT_CLASSES
from proxygap.tasks.domain.options import StudyOptions
from proxygap.tasks.domain.proxy_method import ProxyMethod
from proxygap.tasks.domain.statuses import DECIDED
from proxygap.tasks.ingestion.application_table import (
    create_application_table,
    insert_applications,
    replace_applications,
    stream_applications,
)
from proxygap.tasks.proxies.scoring import score_applications
from proxygap.tasks.report.schema import build_table

YEAR_RADIX = 10_000


def _compute_tract_year_keys(rows: pa.RecordBatch, options: StudyOptions) -> Integers:
    """Each row's `tract_key` and year, which determine its tract classes, as one integer."""
    years = rows["year"].to_numpy()
    return rows["tract_key"].to_numpy() * YEAR_RADIX + np.where(years > 0, years, options.year or 0)


def compare_tract_classes(applications: Applications, options: StudyOptions) -> tuple[Tables, list[Issue]]:
    """The table `reverse_redlining`, and the warnings on a price column that the main study does not compare.

    Both are empty if no decided application has a known tract and year.
    """
    keys = decided_keys = np.zeros(0, np.int64)
    batches = stream_applications(applications.database)
    empty_rows = batches.schema.empty_table()
    for batch in batches:
        row_keys = _compute_tract_year_keys(batch, options)
        keys = np.union1d(keys, row_keys)
        decided_keys = np.union1d(decided_keys, row_keys[np.isin(batch["status"].to_numpy(), DECIDED)])
    tract_keys, years = np.divmod(keys, YEAR_RADIX)
    groups_by_class = assign_tract_groups(np.where(years > 0, tract_keys, 0), years, options)
    if (groups_by_class[TRACT_CLASSES[0]][np.searchsorted(keys, decided_keys)] == UNREPORTED).all():
        return {}, []
    has_price = not ((years > 0) & (years < FIRST_YEAR_OF_FULL_PRICING)).any()
    sources = select_class_sources(applications.sources, has_price=has_price)
    class_options = make_class_options(options, sources)
    findings = []
    with open_database() as database:
        create_application_table(database, empty_rows.schema)
        class_applications = Applications(database=database, sources=sources)
        for tract_class, groups in groups_by_class.items():
            replace_applications(database, empty_rows)
            for batch in stream_applications(applications.database):
                reported = groups[np.searchsorted(keys, _compute_tract_year_keys(batch, options))]
                rows = pa.table(batch).drop_columns("reported")
                insert_applications(database, rows.append_column("reported", pa.array(reported)))
            scored = score_applications(
                class_applications, ProxyMethod.none, CensusProvenance(), class_options
            )
            tables, issues = run_analyses(scored, class_options)
            findings += [
                row | {"tract_class": tract_class} for row in list_class_findings(tables, class_options)
            ]
    # The issues are the same for each class, and the main study has those of the other columns.
    price_names = [spec.name for spec in select_specs(applications.column_specs, "price")]
    price_issues = [issue for issue in issues if issue.parameters.get("column") in price_names]
    return {"reverse_redlining": build_table("reverse_redlining", findings)}, price_issues
