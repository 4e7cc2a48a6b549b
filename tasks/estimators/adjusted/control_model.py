"""One segment's regression of an outcome on its controls alone."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from proxygap.tasks.common.arrays import Flags, Floats, Integers
from proxygap.tasks.common.parallel import cached_property
from proxygap.tasks.stats.design import Design
from proxygap.tasks.stats.grouped_sums import take_rows
from proxygap.tasks.stats.regression import RegressionFit

SEPARATION_TOLERANCE = 1e-9  # a fitted probability this near 0 or 1 is separation


@dataclass(frozen=True, kw_only=True)
class Term:
    """A column of the controls' design."""

    name: str
    control: str | None = None
    low: float | None = None
    high: float | None = None


def build_control_design(levels: Integers, level_counts: Sequence[int]) -> Design:
    """An intercept and a factor per control. `levels` has shape (controls, rows)."""
    return Design.from_factors([np.zeros(levels.shape[1], np.int8), *levels], [1, *level_counts])


@dataclass(frozen=True, kw_only=True)
class ControlModel:
    """The null model, with no group terms. It supplies starting values and the variance under no gap, never a gap."""

    terms: Sequence[Term]
    level_counts: Sequence[int]  # by control
    cell_design: Design | None  # a row per distinct combination of levels; None if there are too many to hold
    null_fit: RegressionFit
    residual_variance: float  # of least squares; 0 if the controls determine the outcome

    def predict_null_means(self, design: Design) -> Floats:
        means = self.null_fit.predict_mean(design)
        if self.null_fit.is_logit:
            return np.where(np.minimum(means, 1 - means) < SEPARATION_TOLERANCE, means.round(), means)
        return means if self.residual_variance else np.zeros_like(means)

    @cached_property
    def cell_null_means(self) -> Floats:
        assert self.cell_design
        return self.predict_null_means(self.cell_design)

    def flag_undetermined(self, null_means: Floats) -> Flags:
        """False where the controls determine the outcome."""
        if self.null_fit.is_logit:
            return (null_means > 0) & (null_means < 1)
        return np.full(null_means.shape, self.residual_variance > 0)


@dataclass(frozen=True, kw_only=True)
class ControlRows:
    """Each row of a batch under its segment's `ControlModel`."""

    levels: Integers  # (controls, rows)
    cells: Integers  # the row of `cell_design`, if there is one
    outcomes: Floats  # NaN if missing; 0 if the controls determine an amount, since only rounding error would remain
    null_means: Floats
    customers: Integers  # 0 for a customer with one application

    def take_rows(self, rows: Integers | slice) -> "ControlRows":
        return ControlRows(**{name: take_rows(values, rows) for name, values in vars(self).items()})
