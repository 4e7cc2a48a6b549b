"""The sandwich variances of a group model's figures. One pass over the rows serves all of a segment's models.

`loadings` (figures, columns) convert an application's scores to its influence on each figure.
"""

from dataclasses import dataclass

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.estimators.adjusted.cells import Cells
from proxygap.tasks.estimators.adjusted.group_model import GroupFit
from proxygap.tasks.estimators.adjusted.model_rows import ModelRows
from proxygap.tasks.estimators.group_terms import PROBABILITY_TERMS, GroupTerms
from proxygap.tasks.stats.chunks import Additive
from proxygap.tasks.stats.clustered_variance import sum_design_score_products
from proxygap.tasks.stats.design import Design, ReplicatedDesign
from proxygap.tasks.stats.grouped_sums import sum_outer_products, sum_runs
from proxygap.tasks.stats.summaries import Moments


@dataclass(frozen=True, kw_only=True)
class ScoreSums(Additive):
    """The covariances of a model's figures, each as (figures, figures) unless noted."""

    independent: Floats
    clustered: Floats
    membership: Floats  # (groups, groups): the sum of squared residuals times diag(p) - p p'
    meat: Floats | None = None  # of the coefficients, clustered by customer, if they are tabulated
    outcomes: Moments | None = None  # if the coefficients are tabulated


def sum_cell_scores(fit: GroupFit, loadings: Floats, cells: Cells) -> ScoreSums:
    """The independent covariance of a model that assigns each application to one group, which needs no rows."""
    assert cells.squares is not None
    shifts = fit.regression.predict_mean(cells.design) - cells.null_means
    squares = cells.squares - shifts * (2 * cells.totals - cells.counts * (2 * cells.null_means + shifts))
    meat = cells.design.compute_gram(squares.clip(0) * fit.model.flag_undetermined(cells.null_means))
    zeros = np.zeros((len(loadings), len(loadings)))
    return ScoreSums(independent=loadings @ meat @ loadings.T, clustered=zeros, membership=zeros)


def sum_row_scores(fit: GroupFit, loadings: Floats, rows: ModelRows, *, is_tabulated: bool) -> ScoreSums:
    """All the sums but that of `sum_cell_scores`."""
    independent, clustered, membership = np.zeros((3, len(loadings), len(loadings)))
    figures = np.flatnonzero(loadings.any(axis=1))  # those that are not compared have no influence
    compared, loadings = np.ix_(figures, figures), loadings[figures]
    if fit.terms in PROBABILITY_TERMS:
        rows = rows.drop_unproxied_rows()
        design, counts, probabilities = rows.design, rows.chunk.n, rows.chunk.group_probabilities
        residuals, term_scores = _compute_probability_scores(fit, rows)
        if fit.terms is GroupTerms.weights:
            products = sum_outer_products(probabilities, counts * residuals**2)
            membership = np.diag(products.sum(axis=1)) - products
        influence = loadings[:, design.column_count :] @ term_scores
        for figure, loading in zip(influence, loadings, strict=True):
            figure += design.multiply_coefficients(loading) * residuals
        independent[compared] = sum_outer_products(influence, counts)
        influence *= rows.score_weights
        cluster_influence = sum_runs(influence, rows.cluster_starts) if len(figures) else influence
    else:
        design, is_assigned = rows.assign_groups(fit.terms)
        counts, term_scores = rows.chunk.n * is_assigned, np.zeros((0, len(is_assigned)))
        residuals = _compute_residuals(fit, rows, design) * is_assigned
        cluster_influence = design.sum_products_by_run(
            residuals * rows.score_weights, rows.cluster_starts, loadings
        )
    clustered[compared] = sum_outer_products(cluster_influence)
    if not is_tabulated:
        return ScoreSums(independent=independent, clustered=clustered, membership=membership)
    return ScoreSums(
        independent=independent,
        clustered=clustered,
        membership=membership,
        meat=sum_design_score_products(
            design,
            residuals=residuals,
            term_scores=term_scores,
            counts=counts,
            cluster=rows.controls.customers,
        ),
        outcomes=Moments.from_values(rows.controls.outcomes[counts > 0], counts[counts > 0]),
    )


def _compute_residuals(fit: GroupFit, rows: ModelRows, design: Design | ReplicatedDesign) -> Floats:
    """0 where the controls determine the outcome."""
    residuals = fit.regression.predict_mean(design)
    np.subtract(rows.controls.outcomes, residuals, out=residuals)
    if not (is_undetermined := fit.model.flag_undetermined(rows.controls.null_means)).all():
        residuals *= is_undetermined
    return residuals


def _compute_probability_scores(fit: GroupFit, rows: ModelRows) -> tuple[Floats, Floats]:
    """Each row's score for the intercept, and its scores for the groups' coefficients, as (groups, rows)."""
    probabilities = rows.chunk.group_probabilities
    if fit.terms is GroupTerms.regressors:
        residuals = _compute_residuals(fit, rows, rows.design.add_terms(probabilities))
        return residuals, probabilities * residuals
    term_scores = _compute_residuals(fit, rows, ReplicatedDesign(base=rows.design, size=len(probabilities)))
    term_scores *= probabilities
    return np.ones(len(term_scores)) @ term_scores, term_scores
