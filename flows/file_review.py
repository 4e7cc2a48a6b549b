"""`proxygap review`: the worksheet of a comparative file review."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from proxygap.flows.pipeline import attach_proxy, ignore_progress, list_input_issues, validate_applications
from proxygap.flows.steps import wrap_with_logging
from proxygap.tasks.analyses.file_review.worksheet import build_worksheet
from proxygap.tasks.common.database import open_database
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.common.paths import validate_not_input
from proxygap.tasks.domain.applications import Applications
from proxygap.tasks.domain.column_spec import select_specs
from proxygap.tasks.domain.proxy_method import ProxyMethod
from proxygap.tasks.domain.worksheet import Worksheet
from proxygap.tasks.formats.export import validate_output_file, write_rows
from proxygap.tasks.geography.geocoder_factory import make_geocoder
from proxygap.tasks.ingestion.loading import Input, Progress, load_applications, open_tables
from proxygap.tasks.ingestion.review_columns import (
    find_code_labels,
    list_match_columns,
    list_unmodeled_factors,
    select_text_columns,
)
from proxygap.tasks.proxies.selection import choose_proxy, drop_unusable_proxy, summarize_decided_inputs
from proxygap.tasks.rendering.review_wording import list_rules
from proxygap.tasks.rendering.review_workbook import write_review_workbook
from proxygap.tasks.study import Study
from proxygap.tasks.validation.registry import format_issues


def run_review(
    study: Study, inputs: Sequence[Input], output_path: Path | None, progress: Progress = ignore_progress
) -> Worksheet:
    """Build the worksheet of `inputs`, and write it to `output_path` if there is one."""
    _validate_settings(study)
    if output_path:
        validate_not_input(output_path, inputs, content="worksheet")
        validate_output_file(output_path, overwrite=study.overwrite)
    worksheet = _build_worksheet(study, inputs, progress)
    if output_path and output_path.suffix.lower() == ".xlsx":
        rules = list_rules(worksheet, study, study.review)
        wrap_with_logging(write_review_workbook)(worksheet, rules, output_path)
    elif output_path:
        write_rows([worksheet.rows], output_path, is_private=True)
    return worksheet


def _validate_settings(study: Study) -> None:
    if len(study.attributes) > 1:
        raise InputError("review compares the groups of one attribute at a time. Give one --attribute.")
    if not study.controls:
        raise InputError(
            "review compares applicants' qualifications. Name each credit factor with --control COLUMN, or use "
            "--control hmda."
        )
    if study.weight:
        raise InputError(
            "review needs one row per application, so it takes no `weight`. Use the loan-level file."
        )
    other_groups = [group for group in study.groups if group != study.reference_group]
    for group in study.review.groups:
        if group not in other_groups:
            raise InputError(
                f"--group {group} is not a protected group. Use one of {', '.join(other_groups)}."
            )


def _build_worksheet(study: Study, inputs: Sequence[Input], progress: Progress) -> Worksheet:
    with open_database() as database:
        tables = open_tables(inputs, study, progress)
        unmodeled_names = list_unmodeled_factors(tables, study, study.review)
        match_names = list_match_columns(tables, study, study.review)
        study = study.model_copy(update={"by": match_names, "controls": [*study.controls, *unmodeled_names]})
        applications = wrap_with_logging(load_applications)(
            database,
            tables,
            study,
            make_geocoder=make_geocoder,
            select_text_columns=partial(select_text_columns, review=study.review),
        )
        if study.lender and not any(source.row_count for source in applications.sources):
            raise InputError(f"No row of the input belongs to --lender {study.lender}. Check the LEI.")
        for spec in select_specs(applications.column_specs, "category"):
            raise InputError(
                f"--outcome {spec.name} holds categories. Name a price, or print it with --show."
            )
        validated = validate_applications(applications, study, needs_both_decisions=not study.outcomes)
        scored = attach_proxy(applications, _choose_review_proxy(applications, study), study)
        scored = drop_unusable_proxy(scored, study)
        worksheet, issues = wrap_with_logging(build_worksheet)(
            scored, study, study.review, unmodeled_names=unmodeled_names
        )
    messages = format_issues([*validated.issues, *list_input_issues(scored), *issues])
    code_labels = find_code_labels(tables[0], [*worksheet.input_columns, "denial_reasons"], study)
    return replace(worksheet, notes=[*worksheet.notes, *messages], code_labels=code_labels)


def _choose_review_proxy(applications: Applications, study: Study) -> ProxyMethod:
    """Geography says little about one applicant, so it is used alone only if no group is reported."""
    proxy = choose_proxy(applications, study)
    if proxy is ProxyMethod.geography and summarize_decided_inputs(applications).has_reported_group:
        return ProxyMethod.none
    return proxy
