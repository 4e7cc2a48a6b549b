"""The model's sufficient statistics. This is the only part of it that reads rows, and only as sums over chunks."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.estimators.calibration.constants import FittedParameters
from proxygap.tasks.estimators.calibration.probabilities import (
    apply_applicant_odds,
    attach_row_probabilities,
    recalibrate_shares,
)
from proxygap.tasks.estimators.rates import SufficientStatistics, WeightedSums, compute_statistics
from proxygap.tasks.estimators.sample import Sample, SampleChunk
from proxygap.tasks.stats.chunks import Additive
from proxygap.tasks.stats.grouped_sums import take_rows
from proxygap.tasks.stats.linear_algebra import compute_outer_products, divide_or_zero

SCORING_STEPS = 3  # for the lender's mix of applicants; each is a pass over the rows
MIN_WITHIN_TRACT_GAIN = 0.1


@dataclass(frozen=True, kw_only=True)
class ModelStatistics:
    """Segments are on the first axis.

    The terms of `products` are blocks of one term per group, and then the outcome. The blocks are q; then p - q if
    anything is known of the person; then u q and u p if groups are reported, where u is 1 for an unreported row.
    """

    weighted: SufficientStatistics  # on p
    products: Floats  # the Gram matrix of the terms' residuals from their means, or from the controls
    unreported_share: Floats  # (segments,)

    @property
    def block_count(self) -> int:
        return self.products.shape[1] // self.weighted.rate.shape[1]


@dataclass(frozen=True, kw_only=True)
class TermSums(Additive):
    gram: Floats  # (segments, terms, terms)
    controls: dict[int, tuple[Floats, Floats]]  # the result of `Adjustment.sum_control_products`

    def add_unreported_terms(self, unreported: "TermSums") -> "TermSums":
        """Insert the blocks u q and u p. On the rows that `unreported` sums, they are combinations of q and p - q."""
        identity = np.eye(self.gram.shape[1])
        area, difference = np.split(identity[:-1], 2)
        with_blocks = np.vstack([identity[:-1], area, area + difference, identity[-1]])
        without_blocks = np.vstack([identity[:-1], 0 * identity[:-1], identity[-1]])
        return TermSums(
            gram=without_blocks @ (self.gram - unreported.gram) @ without_blocks.T
            + with_blocks @ unreported.gram @ with_blocks.T,
            controls={
                segment: (
                    gram,
                    without_blocks @ sums + (with_blocks - without_blocks) @ unreported.controls[segment][1],
                )
                for segment, (gram, sums) in self.controls.items()
            },
        )


def compute_model_statistics(sample: Sample, fitted: FittedParameters) -> ModelStatistics:
    """Every row of `sample` must have probabilities or a reported group."""
    has_reports = sample.chunks.sum(lambda chunk: int(chunk.is_reported.any())) > 0
    has_person_evidence, adjustment = has_reports or sample.has_person_probabilities, sample.adjustment

    def prepare_chunk(chunk: SampleChunk) -> SampleChunk:
        chunk = recalibrate_shares(chunk.merge_reported_rows(), fitted)
        return attach_row_probabilities(chunk) if has_person_evidence else chunk

    sample = sample.map_chunks(prepare_chunk).persist()
    odds = _fit_applicant_odds(sample) if has_person_evidence else None

    def score_chunk(chunk: SampleChunk) -> SampleChunk:
        return chunk.replace_probabilities(apply_applicant_odds(chunk, chunk.group_probabilities, odds))

    def sum_products(chunk: SampleChunk, terms: Floats) -> TermSums:
        return TermSums(
            gram=chunk.sum_products(terms, chunk.n),
            controls=adjustment.sum_control_products(chunk, terms) if adjustment else {},
        )

    def sum_chunk(chunk: SampleChunk) -> tuple[WeightedSums, TermSums, TermSums | None]:
        scored = score_chunk(chunk)
        blocks = [scored.group_probabilities]
        if has_person_evidence:
            area = apply_applicant_odds(chunk, chunk.area_probabilities, odds)
            blocks = [area, scored.group_probabilities - area]
        terms, unreported_sums = np.vstack([*blocks, chunk.total / chunk.n]), None
        if has_reports:
            rows = np.flatnonzero(~chunk.is_reported)
            unreported_sums = sum_products(chunk.take_rows(rows), take_rows(terms, rows))
        return WeightedSums.from_chunk(scored), sum_products(chunk, terms), unreported_sums

    weighted_sums, sums, unreported_sums = sample.chunks.sum(sum_chunk)
    if unreported_sums:
        sums = sums.add_unreported_terms(unreported_sums)
    products = sums.gram
    totals = products[:, : sample.group_count].sum(axis=1)  # since q sums to 1
    counts = totals[:, : sample.group_count].sum(axis=1)
    if adjustment:
        explained = adjustment.compute_explained_products(sums.controls, products.shape[1])
    else:
        explained = divide_or_zero(totals[:, :, None] * totals[:, None, :], counts[:, None, None])
    if not sample.has_census and sample.has_person_probabilities and not has_reports:
        merging = _merge_area_level_terms(products, totals)
        products, explained = (merging @ values @ merging.mT for values in (products, explained))
    unreported_counts = (
        totals[:, 2 * sample.group_count : 3 * sample.group_count].sum(axis=1) if has_reports else counts
    )
    return ModelStatistics(
        weighted=compute_statistics(sample.map_chunks(score_chunk), weighted_sums),
        products=products - explained,
        unreported_share=divide_or_zero(unreported_counts, counts),
    )


def _merge_area_level_terms(products: Floats, totals: Floats) -> Floats:
    """The linear map of the terms that sets q = p where supplied probabilities hardly vary within a tract.

    Such probabilities may come from block groups, whose differences are no evidence about the person.
    """
    group_count = products.shape[1] // 2
    area, person = slice(group_count), slice(group_count, -1)
    gain = divide_or_zero(np.einsum("sgg->sg", products)[:, person], totals[:, area])
    merging = np.eye(products.shape[1])
    merging[area, person], merging[person, person] = np.eye(group_count), 0
    return np.where(gain.max(axis=1)[:, None, None] < MIN_WITHIN_TRACT_GAIN, merging, np.eye(len(merging)))


def _fit_applicant_odds(sample: Sample) -> Floats:
    """The factor (segments, groups) on each group's odds under which p and q have the same totals.

    Each step is one of Fisher scoring, with the outer products of the scores p - q as the information, and a
    standard normal prior on the log odds.
    """
    log_odds = np.zeros((sample.segment_count, sample.group_count))

    def sum_score_products(chunk: SampleChunk, odds: Floats) -> Floats:
        """The scores lack their factor `odds`, which is applied to the sums. A last term of 1 gives their totals."""
        person, area = chunk.group_probabilities, chunk.area_probabilities
        terms = np.empty((len(area) + 1, len(chunk.n)))
        terms[-1] = 1
        np.multiply(person, 1 / chunk.combine_terms(odds, person), out=terms[:-1])
        terms[:-1] -= area * (1 / chunk.combine_terms(odds, area))
        return chunk.sum_products(terms, chunk.n)

    for _ in range(SCORING_STEPS):
        odds = np.exp(log_odds)
        products = sample.chunks.sum(partial(sum_score_products, odds=odds))
        information = products[:, :-1, :-1] * compute_outer_products(odds) + np.eye(sample.group_count)
        gradient = products[:, :-1, -1] * odds - log_odds
        log_odds += np.linalg.solve(information, gradient[:, :, None])[:, :, 0]
    return np.exp(log_odds)
