"""The rows from which the estimators' sums are computed: group probabilities, an outcome and segments."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from proxygap.tasks.common.arrays import Flags, Floats, Integers
from proxygap.tasks.common.parallel import cached_property
from proxygap.tasks.domain.groups import UNREPORTED
from proxygap.tasks.estimators.probability_bins import sum_by_probability_bin
from proxygap.tasks.stats.chunks import Additive, Chunks
from proxygap.tasks.stats.clustered_variance import compute_residual_scores, sum_cluster_products
from proxygap.tasks.stats.grouped_sums import convert_to_slice, flag_run_starts, sum_runs, take_rows
from proxygap.tasks.stats.segmented import Segmented

if TYPE_CHECKING:
    from proxygap.tasks.estimators.adjusted.adjustment import Adjustment
    from proxygap.tasks.estimators.adjusted.control_model import ControlRows

ROW_KEYS = ("segment", "cluster", "is_unclustered", "probability_index", "area_index", "reported")


@dataclass(frozen=True, kw_only=True)
class SampleChunk(Segmented):
    """Rows sorted by segment, cluster and probabilities. Each row stands for `n` applications."""

    cluster: Integers  # ascending; no cluster spans two segments
    is_unclustered: Flags  # the row has no tract, so its applications count as independent
    probability_index: Integers  # the row's column in `distinct_probabilities`
    distinct_probabilities: Floats  # (groups, columns); NaN where there is no proxy
    area_index: Integers  # the row's column in `area_probabilities`
    area_probabilities: Floats  # from geography alone; `distinct_probabilities` itself if they are the same
    reported: Integers  # the index of the reported group, or `UNREPORTED`
    n: Floats
    total: Floats  # the sum of the outcome
    squares: Floats  # the sum of the squared outcome
    is_binary: bool
    # For an adjusted outcome. The sums are then of residuals, and `area_index` is the row's index in these.
    controls: "ControlRows | None" = None
    census_shares: Floats | None = (
        None  # (groups, census areas), before any conditioning; None with no census
    )
    census_index: Integers | None = None  # each area's column in `census_shares`, if not its own index

    @classmethod
    def from_arrays(
        cls,
        *,
        segment_count: int,
        segment: Integers,
        cluster: Integers,
        area_index: Integers,
        area_probabilities: Floats | None,
        group_probabilities: Floats | None,
        reported: Integers,
        n: Floats,
        y: Floats,
        is_binary: bool,
    ) -> "SampleChunk":
        """Build a sample from sorted rows, omitting those whose outcome `y` is NaN. A `cluster` of 0 means none.

        At least one of `area_probabilities` (groups, areas) and `group_probabilities` (groups, rows) is required.
        """
        if group_probabilities is None:
            assert area_probabilities is not None
            probability_index, distinct_probabilities = area_index, area_probabilities
        else:
            probability_index, distinct_probabilities = np.arange(len(n)), group_probabilities
        if area_probabilities is None:
            area_index, area_probabilities = probability_index, distinct_probabilities
        has_outcome = ~np.isnan(y)
        total = n * y
        sample = cls(
            segment_count=segment_count,
            segment=segment,
            cluster=cluster,
            is_unclustered=cluster == 0,
            probability_index=probability_index,
            distinct_probabilities=distinct_probabilities,
            area_index=area_index,
            area_probabilities=area_probabilities,
            reported=reported,
            n=n,
            total=total,
            squares=total if is_binary else total * y,
            is_binary=is_binary,
        ).filter_rows(has_outcome)
        sample = sample._merge_rows(
            flag_run_starts(sample.segment, sample.cluster, sample.probability_index, sample.reported)
        )
        is_cluster_start = flag_run_starts(sample.segment, sample.cluster) | sample.is_unclustered
        return replace(sample, cluster=np.cumsum(is_cluster_start, dtype=np.int32) - 1)

    @property
    def group_count(self) -> int:
        return len(self.distinct_probabilities)

    @property
    def has_person_probabilities(self) -> bool:
        """Whether the probabilities use more than the area."""
        return self.distinct_probabilities is not self.area_probabilities

    @cached_property
    def group_probabilities(self) -> Floats:
        """Shape (groups, rows)."""
        return take_rows(self.distinct_probabilities, convert_to_slice(self.probability_index))

    @property
    def row_sums(self) -> list[Floats]:
        """`n`, `total` and `squares`. A binary outcome omits `squares`, which equals `total`."""
        return [self.n, self.total] if self.is_binary else [self.n, self.total, self.squares]

    @cached_property
    def has_probabilities(self) -> Flags:
        is_missing = np.isnan(self.distinct_probabilities[0])
        return (
            ~take_rows(is_missing, self.probability_index) if is_missing.any() else np.ones(len(self.n), bool)
        )

    @cached_property
    def is_reported(self) -> Flags:
        return self.reported > UNREPORTED

    @property
    def labeled_rows(self) -> "SampleChunk":
        """The rows that have both a reported group and probabilities. Caching `self` would delay its release."""
        return self.filter_rows(self.is_reported & self.has_probabilities)

    @cached_property
    def without_reported_groups(self) -> "SampleChunk":
        """The input of a proxy estimator: the rows that have probabilities, aggregated over reported groups."""
        proxy_rows = self.filter_rows(self.has_probabilities)
        unreported = replace(proxy_rows, reported=np.full(len(proxy_rows.n), UNREPORTED, np.int8))
        return unreported._merge_rows(flag_run_starts(unreported.cluster, unreported.probability_index))

    def merge_reported_rows(self) -> "SampleChunk":
        """Aggregate the rows of one area and reported group, for an estimator that ignores their probabilities."""
        return self._merge_rows(
            flag_run_starts(self.cluster, self.area_index, self.reported) | ~self.is_reported
        )

    def compute_clustered_meat(self, fitted: Floats) -> Floats:
        """The meat (segments, groups, groups) of the scores `group_probabilities * (outcome - fitted)`.

        `fitted` broadcasts to (groups, rows).
        """
        residuals = compute_residual_scores(
            np.broadcast_to(fitted, (*fitted.shape[:-1], len(self.n))),
            counts=self.n,
            totals=self.total,
            squares=self.squares,
            unclustered_rows=np.flatnonzero(self.is_unclustered),
        )
        return sum_cluster_products(
            self.group_probabilities * residuals,
            cluster=self.cluster,
            segment=self.segment,
            segment_count=self.segment_count,
        )

    def filter_rows(self, is_kept: Flags) -> "SampleChunk":
        return self if is_kept.all() else self.take_rows(np.flatnonzero(is_kept))

    def replace_probabilities(
        self, probabilities: Floats, probability_index: Integers | None = None
    ) -> "SampleChunk":
        """`probabilities` has shape (groups, columns). Without `probability_index`, there is one column per row."""
        if probability_index is None:
            probability_index = np.arange(len(self.n), dtype=np.int32)
        return replace(self, distinct_probabilities=probabilities, probability_index=probability_index)

    def drop_unused_columns(self) -> "SampleChunk":
        """The same rows, with no person's probabilities or controls but theirs, so that later passes need no lookup."""
        chunk, rows = self, convert_to_slice(self.area_index)
        if self.controls:
            indices = np.arange(len(self.n), dtype=np.int32)
            probabilities = take_rows(self.area_probabilities, rows)
            chunk = replace(
                self,
                area_index=indices,
                area_probabilities=probabilities,
                probability_index=indices,
                distinct_probabilities=probabilities,
                controls=self.controls.take_rows(rows),
                census_index=None if self.census_index is None else take_rows(self.census_index, rows),
            )
        return (
            chunk.replace_probabilities(self.group_probabilities) if self.has_person_probabilities else chunk
        )

    def _merge_rows(self, is_start: Flags) -> "SampleChunk":
        """Aggregate each run of rows that begins at `is_start`."""
        if is_start.all():
            return self
        starts = np.flatnonzero(is_start)
        return self.take_rows(starts, [sum_runs(values, starts) for values in self.row_sums])

    def take_rows(self, rows: Integers | slice, row_sums: list[Floats] | None = None) -> "SampleChunk":
        """The sample of `rows`, with `row_sums` in place of their sums if given."""
        keys: dict[str, Any] = {name: take_rows(getattr(self, name), rows) for name in ROW_KEYS}
        if row_sums is None:
            row_sums = [take_rows(values, rows) for values in self.row_sums]
        return replace(self, **keys, n=row_sums[0], total=row_sums[1], squares=row_sums[-1])


@dataclass(frozen=True, kw_only=True)
class SampleTotals(Additive):
    """Each has one element per segment."""

    applications: Floats
    reported: Floats  # applications with a reported group
    unreported: Floats  # applications of persons whose group is not reported
    outcome: Floats


@dataclass(frozen=True, kw_only=True)
class Sample:
    """One outcome's rows, in chunks that split no cluster. Each cached property takes a pass over them."""

    chunks: Chunks[SampleChunk]
    segment_count: int
    group_count: int
    is_binary: bool
    has_census: bool
    has_person_probabilities: bool
    adjustment: "Adjustment | None" = None

    @classmethod
    def from_chunks(cls, chunks: Chunks[SampleChunk], adjustment: "Adjustment | None" = None) -> "Sample":
        chunks = chunks.map(SampleChunk.drop_unused_columns).persist()
        first = chunks.load_first()
        return cls(
            chunks=chunks,
            segment_count=first.segment_count,
            group_count=first.group_count,
            is_binary=first.is_binary,
            has_census=first.census_shares is not None,
            has_person_probabilities=first.has_person_probabilities,
            adjustment=adjustment,
        )

    @property
    def is_aggregated_by_area(self) -> bool:
        """Whether the applications of one area and reported group share a row."""
        return not (self.has_person_probabilities or self.adjustment)

    def map_chunks(self, function: Callable[[SampleChunk], SampleChunk]) -> "Sample":
        """The sample of the results of `function`, which is called in every pass unless `persist` follows."""
        return replace(self, chunks=self.chunks.map(function))

    def persist(self) -> "Sample":
        return replace(self, chunks=self.chunks.map(SampleChunk.drop_unused_columns).persist())

    @cached_property
    def labeled_rows(self) -> "Sample":
        """The rows that have both a reported group and probabilities."""
        return self.map_chunks(lambda chunk: chunk.labeled_rows).persist()

    @cached_property
    def without_reported_groups(self) -> "Sample":
        """The input of a proxy estimator: the rows that have probabilities, aggregated over reported groups."""
        sample = self.map_chunks(lambda chunk: chunk.without_reported_groups)
        return sample.persist() if self.is_aggregated_by_area else sample

    @cached_property
    def totals(self) -> SampleTotals:
        return self.chunks.sum(
            lambda chunk: SampleTotals(
                applications=chunk.sum_by_segment(chunk.n),
                reported=chunk.sum_by_segment(chunk.n * chunk.is_reported),
                unreported=chunk.sum_by_segment(chunk.n * (chunk.reported == UNREPORTED)),
                outcome=chunk.sum_by_segment(chunk.total),
            )
        )

    @cached_property
    def bin_sums(self) -> Floats:
        """The result of `sum_by_probability_bin` for `row_sums`. Every row must have probabilities."""
        return self.chunks.sum(
            lambda chunk: sum_by_probability_bin(
                chunk.group_probabilities, chunk.segment, self.segment_count, *chunk.row_sums
            )
        )
