"""The pipeline, defined once: files → applications → scored applications → analyses → report → renderings.

Each step is called through `step`, which logs it and, in a Prefect flow, makes it a task.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from proxygap.flows.report_writing import write_report
from proxygap.flows.reverse_redlining import compare_tract_classes
from proxygap.flows.steps import StepWrapper, wrap_with_logging
from proxygap.tasks.analyses.declaration import Tables
from proxygap.tasks.analyses.runner import run_analyses
from proxygap.tasks.analyses.watch_list.tables import add_watch_list
from proxygap.tasks.common.database import open_database
from proxygap.tasks.common.parallel import run_in_background
from proxygap.tasks.domain.applications import Applications, CensusProvenance, ScoredApplications
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.proxy_method import ProxyMethod
from proxygap.tasks.domain.statuses import StatusCounts
from proxygap.tasks.estimators.calibration.constants import BUNDLED_CONSTANTS
from proxygap.tasks.geography.census_join import join_census
from proxygap.tasks.geography.geocoder_factory import make_geocoder
from proxygap.tasks.geography.market_areas import build_market
from proxygap.tasks.ingestion.attribute_projection import project_attribute
from proxygap.tasks.ingestion.decision_coverage import (
    count_statuses,
    validate_decisions,
    validate_denial_coverage,
)
from proxygap.tasks.ingestion.duplicates import compute_repeated_share
from proxygap.tasks.ingestion.input_checksums import InputChecksums
from proxygap.tasks.ingestion.loading import Input, Progress, filter_year, load_applications, open_tables
from proxygap.tasks.ingestion.market_loading import load_market_counts
from proxygap.tasks.ingestion.non_natural_persons import exclude_non_natural_persons
from proxygap.tasks.proxies.scoring import (
    score_applications,
)
from proxygap.tasks.proxies.selection import (
    choose_optional_proxy,
    drop_unusable_proxy,
)
from proxygap.tasks.report.accounting import build_accounting_tables, build_undecided_table
from proxygap.tasks.report.attributes import merge_attribute_results
from proxygap.tasks.report.directory import Report, validate_output_directory
from proxygap.tasks.report.issues_table import build_issues_table
from proxygap.tasks.report.manifest import build_manifest
from proxygap.tasks.study import Study

InputEntries = list[dict[str, Any]]  # each input's name, size and checksum, for the manifest


@dataclass(frozen=True, kw_only=True)
class ValidatedApplications:
    """The applications of natural persons, whose decisions have passed validation."""

    applications: Applications
    status_counts: StatusCounts  # from before non-natural persons were excluded
    non_natural_person_share: float
    issues: list[Issue]


@dataclass(frozen=True, kw_only=True)
class RowSteps:
    """The steps that read individual rows. The others need only counts. A cluster substitutes its own."""

    score_applications: Callable[[Applications, ProxyMethod, CensusProvenance, Study], ScoredApplications]
    run_analyses: Callable[[ScoredApplications, Study], tuple[Tables, list[Issue]]]
    compare_tract_classes: Callable[[Applications, Study], tuple[Tables, list[Issue]]]


LOCAL_ROW_STEPS = RowSteps(
    score_applications=score_applications,
    run_analyses=run_analyses,
    compare_tract_classes=compare_tract_classes,
)


def ignore_progress(byte_count: int) -> None:
    """The default progress callback, which does nothing."""


def run_study(
    study: Study,
    inputs: Sequence[Input],
    *,
    step: StepWrapper = wrap_with_logging,
    progress: Progress = ignore_progress,
    amend: Callable[[Report], Report] | None = None,
) -> Report:
    """Analyze `inputs`, and write the report if `study.out` is set. `amend` edits it before it is written."""
    if study.out:
        validate_output_directory(study.out, overwrite=study.overwrite)
    checksums = InputChecksums(inputs)
    with open_database() as database:
        tables = open_tables(inputs, study, progress)
        applications = step(load_applications)(database, tables, study, make_geocoder=make_geocoder)
        report = analyze_applications(applications, checksums.wait_for_entries, study, step)
        with run_in_background(database.close):
            if amend:
                report = amend(report)
            return step(write_report)(report, study) if study.out else report


def analyze_applications(
    applications: Applications,
    get_input_entries: Callable[[], InputEntries],
    study: Study,
    step: StepWrapper = wrap_with_logging,
    row_steps: RowSteps = LOCAL_ROW_STEPS,
) -> Report:
    """Build the report for every attribute. `get_input_entries` may block, so it is called after the analyses."""
    if study.has_market:
        counts = step(load_market_counts)(applications, study, make_geocoder=make_geocoder)
        applications = replace(applications, market=step(build_market)(counts, study))
    if len(study.attributes) == 1:
        return merge_attribute_results(
            [_analyze_attribute(applications, get_input_entries, study, step, row_steps)]
        )
    reports: list[Report] = []
    for attribute, attribute_study in study.split_by_attribute().items():
        with project_attribute(applications, attribute) as projected:
            reports.append(
                _analyze_attribute(
                    projected, get_input_entries, attribute_study, step, row_steps, is_first=not reports
                )
            )
    # Record the settings as given, since `reference` may be a group of any attribute.
    return merge_attribute_results(reports).replace_manifest_fields(settings=study.get_recorded_settings())


def _analyze_attribute(
    applications: Applications,
    get_input_entries: Callable[[], InputEntries],
    study: Study,
    step: StepWrapper,
    row_steps: RowSteps,
    *,
    is_first: bool = True,
) -> Report:
    """Only the first attribute, with `is_first`, computes the tables that depend on no attribute."""
    validated = step(validate_applications)(
        applications, study, needs_both_decisions=not study.has_other_outcomes
    )
    proxy = choose_optional_proxy(validated.applications, study)
    scored = drop_unusable_proxy(attach_proxy(validated.applications, proxy, study, step, row_steps), study)
    accounting_tables = step(build_accounting_tables)(
        scored.decided_bases, applications.sources, validated.status_counts, scored.proxy
    )
    analysis_tables, analysis_issues = step(row_steps.run_analyses)(scored, study)
    if is_first and applications.market:
        class_tables, class_issues = step(row_steps.compare_tract_classes)(validated.applications, study)
        analysis_tables |= class_tables
        analysis_issues += class_issues
    issues = [*validated.issues, *list_input_issues(scored), *analysis_issues]
    manifest = build_manifest(
        scored,
        study,
        inputs=get_input_entries(),
        constants_path=study.constants or BUNDLED_CONSTANTS,
        repeated_share=compute_repeated_share(applications.sources),
        non_natural_person_share=validated.non_natural_person_share,
    )
    tables = {
        **analysis_tables,
        **accounting_tables,
        "undecided": build_undecided_table(validated.status_counts, study.groups),
        "issues": build_issues_table(issues),
    }
    return Report(tables=add_watch_list(tables, manifest.settings), manifest=manifest)


def validate_applications(
    applications: Applications, study: Study, *, needs_both_decisions: bool
) -> ValidatedApplications:
    """Delete the rows of non-natural persons and outside `study.only_year`, and validate the decisions.

    With `needs_both_decisions`, a lack of approvals or of denials is an error.
    """
    if study.only_year:
        filter_year(applications, study)
    status_counts = count_statuses(applications)
    validate_decisions(applications, status_counts, must_vary=needs_both_decisions)
    excluded_share = exclude_non_natural_persons(
        applications, status_counts, needs_both_decisions=needs_both_decisions
    )
    return ValidatedApplications(
        applications=applications,
        status_counts=status_counts,
        non_natural_person_share=excluded_share,
        issues=validate_denial_coverage(applications, status_counts),
    )


def attach_proxy(
    applications: Applications,
    proxy: ProxyMethod,
    study: Study,
    step: StepWrapper = wrap_with_logging,
    row_steps: RowSteps = LOCAL_ROW_STEPS,
) -> ScoredApplications:
    """Compute each application's group probabilities, after joining the census tables if `proxy` uses them."""
    census = step(join_census)(applications, study) if proxy.uses_census else CensusProvenance()
    return step(row_steps.score_applications)(applications, proxy, census, study)


def list_input_issues(scored: ScoredApplications) -> list[Issue]:
    """Return the issues from reading the sources, joining the census tables and building the market."""
    source_issues = [issue for source in scored.applications.sources for issue in source.issues]
    market = scored.applications.market
    return [*source_issues, *scored.provenance.census.issues, *(market.issues if market else ())]
