"""`linear`: the coefficients of a least-squares regression of the outcome on the group probabilities."""

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.estimators.estimate import Estimate, Estimator
from proxygap.tasks.estimators.gaps import INTERVAL_SUFFIXES
from proxygap.tasks.estimators.group_terms import GroupTerms
from proxygap.tasks.estimators.inputs import EstimatorInputs
from proxygap.tasks.estimators.rates import Rates, SufficientStatistics
from proxygap.tasks.estimators.sample import Sample, SampleChunk
from proxygap.tasks.stats.linear_algebra import multiply_matrices_by_vectors


def estimate_linear(inputs: EstimatorInputs) -> list[Estimate]:
    sample = inputs.samples.unweighted
    if sample.adjustment:
        rates = inputs.adjusted_effects[GroupTerms.regressors].rates
    else:
        rates = compute_linear_rates(
            sample.without_reported_groups, inputs.statistics, inputs.config.reference
        )
    figures = inputs.compute_figures(rates, is_bounded=ESTIMATOR.has_bounded_rates)
    notes = [(np.isnan(figures["gap"]), Note.undetermined)]
    if "denial_odds_ratio" in figures and sample.adjustment:
        # Where no probability is high, the odds ratio would be extrapolated from a few percent to 100%.
        is_extrapolated = inputs.is_weakly_identified
        for suffix in INTERVAL_SUFFIXES:
            name = f"denial_odds_ratio{suffix}"
            figures[name] = np.where(is_extrapolated, np.nan, figures[name])
        notes.append((is_extrapolated, Note.no_proxy_odds_ratio))
    return [Estimate(estimator=ESTIMATOR.name, figures=figures, notes=notes)]


def compute_linear_rates(sample: Sample, statistics: SufficientStatistics, reference: int) -> Rates:
    """The coefficients with their sandwich variances. One that the probabilities do not determine is NaN."""
    inverse_gram = np.linalg.pinv(statistics.gram, rtol=1e-12, hermitian=True)
    coefficients = multiply_matrices_by_vectors(inverse_gram, statistics.total)

    def sum_score_products(chunk: SampleChunk) -> Floats:
        """The sandwich's meat for independent applications, and then for clusters."""
        probabilities = chunk.group_probabilities
        fitted = chunk.combine_terms(coefficients, probabilities)
        squared_residuals = chunk.squares - fitted * (2 * chunk.total - chunk.n * fitted)
        return np.array(
            [chunk.sum_products(probabilities, squared_residuals), chunk.compute_clustered_meat(fitted)]
        )

    covariances = inverse_gram @ sample.chunks.sum(sum_score_products) @ inverse_gram
    is_determined = np.einsum("sgh,shg->sg", inverse_gram, statistics.gram) > 1 - 1e-4
    return statistics.build_rates(np.where(is_determined, coefficients, np.nan), reference, *covariances)


ESTIMATOR = Estimator(
    name="linear",
    description="A regression of the outcome on the probabilities.",
    assumption="The area has no effect of its own. It tends to overstate a gap.",
    display_order=7,
    compute_estimates=estimate_linear,
    has_bounded_rates=False,
    regression_terms=GroupTerms.regressors,
)
