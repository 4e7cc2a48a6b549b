"""Steps 1 and 2: the area's recalibrated shares q, and the person's probabilities p. Arrays are (groups, rows)."""

from dataclasses import replace

import numpy as np

from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.estimators.calibration.constants import FittedParameters
from proxygap.tasks.estimators.sample import SampleChunk
from proxygap.tasks.stats.grouped_sums import convert_to_slice, take_rows

SHARE_OFFSET = 0.002  # keeps the logarithm of an empty group's share finite


def reweight_probabilities(probabilities: Floats, odds_factors: Floats) -> Floats:
    """`probabilities` with each group's odds multiplied by `odds_factors`."""
    product = probabilities * odds_factors
    product *= 1 / (np.ones(len(product)) @ product)  # half the time of `sum` and a division
    return product


def recalibrate_shares(sample: SampleChunk, fitted: FittedParameters) -> SampleChunk:
    """`sample` with the shares of applicants in place of the census's shares of adults.

    Probabilities that do not come from a census are unchanged. Any conditioning on controls or a subset is kept.
    """
    if sample.census_shares is None:
        return sample
    intercepts, slopes = (
        np.array(values)[:, None] for values in (fitted.share_intercepts, fitted.share_slopes)
    )
    factors = np.exp(intercepts + (slopes - 1) * np.log(sample.census_shares + SHARE_OFFSET))
    if sample.census_index is not None:
        factors = take_rows(factors, sample.census_index)
    shares = reweight_probabilities(sample.area_probabilities + SHARE_OFFSET, factors)
    if not sample.has_person_probabilities:
        return replace(sample, distinct_probabilities=shares, area_probabilities=shares)
    odds_factors = shares / sample.area_probabilities
    odds_factors[:, np.isnan(shares[0])] = 1
    probabilities = reweight_probabilities(
        sample.group_probabilities, take_rows(odds_factors, convert_to_slice(sample.area_index))
    )
    return replace(sample.replace_probabilities(probabilities), area_probabilities=shares)


def attach_row_probabilities(chunk: SampleChunk) -> SampleChunk:
    """`chunk` with q and p for each row, as `area_probabilities` and `distinct_probabilities`.

    A reported group gives a p of 0 and 1. A row with no area has q = p, and so no evidence within an area.
    """
    if chunk.controls:
        chunk = chunk.drop_unused_columns()
    area, person = (
        take_rows(chunk.area_probabilities, convert_to_slice(chunk.area_index)),
        chunk.group_probabilities,
    )
    if chunk.is_reported.any():
        unreported = np.flatnonzero(~chunk.is_reported)
        indicators = (chunk.reported == np.arange(chunk.group_count, dtype=np.int8)[:, None]).astype(float)
        indicators[:, unreported] = take_rows(person, unreported)
        person = indicators
    if (has_no_area := np.isnan(area[0])).any():
        area = np.where(has_no_area, person, area)
    chunk = chunk.replace_probabilities(person)
    return replace(chunk, area_probabilities=area, area_index=chunk.probability_index)


def apply_applicant_odds(chunk: SampleChunk, probabilities: Floats, applicant_odds: Floats | None) -> Floats:
    """`probabilities` of each row, with each group's odds multiplied by `applicant_odds` (segments, groups)."""
    if applicant_odds is None:
        return probabilities
    return reweight_probabilities(probabilities, chunk.expand_to_rows(applicant_odds.T))
