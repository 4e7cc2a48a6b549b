"""Approval rates by census tract, for the maps. table_specs.py declares the table, since the checks read it."""

from proxygap.tasks.analyses.declaration import Analysis, AnalysisContext, Tables
from proxygap.tasks.domain.minimum_counts import MIN_PROXY_APPLICATIONS
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.report.schema import get_schema


def build_tract_table(context: AnalysisContext) -> Tables:
    """The table `tracts`, if the proxy uses the census and the main outcome is approval."""
    if not context.scored.proxy.uses_census or context.outcomes[0].description.kind != "approval":
        return {}
    tracts = context.scored.applications.database.run_query(
        "analyses/summarize_tracts",
        min_applications=MIN_PROXY_APPLICATIONS,
        suppression_code=Note.too_few.value,
    )
    # A single chunk, since the bytes of the Parquet file depend on the chunk sizes.
    return {"tracts": tracts.cast(get_schema("tracts")).combine_chunks()}


ANALYSIS = Analysis(study_steps=(build_tract_table,))
