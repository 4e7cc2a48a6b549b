"""Run every registered analysis on the scored applications."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import cache, partial
from importlib import import_module
from itertools import chain

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from proxygap.tasks.analyses.declaration import (
    Analysis,
    AnalysisContext,
    OutcomeBatch,
    OutcomeStep,
    StudyStep,
    Tables,
)
from proxygap.tasks.analyses.registry import ANALYSES
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.common.parallel import run_jobs
from proxygap.tasks.domain.applications import ScoredApplications
from proxygap.tasks.domain.column_spec import ColumnSpec
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.options import AnalysisOptions
from proxygap.tasks.domain.proxy_method import ProxyMethod
from proxygap.tasks.domain.roles import ETHNICITY_SLOTS
from proxygap.tasks.estimators.calibration.constants import BUNDLED_CONSTANTS, Constants
from proxygap.tasks.estimators.inputs import EstimationConfig
from proxygap.tasks.outcomes.batch_reader import BatchReader
from proxygap.tasks.outcomes.batches import Batch
from proxygap.tasks.outcomes.column_checks import check_columns
from proxygap.tasks.outcomes.definitions import Outcome
from proxygap.tasks.outcomes.preparation import PreparedOutcome, prepare_outcomes
from proxygap.tasks.report.schema import build_table
from proxygap.tasks.stats.chunks import Chunks

ALWAYS_FITTED_THRESHOLDS = (0.6, 0.8)  # an adjusted outcome needs a model for each threshold
NO_OUTCOME = ""  # the outcome name under which a study step's rows are collected

JobResult = tuple[str, list[Tables]]  # the outcome's name, and each step's rows
Job = Callable[[], JobResult]
AnalysisRun = tuple[Analysis, AnalysisContext]


def run_analyses(scored: ScoredApplications, options: AnalysisOptions) -> tuple[Tables, list[Issue]]:
    """Return the table `outcomes` and every analysis's tables, with the issues in the analyzed columns."""
    applications = scored.applications
    specs = applications.column_specs
    reader = BatchReader(scored, options)
    all_rows = reader.read_all_rows()
    config = _build_estimation_config(scored, options, all_rows)
    if options.controls:
        import_module(
            "scipy.linalg"
        )  # the thread limit applies only to BLAS libraries that are already loaded
    with threadpool_limits(1):  # the order of BLAS sums depends on the thread count
        outcomes: list[Outcome] = []
        for analysis in ANALYSES:
            if analysis.define_outcomes:
                outcomes += analysis.define_outcomes(
                    options, _select_declared_specs(analysis, specs), all_rows
                )
        prepared_outcomes = prepare_outcomes(outcomes, all_rows, options, applications.sources, config)
        compared_outcomes = [prepared for prepared in prepared_outcomes if prepared.outcome]
        build_context = partial(
            AnalysisContext,
            scored=scored,
            options=options,
            config=config,
            all_rows=all_rows,
            outcomes=compared_outcomes,
        )
        runs = [
            (analysis, build_context(column_specs=_select_declared_specs(analysis, specs)))
            for analysis in ANALYSES
        ]
        tables = _merge_job_results(runs, run_jobs(_iterate_jobs(runs, compared_outcomes, all_rows, reader)))
    tables["outcomes"] = build_table(
        "outcomes", [asdict(prepared.description) for prepared in prepared_outcomes]
    )
    issues = check_columns(all_rows, specs)
    for prepared in prepared_outcomes:
        issues += prepared.issues
    return tables, issues


def _build_estimation_config(
    scored: ScoredApplications, options: AnalysisOptions, all_rows: Chunks[Batch]
) -> EstimationConfig:
    reported_counts = all_rows.sum(
        lambda batch: np.bincount(batch.reported_group[batch.is_reported], minlength=len(options.groups))
    )
    # A race column that never says Hispanic, with no ethnicity column, may be unable to express it.
    has_ethnicity = any(
        role in source.columns for source in scored.applications.sources for role in ETHNICITY_SLOTS
    )
    unreportable_groups = tuple(
        index
        for index, group in enumerate(options.groups)
        if group == "hispanic" and not has_ethnicity and not reported_counts[index]
    )
    config = EstimationConfig(
        groups=options.groups,
        reference=options.groups.index(options.reference_group),
        thresholds=options.threshold_grid,
        constants=Constants.read_json(options.constants or BUNDLED_CONSTANTS),
        has_reported=bool(reported_counts.any()),
        unreportable_groups=unreportable_groups,
        has_proxy=scored.proxy is not ProxyMethod.none,
        unfitted_thresholds=set(options.threshold_grid) - {*ALWAYS_FITTED_THRESHOLDS, *options.thresholds},
    )
    if not config.has_reported and not config.has_proxy:
        raise InputError(
            f"No decided application has a reported {options.attribute}. Check the column (--column)."
        )
    return config


def _select_declared_specs(analysis: Analysis, specs: Sequence[ColumnSpec]) -> list[ColumnSpec]:
    return [spec for spec in specs if spec.purpose in analysis.purposes]


def _iterate_jobs(
    runs: Sequence[AnalysisRun],
    outcomes: Sequence[PreparedOutcome],
    all_rows: Chunks[Batch],
    reader: BatchReader,
) -> Iterator[Job]:
    """The calling thread runs the queries for the next batches while the workers run earlier jobs."""
    outcome_steps = [(step, context) for analysis, context in runs for step in analysis.outcome_steps]
    config = runs[0][1].config
    for batches in chain([all_rows], reader.iterate_segment_ranges()):
        is_overall = batches is all_rows
        for prepared in outcomes:
            get_outcome_batch = cache(
                partial(_build_outcome_batch, prepared, batches, config, is_overall=is_overall)
            )
            # The overall batch is large, so its steps run in parallel, on samples that are built here.
            # A segment batch is a single job, so that the queued jobs outlast the next query.
            step_groups = [outcome_steps]
            if is_overall:
                get_outcome_batch()
                step_groups = [[step] for step in outcome_steps]
            for steps in step_groups:
                yield partial(_run_outcome_steps, steps, get_outcome_batch)
    yield partial(
        _run_study_steps, [(step, context) for analysis, context in runs for step in analysis.study_steps]
    )


def _build_outcome_batch(
    prepared: PreparedOutcome, batches: Chunks[Batch], config: EstimationConfig, *, is_overall: bool
) -> OutcomeBatch:
    return OutcomeBatch(
        prepared=prepared,
        segments=batches.load_first().segments,
        batches=batches,
        samples=prepared.build_samples(batches, config, is_overall=is_overall),
        is_overall=is_overall,
    )


def _run_outcome_steps(
    steps: Sequence[tuple[OutcomeStep, AnalysisContext]], get_outcome_batch: Callable[[], OutcomeBatch]
) -> JobResult:
    outcome_batch = get_outcome_batch()
    return outcome_batch.outcome_name, [step(context, outcome_batch) for step, context in steps]


def _run_study_steps(steps: Sequence[tuple[StudyStep, AnalysisContext]]) -> JobResult:
    return NO_OUTCOME, [step(context) for step, context in steps]


def _merge_job_results(runs: Sequence[AnalysisRun], job_results: Iterator[JobResult]) -> Tables:
    """Concatenate each table's rows in order of outcome and then of batch, and apply its finalizer."""
    parts: dict[str, dict[str, list[pa.Table]]] = defaultdict(lambda: defaultdict(list))
    for outcome_name, step_results in job_results:
        for step_tables in step_results:
            for table_name, table in step_tables.items():
                parts[table_name][outcome_name].append(table)
    finalizers = {
        table_name: partial(finalize, context)
        for analysis, context in runs
        for table_name, finalize in analysis.finalizers.items()
    }
    tables = {}
    for table_name, outcome_parts in parts.items():
        by_outcome = {name: pa.concat_tables(batch_parts) for name, batch_parts in outcome_parts.items()}
        finalize_table = finalizers.get(table_name)
        tables[table_name] = pa.concat_tables(
            finalize_table(by_outcome) if finalize_table else by_outcome.values()
        )
    return tables
