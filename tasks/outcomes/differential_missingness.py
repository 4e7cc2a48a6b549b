"""Missingness that depends on a binary outcome, as when only closed loans are geocoded.

Dropping the denials that lack a tract shrinks every gap, and using their county's probabilities can reverse its sign.
A weighting-class adjustment moves their weight to the rows with a tract and the same outcome and county.
Names that are missing mostly for one outcome also hide a gap, so such a segment uses geography alone.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from proxygap.tasks.common.arrays import Flags, Floats, Integers
from proxygap.tasks.estimators.outcome_samples import DifferentialMissingness
from proxygap.tasks.outcomes.batches import Batch, GeographyLevel, ValueFunction
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.grouped_sums import sum_by_key
from proxygap.tasks.stats.linear_algebra import divide_or_zero
from proxygap.tasks.stats.summaries import KeyedSums
from proxygap.tasks.validation import differential_missingness as rules
from proxygap.tasks.validation.rule import Rule

MAX_WEIGHT_FACTOR = 10
COUNTY_CODE_LIMIT = 10**5


class MissingnessByOutcome:
    """Compares the missing inputs of the two outcome values. `flags` has the result for each segment."""

    def __init__(self, batches: Chunks[Batch], compute_values: ValueFunction | None) -> None:
        """`compute_values` gives 1, 0 or NaN for each row. It is None for a numeric outcome, which has no flags."""
        self._batches, self._compute_values = batches, compute_values
        self._segment_count = len(batches.load_first().segments)
        counts = batches.sum(self._count_missing) if compute_values else np.zeros((5, 2, self._segment_count))
        self._totals: Floats
        self._totals, without_area, without_tract, without_name, without_report = counts
        is_one_sided = self._flag_segments(
            rules.ONE_SIDED_PLACES, without_area=without_area, without_tract=without_tract
        )
        self.flags = DifferentialMissingness(
            in_names=self._flag_segments(rules.ONE_SIDED_NAMES, missing=without_name),
            in_proxy=self._flag_segments(rules.UNEVEN_PLACES, without_area=without_area) | is_one_sided,
            is_proxy_coverage_insufficient=is_one_sided,
            is_report_coverage_insufficient=self._flag_segments(
                rules.ONE_SIDED_REPORTS, missing=without_report
            ),
        )

    def _stratify_rows(self, batch: Batch) -> tuple[Integers, Floats]:
        """Return each row's combination of segment and outcome value, and its weight, which is 0 with no outcome."""
        assert self._compute_values
        values = self._compute_values(batch)
        return 2 * batch.segment.astype(np.intp) + (values == 1), batch.weight * ~np.isnan(values)

    def _count_missing(self, batch: Batch) -> Floats:
        """Return all applications and those that lack each input, with shape (5, outcome values, segments)."""
        stratum, weight = self._stratify_rows(batch)
        masks = (
            batch.geography_level
            > GeographyLevel.zip,  # as good as a tract, unless one outcome has only ZIP codes
            batch.geography_level > GeographyLevel.tract,
            np.zeros(0, bool) if batch.is_unnamed is None else batch.is_unnamed,
            ~batch.is_reported,
        )
        subsets: list[Integers | slice] = [slice(None), *map(np.flatnonzero, masks)]
        counts = [sum_by_key(stratum[rows], weight[rows], 2 * self._segment_count) for rows in subsets]
        return np.reshape(counts, (len(counts), -1, 2)).mT

    def _flag_segments(self, rule: Rule, **counts: Floats) -> Flags:
        is_failing = np.zeros(self._segment_count, bool)
        for issue in rule.evaluate(totals=self._totals, details="", **counts):
            is_failing[issue.parameters["segment_indices"]] = True
        return is_failing

    def drop_one_sided_names(self, batch: Batch) -> Batch:
        """Return `batch` with area probabilities in the segments of `flags.in_names`."""
        if not self.flags.in_names.any():
            return batch
        probabilities = np.where(
            self.flags.in_names[batch.segment], batch.expand_area_probabilities(), batch.get_probabilities()
        )
        return replace(batch, group_probabilities=probabilities)

    def fit_nonresponse_weights(self, flag_eligible: Callable[[Batch], Flags | bool]) -> ValueFunction:
        """Return the function for each row's weight factor. Weight moves between eligible rows, and others keep 1."""

        def classify_rows(batch: Batch) -> tuple[Integers, Floats, list[tuple[GeographyLevel, Integers]]]:
            """The eligible rows, their weights, and their weighting class for each coarse level."""
            stratum, weight = self._stratify_rows(batch)
            rows = np.flatnonzero(self.flags.in_proxy[batch.segment] & (weight > 0) & flag_eligible(batch))
            county_keys = stratum[rows] * COUNTY_CODE_LIMIT + batch.get_counties(rows)
            return (
                rows,
                weight[rows],
                [(GeographyLevel.county, county_keys), (GeographyLevel.none, stratum[rows])],
            )

        def sum_classes(batch: Batch) -> list[KeyedSums]:
            rows, weight, classes = classify_rows(batch)
            level = batch.geography_level[rows]
            return [
                KeyedSums.from_rows(keys, weight * (level == coarse_level), weight * (level < coarse_level))
                for coarse_level, keys in classes
            ]

        def compute_factors(batch: Batch) -> Floats:
            rows, _, classes = classify_rows(batch)
            level, factors = batch.geography_level[rows], np.ones(batch.row_count)
            for (coarse_level, keys), sums in zip(classes, class_sums, strict=True):
                missing, present = sums.get_sums(keys)
                # A class with too few finer rows, such as a county with no tracts, keeps its weights.
                is_adjustable = missing <= (MAX_WEIGHT_FACTOR - 1) * present
                factor = np.where(level == coarse_level, 0, 1 + divide_or_zero(missing, present))
                factors[rows] *= np.where(is_adjustable & (level <= coarse_level), factor, 1)
            factors[rows] *= ~self.flags.is_proxy_coverage_insufficient[batch.segment[rows]]
            return factors

        class_sums = self._batches.sum(sum_classes)
        return compute_factors
