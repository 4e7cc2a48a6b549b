"""How the odds of an unobserved class vary with categorical covariates."""

from collections.abc import Callable

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.stats.design import Design
from proxygap.tasks.stats.regression import MAX_STEP, invert_gram

CONVERGENCE_TOLERANCE = 0.1  # of the squared distance to the maximum, in standard errors
MAX_PRIOR_VARIANCE = 100.0  # a flat prior that still keeps an absent class finite
MAX_ITERATIONS = 12  # later ones only follow directions in which the likelihood is flat
MAX_LOG_ODDS = 30


def compute_class_odds(design: Design, coefficients: Floats) -> Floats:
    """exp(x a), as classes by rows."""
    return design.compute_exponentials(coefficients, MAX_LOG_ODDS)


def fit_class_coefficients(design: Design, priors: Floats, posteriors: Floats, counts: Floats) -> Floats:
    """Fit a multinomial logit, P(class | prior, x) proportional to prior * exp(x a). Returns a, classes by columns.

    `priors` (classes by rows) are probabilities before some evidence about each row's class, and `posteriors` are
    those after it. The evidence must be independent of x given the class and the prior. The likelihood of a row's
    evidence is then sum(posterior * exp(x a)) / sum(prior * exp(x a)).

    The first factor of `design` is the intercept, and the largest class is the base. Each other factor's
    coefficients are shrunk by a normal prior, whose variance is DerSimonian and Laird's moment estimate. So a
    factor that is unrelated to the class leaves the probabilities about as they are.
    """

    def evaluate_likelihood(coefficients: Floats) -> tuple[float, Callable[[], Floats]]:
        """The log-likelihood, and a function for the scores, which a rejected step does not need."""
        odds = compute_class_odds(design, coefficients)
        after, before = (np.einsum("cr,cr->r", values, odds) for values in (posteriors, priors))

        def compute_scores() -> Floats:
            scores = posteriors * (1 / after)
            scores -= priors * (1 / before)
            return np.multiply(scores, odds, out=scores)

        return counts @ np.log(after / before), compute_scores

    def sum_by_class(weights: Floats) -> Floats:
        return np.array([design.sum_columns(counts * row) for row in weights])

    def maximize_posterior(coefficients: Floats, variances: Floats) -> Floats:
        """Fisher scoring, class by class, with step halving. Unlike a quasi-Newton method, it damps rounding error."""
        precisions = np.divide(1, variances, out=np.zeros_like(variances), where=variances > 0)

        def evaluate_posterior(coefficients: Floats) -> tuple[float, Callable[[], Floats]]:
            log_likelihood, compute_scores = evaluate_likelihood(coefficients)
            return log_likelihood - (precisions * coefficients**2).sum() / 2, compute_scores

        log_posterior, compute_scores = evaluate_posterior(coefficients)
        for _ in range(MAX_ITERATIONS):
            scores = compute_scores()
            gradient, step = sum_by_class(scores) - precisions * coefficients, np.zeros_like(coefficients)
            for index in np.flatnonzero(variances.any(axis=1)):
                information = design.compute_gram(counts * scores[index] ** 2) + np.diag(precisions[index])
                step[index] = invert_gram(information, variances[index] > 0) @ gradient[index]
            step /= max(1, np.abs(step).max() / MAX_STEP)
            while (gradient * step).sum() > CONVERGENCE_TOLERANCE:
                trial = evaluate_posterior(coefficients + step)
                if trial[0] > log_posterior:
                    break
                step /= 2
            else:
                break
            coefficients, (log_posterior, compute_scores) = coefficients + step, trial
        return coefficients

    intercept, *blocks = design.blocks
    is_free = np.arange(len(priors))[:, None] != (posteriors @ counts).argmax()
    variances = np.zeros((len(priors), design.column_count))
    variances[:, intercept] = MAX_PRIOR_VARIANCE * is_free
    coefficients = maximize_posterior(np.zeros_like(variances), variances)
    scores = evaluate_likelihood(coefficients)[1]()
    score_sums, information = sum_by_class(scores), sum_by_class(scores**2)
    for block in blocks:
        variances[:, block] = _estimate_prior_variance(score_sums[:, block], information[:, block]) * is_free
    return maximize_posterior(coefficients, variances)


def _estimate_prior_variance(score_sums: Floats, information: Floats) -> Floats:
    """The variance of a factor's coefficients, as a column of classes, from arrays of classes by levels."""
    is_informative = information > 1e-9
    information = np.where(is_informative, information, 1e-9)
    total = information.sum(axis=1)
    statistic = (is_informative * score_sums**2 / information).sum(axis=1)
    excess = statistic - np.maximum(is_informative.sum(axis=1) - 1, 1)
    effective_information = (total - (information**2).sum(axis=1) / total).clip(1e-9)
    return (excess / effective_information).clip(0, MAX_PRIOR_VARIANCE)[:, None]
