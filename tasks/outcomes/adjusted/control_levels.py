"""Each control as a factor: its categories, and bands of its amounts that follow the lender's cutoffs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.domain.column_spec import MAX_CATEGORY_CODE, ColumnSpec
from proxygap.tasks.domain.options import OutcomeOptions
from proxygap.tasks.domain.source_profile import SourceProfile
from proxygap.tasks.estimators.adjusted.control_model import Term
from proxygap.tasks.outcomes.discretizer import MISSING_CATEGORY, Discretizer
from proxygap.tasks.stats.change_points import find_change_points, find_roundest_number
from proxygap.tasks.stats.grouped_sums import sum_by_key
from proxygap.tasks.stats.summaries import KeyedSums
from proxygap.tasks.validation.column_values import MAX_DISCRETE_VALUES

APPLICATIONS_PER_BAND, MIN_BANDS, MAX_BANDS = 200, 4, 20
TAIL_SPLIT_COUNT = 4  # the outer bands are the widest, so each is halved up to this many times
LOWEST_AMOUNT = MAX_CATEGORY_CODE + 1


@dataclass(frozen=True, kw_only=True)
class Control:
    spec: ColumnSpec
    declared_edges: Sequence[float] | None
    category_labels: Mapping[float, str]


def describe_controls(
    specs: Sequence[ColumnSpec], options: OutcomeOptions, sources: Sequence[SourceProfile]
) -> list[Control]:
    """Attach the study's band edges and the inputs' category labels to each of `specs`."""
    labels = {code: label for source in reversed(sources) for code, label in source.category_labels.items()}
    return [
        Control(
            spec=spec,
            declared_edges=options.get_band_edges(spec.name),
            category_labels=labels,
        )
        for spec in specs
    ]


@dataclass(frozen=True, kw_only=True)
class ControlLevels:
    """`categories` and `edges` are increasing. With edges, every amount is in a band; without, it is a category."""

    control: Control
    categories: Floats
    edges: Floats

    @classmethod
    def from_value_counts(cls, control: Control, value_counts: KeyedSums) -> "ControlLevels":
        """Bands of about equal size, unless the user gave edges or there are few distinct amounts."""
        band_count = int(np.clip(value_counts.sums.sum() // APPLICATIONS_PER_BAND, MIN_BANDS, MAX_BANDS))
        starts = Discretizer.fit_bins(value_counts, band_count, tail_split_count=TAIL_SPLIT_COUNT).starts
        categories = starts[starts <= MAX_CATEGORY_CODE]
        amounts = value_counts.keys[value_counts.keys > MAX_CATEGORY_CODE]
        if control.declared_edges:
            return cls(control=control, categories=categories, edges=np.array(control.declared_edges))
        if len(amounts) <= MAX_DISCRETE_VALUES:
            return cls(control=control, categories=starts, edges=np.zeros(0))
        # One amount may fill every quantile, as 0 does for arrears. The rest then start a band.
        indices = np.searchsorted(amounts, starts[len(categories) + 1 :])
        return cls(
            control=control,
            categories=categories,
            edges=_round_edges(amounts, indices if len(indices) else [1]),
        )

    def __len__(self) -> int:
        return len(self.categories) + len(self.edges) + bool(len(self.edges))

    @property
    def is_splittable(self) -> bool:
        return bool(len(self.edges)) and not self.control.declared_edges

    def assign_levels(self, values: Floats) -> Integers:
        bands = [LOWEST_AMOUNT, *self.edges] if len(self.edges) else []
        return Discretizer(starts=np.concatenate([self.categories, bands])).assign_levels(values)

    def split_bands(
        self, values: Floats, residuals: Floats, counts: Floats, min_variance: float
    ) -> "ControlLevels":
        """Add an edge wherever the residuals step within a band, as they do at a cutoff."""
        rows = np.flatnonzero(values > MAX_CATEGORY_CODE)
        amounts, indices = np.unique(values[rows], return_inverse=True)
        if len(amounts) < 2:
            return self
        sums = [
            sum_by_key(indices, counts[rows] * residuals[rows] ** power, len(amounts)) for power in (0, 1, 2)
        ]
        starts = np.unique([0, *np.searchsorted(amounts, self.edges)])
        splits = find_change_points(sums[0], sums[1], sums[2], starts, min_variance)
        return replace(self, edges=np.union1d(self.edges, _round_edges(amounts, splits)))

    def describe_terms(self) -> list[Term]:
        name = self.control.spec.name
        terms = [
            Term(name=f"{name}={self._label_category(category)}", control=name)
            for category in self.categories.tolist()
        ]
        for low, high in pairwise([-np.inf, *self.edges.tolist(), np.inf] if len(self.edges) else []):
            terms.append(
                Term(
                    name=f"{name}=[{_format_amount(low)}, {_format_amount(high)})",
                    control=name,
                    low=low,
                    high=high,
                )
            )
        return terms

    def _label_category(self, category: float) -> str:
        if category == MISSING_CATEGORY:
            return "(missing)"
        return (
            _format_amount(category)
            if category > MAX_CATEGORY_CODE
            else self.control.category_labels[category]
        )


def _round_edges(amounts: Floats, indices: Sequence[int] | Integers) -> Floats:
    """Round numbers that split the sorted `amounts` just below each index."""
    return np.array(
        [find_roundest_number(*amounts[index - 1 : index + 1].tolist()) for index in indices], float
    )


def _format_amount(amount: float) -> str:
    return np.format_float_positional(amount, trim="-")
