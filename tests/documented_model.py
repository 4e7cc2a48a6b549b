"""The model of docs/methods.md in plain numpy, with the page's symbols and step numbers."""

import numpy as np
from numpy.linalg import inv, slogdet, solve
from scipy.special import erfc, ndtri

IDENTITY, z = np.eye(6), ndtri(0.975)


def normalize_rows(matrix):
    return matrix / matrix.sum(axis=1, keepdims=True)


def compute_probabilities(s, proxy, reported, parameters, is_census):
    """Steps 1 and 2: return q and p."""
    a, b = parameters["share_intercepts"], parameters["share_slopes"]
    q = normalize_rows(np.exp(a) * (s + 0.002) ** b) if is_census else s
    p = q if proxy is None else normalize_rows(proxy * q / s) if is_census else proxy
    p = np.where(reported[:, None] >= 0, IDENTITY[reported], p)
    omega = np.zeros(6)
    for _ in range(3):
        x = normalize_rows(p * np.exp(omega)) - normalize_rows(q * np.exp(omega))
        omega += solve(x.T @ x + IDENTITY, x.sum(axis=0) - omega)
    return normalize_rows(q * np.exp(omega)), normalize_rows(p * np.exp(omega))


def fit_total_effect(y, q, deviations):
    """Step 3: return theta and V for a standardized y."""
    q = q - q.mean(axis=0)
    V = inv(q.T @ q + IDENTITY / np.square(deviations))
    return V @ q.T @ y, V


def fit_person_update(y, q, p, u, t, parameters):
    """Step 4, from the persons: return c, H and E for a standardized y."""
    Z = np.hstack([q, p - q, (u - u.mean())[:, None] * q, (u - u.mean())[:, None] * p])
    Z -= Z.mean(axis=0)
    Lambda = parameters["residual_deviation"] ** 2 * IDENTITY
    Lambda += parameters["person_share_deviation"] ** 2 * np.outer(t, t)
    L, P, fits = np.kron([0, 1, 0, 1 - u.mean()], IDENTITY), np.zeros((24, 24)), []
    P[:6, :6], P[6:12, 6:12] = parameters["total_effect_deviation"] ** 2 * IDENTITY, Lambda
    P[12:18, 12:18] = parameters["unreported_area_deviation"] ** 2 * IDENTITY + 1
    for delta_deviation in (parameters["unreported_person_deviation"], 0):
        P[18:, 18:] = delta_deviation**2 * IDENTITY
        R = inv(np.eye(24) + P @ Z.T @ Z)
        C, H = R @ P, (L @ R)[:, 6:12]
        log_evidence = (y @ Z @ C @ Z.T @ y + slogdet(R)[1]) / 2
        fits.append((log_evidence, L @ C @ Z.T @ y, H, L @ C @ L.T - H @ Lambda @ H.T))
    log_evidences, c, H, E = map(np.array, zip(*fits, strict=True))
    prior_odds = parameters["nonresponse_probability"] / (1 - parameters["nonresponse_probability"])
    w, d = prior_odds / (prior_odds + np.exp(log_evidences[1] - log_evidences[0])), c[0] - c[1]
    c, H, E = (w * pair[0] + (1 - w) * pair[1] for pair in (c, H, E))
    return c, H, E + w * (1 - w) * np.outer(d, d)


def compute_gaps(y, tract, shares, proxy, reported, parameters, is_census):
    """Return gap, gap_low, gap_high, prediction_low, prediction_high and p_value, with shape (6, 5)."""
    q, p = compute_probabilities(shares, proxy, reported, parameters, is_census)
    sigma, standardized_y, u = y.std(), (y - y.mean()) / y.std(), reported < 0
    theta, V = fit_total_effect(standardized_y, q, parameters["total_effect_deviation"])
    deviations = [parameters["shared_effect_deviation"]] + 5 * [parameters["group_effect_deviation"]]
    theta_star, V_star = fit_total_effect(standardized_y, q, deviations)
    updates = [(0, IDENTITY, ((1 - u.mean()) * parameters["unreported_person_deviation"]) ** 2 * IDENTITY)]
    if (p != q).any():
        updates.append(fit_person_update(standardized_y, q, p, u, theta - theta[0], parameters))
    # Steps 5 and 6. Each row of contrast is White less one other group.
    weights, contrast = p / p.sum(axis=0), IDENTITY[0] - IDENTITY[1:]
    W, M = weights.T @ y, weights.T @ p
    influence = (weights * (y[:, None] - W)) @ contrast.T
    robust = (influence**2).sum(axis=0)
    clustered = np.array([(np.bincount(tract, column) ** 2).sum() for column in influence.T])
    equal_variance = sigma**2 * ((weights @ contrast.T) ** 2).sum(axis=0)
    v1 = np.max([robust, clustered, equal_variance], axis=0)
    v2 = np.maximum(
        abs(contrast) @ ((weights * (y[:, None] - W) ** 2).sum(axis=0) / p.sum(axis=0)) - robust, 0
    )

    def compute_correction(c, H, E, m, B):
        A = sigma * contrast @ (IDENTITY - M)
        return A @ (c + H @ m), np.diag(A @ (E + H @ B @ H.T) @ A.T) * v1 / equal_variance

    kappa, tau = parameters["person_share"], parameters["residual_deviation"]
    k, v = compute_correction(*updates[-1], kappa * theta_star, kappa**2 * V_star + tau**2 * IDENTITY)
    gap, margin = contrast @ W + k, z * np.sqrt(np.maximum(v1, v2) + v)
    low, high, statistic = -np.inf, np.inf, 0
    for update in updates:
        corrections = [compute_correction(*update, m, B) for m, B in [(0 * theta, 0 * V), (theta, V)]]
        k, v = np.stack([*corrections, np.zeros((2, 5))], axis=1)
        centers = np.vstack([contrast @ W + k[:2], gap])
        errors = np.sqrt(
            np.maximum((v1**0.5 + v**0.5) ** 2, v2 + v) + (parameters["miscalibration"] * k) ** 2
        )
        low = np.maximum(low, (centers - z * errors).min(axis=0))
        high = np.minimum(high, (centers + z * errors).max(axis=0))
        has_same_sign = abs(np.sign(centers).sum(axis=0)) == 3
        statistic = np.maximum(statistic, has_same_sign * abs(centers / errors).min(axis=0))
    return np.array(
        [*np.clip([gap, low, high, gap - margin, gap + margin], low, high), erfc(statistic / 2**0.5)]
    )
