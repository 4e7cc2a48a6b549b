"""A chunk of the scored applications, as arrays."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import pairwise
from typing import Any

import numpy as np

from proxygap.tasks.common.arrays import Flags, Floats, Integers
from proxygap.tasks.domain.column_spec import ColumnSpec
from proxygap.tasks.domain.groups import UNREPORTED
from proxygap.tasks.domain.segments import Segments
from proxygap.tasks.domain.statuses import APPROVED, DECIDED, ApplicationStatus
from proxygap.tasks.estimators.sample import Sample, SampleChunk
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.grouped_sums import find_run_edges, take_rows

APPROVAL_BY_STATUS = np.array(
    [status in APPROVED if status in DECIDED else np.nan for status in ApplicationStatus]
)
ROW_FIELDS = (
    *("segment", "cluster", "weight", "status", "reported_group", "geography_level", "area_index"),
    *("group_probabilities", "stated_tract", "customer", "is_unnamed", "reported_race"),
)


class GeographyLevel(IntEnum):
    """The resolution of a row's area, finest first. With no geography in the study, a scored row counts as `tract`."""

    tract = block_group = 0
    zip = 1
    county = 2
    none = state = 3


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Frequency-weighted rows, sorted by segment and cluster. No cluster spans two batches.

    Arrays have shape (rows,) unless noted.
    """

    segments: Segments
    segment: Integers  # index into `segments`
    cluster: Integers  # the unit of clustered variances; 0 for an unclustered row
    weight: Floats  # the number of applications that agree with the row on every column in use
    status: Integers  # an `ApplicationStatus`
    reported_group: Integers  # a group index, or `UNREPORTED`
    analysis_columns: Mapping[str, Floats]  # read through `get_column`
    geography_level: Integers  # a `GeographyLevel`
    area_index: Integers
    area_counties: Integers  # (areas,): the county's FIPS code, or 0
    area_probabilities: Floats | None  # (groups, areas): the probabilities given the area alone
    group_probabilities: Floats | None  # (groups, rows); None if the proxy uses geography alone
    census_shares: Floats | None = None  # a census's `area_probabilities`, before any conditioning
    census_index: Integers | None = None  # each area's column in `census_shares`, if not its own index
    stated_tract: Integers | None = None  # as the input gives it, or 0; None if the proxy uses a census
    customer: Integers | None = None  # a repeat customer's key, or 0; None if the batch has none
    is_unnamed: Flags | None = None  # None unless the proxy combines names with geography
    reported_race: Integers | None = None  # in a study of sex that has a proxy

    @property
    def row_count(self) -> int:
        return len(self.weight)

    @property
    def approved(self) -> Floats:
        """1 for an approval, 0 for a denial and NaN otherwise."""
        return APPROVAL_BY_STATUS.take(self.status)

    @property
    def is_reported(self) -> Flags:
        return self.reported_group > UNREPORTED

    def get_column(self, spec: ColumnSpec) -> Floats:
        """Return the values of a control, outcome or model column, with NaN where one is missing."""
        return self.analysis_columns[spec.column]

    def get_counties(self, rows: Integers) -> Integers:
        return self.area_counties.take(self.area_index[rows])

    def get_probabilities(self) -> Floats:
        """Return the proxy's group probabilities, with shape (groups, rows). A row with no proxy has NaN."""
        if self.group_probabilities is not None:
            return self.group_probabilities
        return self.expand_area_probabilities()

    def expand_area_probabilities(self) -> Floats:
        """Return the group probabilities given each row's area alone, with shape (groups, rows)."""
        assert self.area_probabilities is not None
        return self.area_probabilities.take(self.area_index, axis=1)

    def take_rows(self, rows: Integers | slice) -> "Batch":
        """Return the batch of `rows`, which must be ascending."""
        fields = vars(self)
        arrays: dict[str, Any] = {
            name: take_rows(fields[name], rows) for name in ROW_FIELDS if fields[name] is not None
        }
        columns = {name: take_rows(values, rows) for name, values in self.analysis_columns.items()}
        return replace(self, **arrays, analysis_columns=columns)

    def build_sample_chunk(
        self, values: Floats, weight_factors: Floats | None = None, *, is_binary: bool
    ) -> SampleChunk:
        """Return the estimators' rows for an outcome's `values`.

        `weight_factors` multiply `weight`. A row with a NaN value or a factor of 0 is excluded.
        """
        chunk = SampleChunk.from_arrays(
            segment_count=len(self.segments),
            segment=self.segment,
            cluster=self.cluster,
            area_index=self.area_index,
            area_probabilities=self.area_probabilities,
            group_probabilities=self.group_probabilities,
            reported=self.reported_group,
            n=self.weight if weight_factors is None else self.weight * weight_factors,
            y=values if weight_factors is None else np.where(weight_factors > 0, values, np.nan),
            is_binary=is_binary,
        )
        return replace(chunk, census_shares=self.census_shares, census_index=self.census_index)


ValueFunction = Callable[[Batch], Floats]  # returns shape (rows,), with NaN for an excluded row


def build_sample(batches: Chunks[Batch], compute_values: ValueFunction, *, is_binary: bool) -> Sample:
    """Return the estimators' input for one outcome, with no correction or weights."""
    return Sample.from_chunks(
        batches.map(lambda batch: batch.build_sample_chunk(compute_values(batch), is_binary=is_binary))
    )


def has_repeat_customers(batches: Chunks[Batch]) -> bool:
    return batches.sum(lambda batch: int(batch.customer is not None)) > 0


def iterate_segment_slices(batch: Batch) -> Iterator[slice]:
    """Yield the rows of each of `batch.segments`."""
    for start, end in pairwise(find_run_edges(batch.segment, len(batch.segments)).tolist()):
        yield slice(start, end)
