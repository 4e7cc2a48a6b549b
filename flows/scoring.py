"""`proxygap score`: append group probabilities to every row of a loan file."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from proxygap.flows.pipeline import attach_proxy, ignore_progress, list_input_issues
from proxygap.flows.steps import wrap_with_logging
from proxygap.tasks.common.database import open_database
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.common.paths import validate_not_input
from proxygap.tasks.domain.applications import ScoredApplications
from proxygap.tasks.domain.statuses import ApplicationStatus
from proxygap.tasks.formats.appended_columns import append_columns
from proxygap.tasks.formats.export import validate_output_file, write_rows
from proxygap.tasks.formats.table import Table
from proxygap.tasks.geography.geocoder_factory import make_geocoder
from proxygap.tasks.ingestion.loading import Input, Progress, load_applications, open_tables
from proxygap.tasks.proxies.scoring import (
    count_proxy_bases,
    stream_scores,
    validate_scorable_rows,
)
from proxygap.tasks.proxies.selection import (
    choose_proxy,
)
from proxygap.tasks.rendering.score_summary import describe_unused_names, format_score_summary
from proxygap.tasks.study import Study
from proxygap.tasks.validation.registry import format_issues


@contextmanager
def _open_scored_applications(
    study: Study, source: Input, progress: Progress
) -> Iterator[tuple[list[Table], ScoredApplications]]:
    if len(study.attributes) > 1:
        raise InputError("score gives the probabilities of one attribute at a time. Give one --attribute.")
    study = study.model_copy(update={"where": {}, "conditions": [], "by": []})  # every row is scored
    with open_database() as database:
        tables = open_tables([source], study, progress)
        applications = wrap_with_logging(load_applications)(
            database, tables, study, make_geocoder=make_geocoder, scoring=True
        )
        validate_scorable_rows(applications)
        yield tables, attach_proxy(applications, choose_proxy(applications, study), study)


def write_scored_rows(scored: ScoredApplications, tables: Sequence[Table], output_path: Path) -> None:
    """Read `tables` a second time, and write each row with its scores."""
    write_rows(append_columns(tables, stream_scores(scored)), output_path)


def score_to_file(study: Study, source: Path, output_path: Path, progress: Progress = ignore_progress) -> str:
    """Write the rows of `source` with their scores to `output_path`, and return the summary for the terminal."""
    validate_not_input(output_path, [source], content="scores")
    validate_output_file(output_path, overwrite=study.overwrite)
    with _open_scored_applications(study, source, progress) as (tables, scored):
        wrap_with_logging(write_scored_rows)(scored, tables, output_path)
        bases = count_proxy_bases(scored.applications.database, ApplicationStatus)
    return format_score_summary(scored, bases, format_issues(list_input_issues(scored)))


def score_to_table(study: Study, source: Input) -> pa.Table:
    """Return a file's rows with their scores or, for a DataFrame, the scores alone."""
    with _open_scored_applications(study, source, ignore_progress) as (tables, scored):
        issue_messages = format_issues(list_input_issues(scored))
        for message in [*describe_unused_names(scored.applications.sources), *issue_messages]:
            warnings.warn(message, stacklevel=3)
        if isinstance(source, Path):
            return pa.concat_tables(append_columns(tables, stream_scores(scored)))
        return pa.Table.from_batches(stream_scores(scored))
