"""Sums over runs, and the clustered variances built on them, against direct computation."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from proxygap.tasks.stats.clustered_variance import (
    IndicatorClusters,
    sum_cluster_products,
    sum_design_score_products,
)
from proxygap.tasks.stats.design import Design
from proxygap.tasks.stats.grouped_sums import MAX_LOOPED_RUNS, sum_products_by_run


@given(
    st.lists(st.integers(0, 2) | st.integers(0, 100), min_size=1, max_size=20),
    st.sampled_from([1, MAX_LOOPED_RUNS + 1]),
)
def test_products_are_those_of_each_run(sizes, repeat_count):
    edges = np.cumsum([0, *sizes * repeat_count])
    weight, *terms = np.random.default_rng(0).random((4, edges[-1]))
    by_row = np.einsum("gr,hr,r->rgh", terms, terms, weight)
    expected = [by_row[start:end].sum(axis=0) for start, end in pairwise(edges)]
    np.testing.assert_allclose(sum_products_by_run(edges, np.array(terms), weight), expected)


def test_dense_indicator_and_design_scores_give_the_same_meat():
    random, rows = np.random.default_rng(0), np.arange(200)
    cluster, term = np.sort(random.integers(40, size=len(rows))), random.integers(3, size=len(rows))
    residuals, covariate = random.normal(size=(2, len(rows)))
    scores = np.vstack([np.eye(3)[:, term], covariate]) * residuals
    cluster_sums = scores @ np.eye(40)[cluster]
    expected = cluster_sums @ cluster_sums.T

    np.testing.assert_allclose(sum_cluster_products(scores, cluster=cluster)[0], expected)

    design_meat = sum_design_score_products(
        Design.from_factors([term], [3]),
        counts=np.ones(len(rows)),
        residuals=residuals,
        term_scores=scores[3:],
        cluster=cluster + 1,
    )
    np.testing.assert_allclose(design_meat, expected)

    clusters = IndicatorClusters(cluster=cluster, term=term, term_count=3, segment=0 * rows, segment_count=1)
    pair_scores = clusters.sum_by_pair(residuals, rows)
    for index in range(3):
        products = clusters.sum_products(pair_scores, pair_scores[clusters.find_sibling_pairs(index)])
        np.testing.assert_allclose(products[:, 0], expected[index, :3])
