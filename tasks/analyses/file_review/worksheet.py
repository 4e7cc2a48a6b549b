"""Build the worksheet of a comparative file review."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa

from proxygap.tasks.analyses.file_review.applications import (
    ReviewApplications,
    ReviewChunk,
    read_review_applications,
)
from proxygap.tasks.analyses.file_review.columns import build_rows
from proxygap.tasks.analyses.file_review.distributions import describe_distribution
from proxygap.tasks.analyses.file_review.factors import Factor, compute_amounts, define_factor
from proxygap.tasks.analyses.file_review.predictions import MAX_TREND_ROWS, RowModel, fit_control_models
from proxygap.tasks.analyses.file_review.ranking import RankedDenials, rank_denials
from proxygap.tasks.analyses.file_review.selection import EntrySelector
from proxygap.tasks.common.arrays import Integers
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.applications import ScoredApplications
from proxygap.tasks.domain.column_spec import ID_TEXT_COLUMN, ColumnSpec, select_specs
from proxygap.tasks.domain.groups import GROUP_LABELS, UNREPORTED
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.options import AnalysisOptions, ReviewOptions
from proxygap.tasks.domain.roles import get_column_key
from proxygap.tasks.domain.worksheet import FactorRule, GroupCounts, Section, Worksheet
from proxygap.tasks.outcomes.definitions import POPULATION_STATUSES
from proxygap.tasks.outcomes.external_sort import Columns
from proxygap.tasks.outcomes.preparation import PreparedOutcome


def build_worksheet(
    scored: ScoredApplications,
    options: AnalysisOptions,
    review: ReviewOptions,
    *,
    unmodeled_names: Sequence[str],
) -> tuple[Worksheet, list[Issue]]:
    """Return the worksheet, and the issues in the controls.

    `options.by` has the match columns. `unmodeled_names` are the controls that constrain pairs but enter no model.
    """
    specs = scored.applications.column_specs
    model_specs = [spec for spec in specs if spec.purpose != "control" or spec.name not in unmodeled_names]
    prepared_outcomes = fit_control_models(scored, options, model_specs)
    pa.default_memory_pool().release_unused()  # of the models
    applications = read_review_applications(scored, options.groups, review.cutoff)
    pa.default_memory_pool().release_unused()  # of the sort
    reference_groups = [options.groups.index(options.reference_group)]
    protected_groups = list(map(options.groups.index, review.list_protected_groups(options)))
    counts = applications.chunks.sum(partial(_count_decisions, len(options.groups)))
    totals, approvals, denial_counts = counts

    fit = {prepared.description.adjusts: prepared.overall_fit for prepared in prepared_outcomes}.get(
        "approval"
    )
    model = RowModel(fit=fit) if fit else None
    factors = _define_factors(applications, select_specs(specs, "control"), model, counts, review)
    denials = rank_denials(applications.chunks, model, factors, review.outlier_probability)

    selector, notes = EntrySelector(applications.chunks, review), []
    if approvals.any() and denial_counts.any():
        add_pairs = partial(selector.add_pairs, denials=denials, factors=factors)
        add_pairs(
            Section.pair,
            target_groups=protected_groups,
            comparator_groups=reference_groups,
            lists_outliers=bool(model),
        )
        add_pairs(Section.reverse_pair, target_groups=reference_groups, comparator_groups=protected_groups)
        if model:
            selector.add_unassigned_outliers(denials)
        else:
            notes.append(
                "There is no model of approval, so denials are ranked by their factors' mean percentile."
            )
    for prepared in prepared_outcomes:
        if prepared.description.adjusts:
            if prepared.description.note:
                notes.append(f"Model of {prepared.description.adjusts}: {prepared.description.note}")
            if prepared.description.adjusts != "approval":
                _add_price_outliers(selector, prepared, protected_groups)
        elif not prepared.outcome and prepared.description.kind != "approval":
            notes.append(f"{prepared.description.outcome}: {prepared.description.note}")
    if not totals[reference_groups].any() or not totals[protected_groups].any():
        missing_side = "a protected group" if totals[reference_groups].any() else "the control group"
        hint = " Lower --cutoff, or supply names." if applications.probability_columns else ""
        notes.append(f"No application is assigned to {missing_side}, so there are no pairs.{hint}")

    pa.default_memory_pool().release_unused()  # of the search
    selected_rows = applications.take_rows(np.array([entry.row for entry in selector.entries], np.intp))
    rows, input_columns = build_rows(
        selector.entries,
        selected_rows,
        applications,
        factors,
        model=model,
        groups=options.groups,
        match_names=options.by,
        options=review,
    )
    worksheet = Worksheet(
        rows=rows,
        input_columns=input_columns,
        match_columns=[
            name for name in input_columns if get_column_key(name) in map(get_column_key, options.by)
        ],
        sections=selector.sections,
        truncated_sections=selector.truncated_sections,
        factor_rules=_list_factor_rules(factors, options.by),
        group_counts=_list_group_counts(counts, options.groups, denials if model else None),
        source_names=[source.name for source in applications.sources],
        has_proxy=bool(applications.probability_columns),
        has_ids=ID_TEXT_COLUMN in selected_rows.column_names,
        notes=notes,
    )
    return worksheet, [issue for prepared in prepared_outcomes for issue in prepared.issues]


def _count_decisions(group_count: int, chunk: ReviewChunk) -> Integers:
    """The applications, approvals and denials by group, with shape (3, groups + 1). The unassigned are last."""
    return np.array(
        [
            _count_by_group(chunk.group[rows], group_count)
            for rows in (slice(None), chunk.is_approved, chunk.is_denied)
        ]
    )


def _count_by_group(groups: Integers, group_count: int) -> Integers:
    return np.bincount(np.where(groups == UNREPORTED, group_count, groups), minlength=group_count + 1)


def _define_factors(
    applications: ReviewApplications,
    specs: Sequence[ColumnSpec],
    model: RowModel | None,
    counts: Integers,
    review: ReviewOptions,
) -> list[Factor]:
    """One factor for each input column among `specs` that is known by the time of the decision.

    `counts` is the sum of `_count_decisions`.
    """
    names, labels = applications.value_columns, applications.category_labels
    sampled_columns = applications.chunks.sample_rows(
        lambda chunk: np.flatnonzero(chunk.is_approved | chunk.is_denied),
        lambda chunk, rows: [chunk.columns[name][rows] for name in names],
        MAX_TREND_ROWS,
    )
    sample, decision_count = dict(zip(names, sampled_columns, strict=True)), int(counts[1:].sum())
    modeled_specs = [levels.control.spec for levels in model.fit.levels] if model else []
    factors: dict[str, Factor] = {}
    for spec in specs:
        if spec.known == "after_decision" or spec.header in factors:
            continue
        distribution = describe_distribution(
            applications.chunks, spec.column, partial(compute_amounts, spec, labels)
        )
        factor, trend = Factor(spec=spec, distribution=distribution, category_labels=labels), None
        if model and spec in modeled_specs:
            amounts, rate = factor.compute_amounts(sample), counts[1].sum() / decision_count
            trend = model.compute_trend(spec, sample, amounts, rate=rate, decision_count=decision_count)
        factors[spec.header] = define_factor(factor, trend, review)
    return list(factors.values())


def _add_price_outliers(
    selector: EntrySelector, prepared: PreparedOutcome, protected_groups: Sequence[int]
) -> None:
    if prepared.description.is_binary or (prepared.outcome and not prepared.outcome.spec):
        raise InputError(
            f"--outcome {prepared.description.adjusts} is not an amount, so it has no price outliers. "
            "Name a price, such as a rate or a fee, or leave it out."
        )
    if not (prepared.outcome and prepared.outcome.spec and prepared.overall_fit):
        return
    if not prepared.overall_fit.model.residual_variance:  # the controls determine the price
        return
    spec, model = prepared.outcome.spec, RowModel(fit=prepared.overall_fit)

    def predict_prices(chunk: ReviewChunk) -> Columns:
        values = chunk.columns[spec.column]
        is_measured = ~np.isnan(values)
        if spec.rows != "all":
            is_measured &= np.isin(chunk.status, POPULATION_STATUSES[spec.rows])
        rows = np.flatnonzero(is_measured)
        predictions = np.broadcast_to(model.predict_values(chunk.columns, rows), rows.shape)
        return {
            "row": chunk.first_row + rows,
            "group": chunk.group[rows],
            "value": values[rows],
            "prediction": predictions,
        }

    selector.add_price_outliers(
        spec.name, predict_prices, protected_groups, higher_is_better=spec.higher_is_better
    )


def _list_factor_rules(factors: Sequence[Factor], match_names: Sequence[str]) -> list[FactorRule]:
    match_keys = set(map(get_column_key, match_names))
    rules = [
        factor.describe_rule() for factor in factors if get_column_key(factor.spec.name) not in match_keys
    ]
    return rules + [FactorRule(column=name, comparison="Equal") for name in match_names]


def _list_group_counts(
    counts: Integers, groups: Sequence[str], denials: RankedDenials | None
) -> list[GroupCounts]:
    """`counts` is the sum of `_count_decisions`. Without `denials`, there is no count of outliers."""
    outlier_counts = [None] * (len(groups) + 1)
    if denials:
        outlier_counts = denials.chunks.sum(
            lambda rows: _count_by_group(rows["group"][rows["is_outlier"]], len(groups))
        ).tolist()
    labels = [*(GROUP_LABELS[group] for group in groups), "Unassigned"]
    return [
        GroupCounts(group=label, approvals=approvals, denials=denial_count, outlier_denials=outlier_count)
        for label, (total, approvals, denial_count), outlier_count in zip(
            labels, counts.T.tolist(), outlier_counts, strict=True
        )
        if total
    ]
