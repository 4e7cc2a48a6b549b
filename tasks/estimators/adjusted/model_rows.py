"""The rows that one segment's group models read. Each derived array is computed once for all the models."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from proxygap.tasks.common.arrays import Flags, Floats, Integers
from proxygap.tasks.common.parallel import cached_property
from proxygap.tasks.domain.groups import UNREPORTED
from proxygap.tasks.estimators.adjusted.control_model import ControlRows, build_control_design
from proxygap.tasks.estimators.assignment import find_most_probable_groups
from proxygap.tasks.estimators.group_terms import GroupTerms
from proxygap.tasks.estimators.sample import SampleChunk
from proxygap.tasks.stats.clustered_variance import compute_score_weights
from proxygap.tasks.stats.design import Design
from proxygap.tasks.stats.grouped_sums import convert_to_slice, flag_run_starts


@dataclass(frozen=True, kw_only=True)
class ModelRows:
    """A chunk of one segment's rows, sorted by cluster."""

    level_counts: Sequence[int]
    controls: ControlRows
    chunk: SampleChunk

    @classmethod
    def from_chunk(cls, chunk: SampleChunk, *, segment: int, level_counts: Sequence[int]) -> "ModelRows":
        assert chunk.controls
        rows = chunk.take_rows(chunk.find_segment_rows(segment))
        controls = chunk.controls.take_rows(convert_to_slice(rows.area_index))
        return cls(level_counts=level_counts, controls=controls, chunk=rows)

    @cached_property
    def design(self) -> Design:
        return build_control_design(self.controls.levels, self.level_counts)

    def drop_unproxied_rows(self) -> "ModelRows":
        if self.chunk.has_probabilities.all():
            return self
        rows = np.flatnonzero(self.chunk.has_probabilities)
        return ModelRows(
            level_counts=self.level_counts,
            controls=self.controls.take_rows(rows),
            chunk=self.chunk.take_rows(rows),
        )

    @cached_property
    def most_probable_groups(self) -> tuple[Integers, Floats]:
        """Each row's group and its probability, which is 0 for a tie or with no proxy."""
        return find_most_probable_groups(self.chunk.group_probabilities)

    @cached_property
    def cluster_starts(self) -> Integers:
        return np.flatnonzero(flag_run_starts(self.chunk.cluster))

    @cached_property
    def score_weights(self) -> Floats:
        return compute_score_weights(self.chunk.n, self.chunk.is_unclustered)

    def assign_groups(self, terms: GroupTerms | float) -> tuple[Design, Flags]:
        """The design whose last factor is the group that `terms` assign, and whether each row has one."""
        if isinstance(terms, GroupTerms):
            return self._reported_design, self.chunk.reported > UNREPORTED
        return self._most_probable_design, self.most_probable_groups[1] > terms

    @cached_property
    def _reported_design(self) -> Design:
        return self.design.add_factor(self.chunk.reported.clip(0).astype(np.intp), self.chunk.group_count)

    @cached_property
    def _most_probable_design(self) -> Design:
        return self.design.add_factor(self.most_probable_groups[0].astype(np.intp), self.chunk.group_count)
