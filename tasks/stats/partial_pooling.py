"""Partial pooling of noisy estimates toward their common mean: the Fay-Herriot model, with a heavy-tailed option."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from proxygap.tasks.common.arrays import Floats

# The quadrature nodes: the logarithm of a between-unit variance over the median sampling variance.
LOG_VARIANCE_RATIOS = np.linspace(-10, 10, 41)
MEAN_ITERATIONS = 10  # of expectation-maximization, from the median


@dataclass(frozen=True, kw_only=True)
class PooledEstimates:
    """Posterior moments, with one element per unit."""

    mean: Floats
    variance: Floats
    own_weight: Floats  # on the unit's own estimate; the rest is on `common_mean`
    common_mean: float


def pool_estimates(estimates: Floats, variances: Floats) -> PooledEstimates:
    """The posterior of theta, where estimates[i] ~ N(theta[i], variances[i]) and theta[i] = mu + tau * e[i].

    The errors e are normal or Student's t with 2 degrees of freedom, with equal prior odds, so a few outlying
    units are not pulled to the mean. The family and tau are integrated out, and mu maximizes the likelihood.
    A unit whose estimate is NaN gets the predictive distribution. At least 3 need one, with a positive variance.
    """
    is_observed = ~np.isnan(estimates)
    observed, observed_variances = estimates[is_observed], variances[is_observed]
    between_variances = np.median(observed_variances) * np.exp(LOG_VARIANCE_RATIOS)[:, None]
    precisions = 1 / (observed_variances + between_variances)  # (nodes, observed units)
    mixtures, log_prior = _build_mixtures()
    log_precisions, common_mean = np.log(precisions), float(np.median(observed))
    with threadpool_limits(1):  # the order of BLAS sums depends on the thread count
        log_prior -= np.log(mixtures @ precisions.sum(axis=1)) / 2  # as in restricted maximum likelihood
        for _ in range(MEAN_ITERATIONS):
            log_likelihoods = (log_precisions - precisions * (observed - common_mean) ** 2) / 2
            likelihoods = np.exp((log_likelihoods - log_likelihoods.max(axis=0)).clip(-200))
            marginals = mixtures @ likelihoods  # (mixtures, observed units)
            log_posterior = log_prior + np.log(marginals).sum(axis=1)
            posterior = np.exp((log_posterior - log_posterior.max()).clip(-200))
            weighted_mixtures = mixtures.T * posterior / posterior.sum()
            node_weights = likelihoods * (weighted_mixtures @ (1 / marginals))
            unit_precisions = (node_weights * precisions).sum(axis=0)
            common_mean = float(np.average(observed, weights=unit_precisions))

    # The last column stands for every unit that has no estimate.
    node_weights = np.column_stack([node_weights, weighted_mixtures.sum(axis=1)])
    own_weights = np.pad(between_variances * precisions, [(0, 0), (0, 1)])
    own_weight = (node_weights * own_weights).sum(axis=0)
    residuals = np.append(observed - common_mean, 0)
    node_variances = (1 - own_weights) * between_variances + ((own_weights - own_weight) * residuals) ** 2
    variance = (node_weights * node_variances).sum(axis=0) + (1 - own_weight) ** 2 / unit_precisions.sum()
    column_indices = np.where(is_observed, np.cumsum(is_observed) - 1, -1)
    return PooledEstimates(
        mean=(common_mean + own_weight * residuals)[column_indices],
        variance=variance[column_indices],
        own_weight=own_weight[column_indices],
        common_mean=common_mean,
    )


def _build_mixtures() -> tuple[Floats, Floats]:
    """Each family at each tau as a scale mixture of normals, in shape (mixtures, nodes), and its log prior.

    Student's t has an inverse-gamma variance. The prior on tau is uniform in the median unit's shrinkage.
    """
    log_ratios = LOG_VARIANCE_RATIOS[:, None] - LOG_VARIANCE_RATIOS
    student = np.exp((log_ratios - np.exp(log_ratios)).clip(-200))
    mixtures = np.vstack([np.eye(len(student)), student / student.sum(axis=1, keepdims=True)])
    return mixtures, np.tile(LOG_VARIANCE_RATIOS - 2 * np.logaddexp(0, LOG_VARIANCE_RATIOS), 2)
