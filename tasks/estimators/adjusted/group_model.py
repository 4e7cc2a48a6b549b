"""The regression of one segment's outcome on its controls and on an estimator's group terms."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.domain.minimum_counts import MIN_PROXY_APPLICATIONS, MIN_REPORTED_APPLICATIONS
from proxygap.tasks.estimators.adjusted.cells import Cells, build_row_cells
from proxygap.tasks.estimators.adjusted.control_model import ControlModel
from proxygap.tasks.estimators.adjusted.model_rows import ModelRows
from proxygap.tasks.estimators.group_terms import GroupTerms
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.regression import MAX_STEP, Observations, RegressionFit, fit_regression


@dataclass(frozen=True, kw_only=True)
class GroupFit:
    model: ControlModel
    terms: GroupTerms | float
    reference: int
    regression: RegressionFit
    column_counts: Floats  # applications by column of the design
    fitted_count: float  # applications whose outcome the controls do not determine
    null_hessian: Floats | None  # at the null model's means; None with probabilities as regressors

    @property
    def group_columns(self) -> slice:
        return slice(len(self.model.terms), None)

    @property
    def applications(self) -> Floats:
        return self.column_counts[self.group_columns]

    @property
    def dof_correction(self) -> float:
        """n / (n - k), by which residuals understate the variance."""
        return self.fitted_count / max(self.fitted_count - self.regression.columns.is_estimated.sum(), 1)

    def predict_as_reference(self, cells: Cells) -> Floats:
        """The linear predictor of `cells` for a member of the reference group."""
        coefficients = self.regression.coefficients + self.regression.offsets
        coefficients[self.group_columns] = coefficients[self.group_columns][self.reference]
        return cells.design.multiply_coefficients(coefficients)

    @property
    def is_regular(self) -> bool:
        """Whether no coefficient diverges, so that the fit is a safe start for a similar model."""
        regression, null_coefficients = self.regression, self.model.null_fit.coefficients
        changes = regression.coefficients - np.pad(null_coefficients, (0, len(self.applications)))
        return regression.is_logit and np.abs(changes).max() < MAX_STEP


def get_min_applications(terms: GroupTerms | float) -> float:
    return MIN_REPORTED_APPLICATIONS if terms is GroupTerms.reported else MIN_PROXY_APPLICATIONS


def fit_group_model(
    model: ControlModel,
    rows: Chunks[ModelRows],
    cells: Chunks[Cells],
    terms: GroupTerms | float,
    reference: int,
    start: Floats,
) -> tuple[GroupFit, Chunks[Observations]]:
    """The fit, and the observations that it is fitted to. Probabilities as regressors differ by row, not by cell."""

    def add_regressors(all_rows: ModelRows) -> Cells:
        proxied = all_rows.drop_unproxied_rows()
        return build_row_cells(
            proxied, proxied.design.add_terms(proxied.chunk.group_probabilities), proxied.chunk.n
        )

    def sum_cells(chunk: Cells) -> tuple[Floats, float, Floats | None]:
        fitted_counts, null_hessian = chunk.zero_determined_rows(model).counts, None
        if terms is not GroupTerms.regressors:
            slopes = chunk.null_means * (1 - chunk.null_means) if model.null_fit.is_logit else 1
            null_hessian = chunk.design.compute_gram(fitted_counts * slopes)
        return chunk.design.sum_columns(chunk.counts), fitted_counts.sum(), null_hessian

    column_counts, fitted_count, null_hessian = cells.sum(sum_cells)
    observations = (rows.map(add_regressors) if terms is GroupTerms.regressors else cells).map(
        partial(Cells.zero_determined_rows, model=model)
    )
    regression = fit_regression(
        observations,
        is_logit=model.null_fit.is_logit,
        base_column=len(model.terms) + reference,
        start=start,
        start_hessian=null_hessian,
    )
    fit = GroupFit(
        model=model,
        terms=terms,
        reference=reference,
        regression=regression,
        column_counts=column_counts,
        fitted_count=fitted_count,
        null_hessian=null_hessian,
    )
    return fit, observations
