"""Choose an outcome's controls from their declarations, and apply the rules on controls to those that remain."""

from collections.abc import Sequence

import numpy as np

from proxygap.tasks.common.arrays import Flags, Floats
from proxygap.tasks.domain.column_spec import MAX_CATEGORY_CODE, ColumnSpec, encode_category
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.outcomes.batches import Batch
from proxygap.tasks.outcomes.definitions import Outcome
from proxygap.tasks.outcomes.discretizer import MISSING_CATEGORY, count_values
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.summaries import KeyedSums
from proxygap.tasks.validation import controls as rules
from proxygap.tasks.validation.column_values import MAX_DISCRETE_VALUES

TIMING_NOTES = {
    "at_decision": "is recorded only for decided applications",
    "after_decision": "is known only after the decision",
}


def select_controls(outcome: Outcome, controls: Sequence[ColumnSpec]) -> tuple[list[ColumnSpec], list[str]]:
    """The controls of `outcome`, and a note on each that a declaration excludes."""
    selected, notes = [], []
    for control in controls:
        spec = outcome.spec
        if spec and (spec.header == control.header or (spec.role and spec.role == control.role)):
            notes.append(f"{control.name} is {spec.name} itself, so it is left out.")
        elif spec and spec.header in control.inputs:
            notes.append(f"{control.name} is derived from {spec.name}, so it is left out.")
        elif spec and _is_determined_by(spec, control):
            notes.append(f"{spec.name} is derived from {control.name}, so that is left out.")
        elif control.known in outcome.excluded_timings:
            notes.append(f"{control.name} {TIMING_NOTES[control.known]}, so it is left out.")
        else:
            selected.append(control)
    return selected, notes


def _is_determined_by(spec: ColumnSpec, control: ColumnSpec) -> bool:
    """An amount that is derived from several columns, as a markup is, may be adjusted for one of them."""
    return control.header in spec.inputs and (spec.purpose == "category" or len(spec.inputs) == 1)


def check_controls(
    outcome: Outcome, controls: Sequence[ColumnSpec], all_rows: Chunks[Batch], *, is_binary: bool
) -> list[Issue]:
    """Evaluate the target-leakage rules on each control that is not declared a `credit_factor`."""
    unconfirmed = [control for control in controls if not control.credit_factor]

    def count_differences(batch: Batch) -> list[int]:
        outcomes = outcome.compute_values(batch)
        return [
            ((batch.get_column(control) != outcomes) & ~np.isnan(outcomes)).sum() for control in unconfirmed
        ]

    def count_by_result(batch: Batch) -> list[KeyedSums]:
        result_counts = batch.weight * (outcome.compute_values(batch) == np.array([[0], [1]]))
        return [count_values(batch.get_column(control), *result_counts) for control in unconfirmed]

    if not is_binary:
        for control, count in zip(unconfirmed, all_rows.sum(count_differences), strict=True):
            rules.CONTROL_EQUALS_OUTCOME.evaluate(
                column=control.name, outcome=outcome.name, differing_count=count
            )
        return []

    issues = []
    for control, value_counts in zip(unconfirmed, all_rows.sum(count_by_result), strict=True):
        # The first result is the one whose records may be incomplete: denial, or else the rarer one.
        values, result_counts = value_counts.keys, value_counts.sums
        if outcome.kind == "approval":
            rules.CONTROL_NAMES_DENIAL_REASON.evaluate(column=control.name)
        elif result_counts.sum(axis=1).argmin() == 1:
            result_counts = result_counts[::-1]
        totals = result_counts.sum(axis=1)
        is_missing = np.isin(values, [MISSING_CATEGORY, *map(encode_category, control.missing)])
        is_absent = is_missing
        if totals[0] >= rules.MIN_ABSENT_COUNT:  # fewer applications can share an amount by chance
            is_absent = is_missing | _flag_majority_amount(values, result_counts[0])
        # One category may lack a control by its nature, as an incomplete application does. That is only a warning.
        if not (outcome.spec and outcome.spec.purpose == "category"):
            rules.CONTROL_REVEALS_OUTCOME.evaluate(
                column=control.name,
                outcome=outcome.name,
                absent_counts=result_counts @ is_absent,
                totals=totals,
            )
        issues += rules.CONTROL_UNEVENLY_MISSING.evaluate(
            column=control.name, outcome=outcome.name, absent_counts=result_counts @ is_missing, totals=totals
        )
    return issues


def _flag_majority_amount(values: Floats, counts: Floats) -> Flags:
    """The amount among `values` that has most of `counts`, unless it is a level of a flag or a positive grade."""
    is_amount = values > MAX_CATEGORY_CODE
    is_varied = is_amount.sum() > np.where(values > 0, MAX_DISCRETE_VALUES, 2)
    return is_amount & is_varied & (2 * counts > counts.sum())
