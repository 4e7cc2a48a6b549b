"""The `Outcome` record, and the outcomes of a disparity study: approval, withdrawal and outcome columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.domain.column_spec import WITHDRAWAL, ColumnSpec, Population, Timing, select_specs
from proxygap.tasks.domain.options import OutcomeOptions
from proxygap.tasks.domain.statuses import DECIDED, ApplicationStatus
from proxygap.tasks.outcomes.batches import Batch
from proxygap.tasks.outcomes.batches import ValueFunction as ValueFunction

POPULATION_STATUSES = {
    "decided": DECIDED,
    "originated": (ApplicationStatus.originated,),
    "denied": (ApplicationStatus.denied,),
}


@dataclass(frozen=True, kw_only=True)
class Outcome:
    """A number per application, whose mean is compared between groups."""

    name: str
    kind: str  # the column `kind` of outcomes.parquet
    meaning: str
    compute_values: ValueFunction
    # 1 for a row in the measured subset, 0 for an eligible row outside it, NaN for an ineligible row
    flag_subset: ValueFunction | None = None
    population: Population = "decided"
    higher_is_better: bool = False
    spec: ColumnSpec | None = None  # of an outcome column
    is_adjustable: bool = False  # whether a study with controls adds `<name>_adjusted`
    excluded_timings: tuple[Timing, ...] = ()  # a control known this late cannot explain the outcome


def list_outcomes(options: OutcomeOptions, specs: Sequence[ColumnSpec]) -> list[Outcome]:
    """Return approval, then the outcomes named in `options.outcomes` that are not categorical."""
    approval = Outcome(
        name="approval",
        kind="approval",
        meaning="Approved, of decided applications",
        compute_values=lambda batch: batch.approved,
        higher_is_better=True,
        is_adjustable=True,
        excluded_timings=("after_decision",),
    )
    withdrawal = Outcome(
        name=WITHDRAWAL,
        kind="column",
        meaning="Withdrawn, of all applications",
        compute_values=partial(_flag_status, ApplicationStatus.withdrawn),
        population="all",
        is_adjustable=True,
        excluded_timings=("at_decision", "after_decision"),
    )
    column_outcomes = {spec.name: define_column_outcome(spec) for spec in select_specs(specs, "outcome")}
    categorical_names = [spec.name for spec in select_specs(specs, "category")]
    names = [name for name in options.outcomes if name not in categorical_names]
    return [approval, *(column_outcomes.get(name, withdrawal) for name in names)]


def restrict_to_subset(compute_values: ValueFunction, flag_subset: ValueFunction) -> ValueFunction:
    """Return `compute_values` with NaN wherever `flag_subset` is not 1."""
    return lambda batch: np.where(flag_subset(batch) == 1, compute_values(batch), np.nan)


def select_values(spec: ColumnSpec, batch: Batch) -> Floats:
    """Return the column's values on the population `spec.rows`, and NaN elsewhere."""
    values = batch.get_column(spec)
    if spec.rows == "all":
        return values
    factors = np.array(
        [1 if status in POPULATION_STATUSES[spec.rows] else np.nan for status in ApplicationStatus]
    )
    return values * factors.take(batch.status)


def _flag_status(status: ApplicationStatus, batch: Batch) -> Floats:
    return np.where(batch.status == ApplicationStatus.no_decision, np.nan, batch.status == status)


def define_column_outcome(spec: ColumnSpec) -> Outcome:
    populations: dict[Population, tuple[str, ValueFunction]] = {
        "all": ("applications that have it", lambda batch: np.ones(batch.row_count)),
        "decided": ("decided applications", lambda batch: np.where(np.isnan(batch.approved), np.nan, 1)),
        "originated": ("originated loans", partial(_flag_status, ApplicationStatus.originated)),
        "denied": ("denied applications", partial(_flag_status, ApplicationStatus.denied)),
    }
    label, flag_subset = populations[spec.rows]
    if spec.blank_is_zero:
        label += ", where a blank counts as 0"
    return Outcome(
        name=spec.name,
        kind="column",
        meaning=f"{spec.name}, on {label}",
        compute_values=partial(select_values, spec),
        flag_subset=flag_subset,
        population=spec.rows,
        higher_is_better=spec.higher_is_better,
        spec=spec,
        is_adjustable=True,
    )
