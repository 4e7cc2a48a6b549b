"""What the table `regression` shows of a fitted model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import xlogy

from proxygap.tasks.common.arrays import Flags, Floats
from proxygap.tasks.estimators.adjusted.control_model import Term
from proxygap.tasks.estimators.adjusted.group_model import GroupFit
from proxygap.tasks.estimators.adjusted.scores import ScoreSums
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.design import list_blocks
from proxygap.tasks.stats.regression import (
    ColumnSelection,
    Observations,
    invert_gram,
    select_columns,
)


@dataclass(frozen=True, kw_only=True)
class FitSummary:
    """Arrays are by column of the design: the `control_terms`, and then the groups.

    Each control's base is its most frequent level.
    """

    control_terms: Sequence[Term]
    is_logit: bool
    columns: ColumnSelection
    coefficients: Floats
    model_variances: Floats  # the diagonal of the inverse Hessian
    column_counts: Floats
    has_unseparated_rows: Flags
    standard_errors: Floats  # the sandwich with the factor n / (n - k), known as HC1, clustered by customer
    statistics: dict[str, Any]  # by column of the table


def summarize_fit(fit: GroupFit, observations: Chunks[Observations], scores: ScoreSums) -> FitSummary:
    """R-squared is McFadden's for a logit, in which separated rows count as fitted exactly."""
    assert scores.outcomes and scores.meat is not None
    regression, count, mean = fit.regression, scores.outcomes.count, scores.outcomes.mean

    def sum_fit(rows: Observations) -> tuple[Floats, float]:
        """The Gram matrix of the unseparated rows, and the log-likelihood or the explained sum of squares."""
        means = regression.predict_mean(rows.design)
        if regression.is_logit:
            terms = xlogy(rows.totals, means) + xlogy((rows.counts - rows.totals).clip(0), 1 - means)
        else:
            terms = rows.counts * (means - mean) ** 2
        return rows.design.compute_gram(rows.zero_separated_rows(regression.offsets).counts), terms.sum()

    gram, fit_sum = observations.sum(sum_fit)
    log_likelihood: float | None
    if regression.is_logit:
        model_loss = log_likelihood = fit_sum
        null_loss = count * (xlogy(mean, mean) + xlogy(1 - mean, 1 - mean))
    else:
        null_loss = scores.outcomes.squared_deviations
        model_loss = null_loss - fit_sum
        log_likelihood = (
            -count / 2 * (math.log(2 * math.pi * model_loss / count) + 1) if model_loss > 0 else None
        )
    # The fit has other base levels, and keeps their starting values. This map gives the same predictions without them.
    blocks = list_blocks([1, *fit.model.level_counts, len(fit.applications)])
    columns = select_columns(gram, blocks, fit.group_columns.start + fit.reference)
    rebasing = invert_gram(gram, columns.is_estimated) @ gram
    bread = rebasing @ regression.inverse_hessian
    return FitSummary(
        control_terms=fit.model.terms,
        is_logit=regression.is_logit,
        columns=columns,
        coefficients=rebasing @ regression.coefficients,
        model_variances=(bread * rebasing).sum(axis=1),
        column_counts=fit.column_counts,
        has_unseparated_rows=np.diag(gram) > 0,
        standard_errors=np.sqrt((fit.dof_correction * ((bread @ scores.meat) * bread).sum(axis=1)).clip(0)),
        statistics={
            "model": "logit" if regression.is_logit else "ols",
            "applications": count,
            "parameters": int(regression.columns.is_estimated.sum()),
            "r_squared": 1 - model_loss / null_loss if null_loss else None,
            "log_likelihood": log_likelihood,
        },
    )
