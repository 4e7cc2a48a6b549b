"""Choose and rank the applications of each section of the worksheet."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from proxygap.tasks.analyses.file_review.applications import (
    ReviewChunk,
    select_first_rows,
)
from proxygap.tasks.analyses.file_review.factors import Factor, build_calipers, build_match_space
from proxygap.tasks.analyses.file_review.matching import ComparatorIndex
from proxygap.tasks.analyses.file_review.ranking import RANKING_DECIMALS, RANKING_KEYS, RankedDenials
from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.domain.groups import UNREPORTED
from proxygap.tasks.domain.options import ReviewOptions
from proxygap.tasks.domain.worksheet import Section
from proxygap.tasks.outcomes.external_sort import Columns, concatenate_rows
from proxygap.tasks.stats.chunks import Chunks

Match = tuple[
    bool, float, int
]  # whether it exceeds a default caliper, its distance and its row; best is least


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A row of the worksheet. The fields other than `row` are its columns."""

    row: int  # index into the review's applications
    section: Section
    rank: int
    pair_id: int | None = None
    role: str = "target"
    within_calipers: bool | None = None
    outcome: str | None = None
    outcome_value: float | None = None
    predicted_value: float | None = None
    standardized_residual: float | None = None


def _find_matches(
    chunk: ReviewChunk,
    *,
    targets: Columns,
    groups: Sequence[int],
    factors: Sequence[Factor],
    options: ReviewOptions,
) -> dict[int, list[Match]]:
    """By index in `targets`, the nearest approvals of `groups` in `chunk`.

    The search ends one matched target past the limit, since no later one can be among the first of all chunks.
    """
    candidates = chunk.take_columns(np.flatnonzero(chunk.is_approved & np.isin(chunk.group, groups)))
    rows, target_count = (
        concatenate_rows([{name: targets[name] for name in candidates}, candidates]),
        len(targets["row"]),
    )
    space = build_match_space(factors, rows)
    has_target = np.isin(space.strata[target_count:], space.strata[:target_count])
    index = ComparatorIndex(space, target_count + np.flatnonzero(has_target))
    required, preferred = (build_calipers(factors, declared_only=flag) for flag in (True, False))
    pending = np.flatnonzero(index.flag_matchable(np.arange(target_count), required))[: options.limit + 1]
    comparator_count = min(options.comparators, np.bincount(space.strata).max())
    matches: dict[int, list[Match]] = {}
    for is_outside, calipers in ((False, preferred), (True, required)):
        distances, nearest = index.find_comparators(pending, calipers, comparator_count)
        is_found = np.isfinite(distances)
        for target, distance, row in zip(
            pending.repeat(is_found.sum(axis=1)).tolist(),
            distances[is_found].tolist(),
            rows["row"][nearest[is_found]].tolist(),
            strict=True,
        ):
            matches.setdefault(target, []).append((is_outside, distance, row))
        pending = pending[~is_found[:, 0]]
    return matches


class EntrySelector:
    """Collects `entries`, with at most `options.limit` targets in a section for each outcome."""

    def __init__(self, chunks: Chunks[ReviewChunk], options: ReviewOptions) -> None:
        self.entries: list[Entry] = []
        self.sections: list[Section] = []
        self.truncated_sections: list[Section] = []
        self._chunks, self._options, self._pair_ids = chunks, options, count(1)

    def add_pairs(
        self,
        section: Section,
        denials: RankedDenials,
        factors: Sequence[Factor],
        *,
        target_groups: Sequence[int],
        comparator_groups: Sequence[int],
        lists_outliers: bool = False,
    ) -> None:
        """Pair denials with approvals. With `lists_outliers`, an outlier that has no pair is added alone.

        The search ends at the first pair past the limit, so no unmatched outlier ranks below that.
        """
        self.sections += [section, Section.unmatched_outlier] if lists_outliers else [section]
        ranks = count(1)
        target_counts = dict.fromkeys((section, Section.unmatched_outlier), 0)
        batches = denials.iterate_batches(target_groups, 2 * (self._options.limit + 1))
        for target, is_outlier, comparators, is_within in self._iterate_matches(
            batches, comparator_groups, factors
        ):
            if not comparators and not (lists_outliers and is_outlier):
                continue
            target_section = section if comparators else Section.unmatched_outlier
            target_counts[target_section] += 1
            if target_counts[target_section] > self._options.limit:
                if target_section not in self.truncated_sections:
                    self.truncated_sections.append(target_section)
                if comparators:
                    break
                continue
            rank = next(ranks)
            if not comparators:
                self.entries.append(Entry(row=target, section=target_section, rank=rank))
            for comparator, pair_id in zip(comparators, self._pair_ids, strict=False):
                self.entries += [
                    Entry(
                        row=row,
                        section=section,
                        rank=rank,
                        pair_id=pair_id,
                        role=role,
                        within_calipers=is_within,
                    )
                    for row, role in ((target, "target"), (comparator, "comparator"))
                ]

    def _iterate_matches(
        self, batches: Iterator[Columns], groups: Sequence[int], factors: Sequence[Factor]
    ) -> Iterator[tuple[int, bool, list[int], bool]]:
        """Each target's row, whether it is an outlier, its comparators, and whether they obey every caliper."""
        for targets in batches:
            find_matches = partial(
                _find_matches, targets=targets, groups=groups, factors=factors, options=self._options
            )
            best_matches: dict[int, list[Match]] = {}
            for chunk_matches in self._chunks.apply(find_matches):
                for index, matches in chunk_matches.items():
                    best_matches[index] = sorted(best_matches.get(index, []) + matches)[
                        : self._options.comparators
                    ]
            for index, (row, is_outlier) in enumerate(
                zip(targets["row"].tolist(), targets["is_outlier"].tolist(), strict=True)
            ):
                matches = best_matches.get(index, [])
                within_rows = [match_row for is_outside, _, match_row in matches if not is_outside]
                yield row, is_outlier, within_rows or [match[2] for match in matches], bool(within_rows)

    def add_unassigned_outliers(self, denials: RankedDenials) -> None:
        def list_outliers(rows: Columns) -> Columns:
            is_listed = rows["is_outlier"] & (rows["group"] == UNREPORTED)
            return {key: rows[key][is_listed] for key in RANKING_KEYS}

        section = Section.unassigned_outlier
        outliers = select_first_rows(denials.chunks, list_outliers, RANKING_KEYS, self._options.limit + 1)
        for rank, row in enumerate(self._apply_limit(section, outliers["row"].tolist()), 1):
            self.entries.append(Entry(row=row, section=section, rank=rank))

    def add_price_outliers(
        self,
        name: str,
        predict_prices: Callable[[ReviewChunk], Columns],
        protected_groups: Sequence[int],
        *,
        higher_is_better: bool,
    ) -> None:
        """Add the rows with the largest residuals.

        `predict_prices` gives the `row`, `group`, `value` and `prediction` of each row in the outcome's population.
        """
        prices, min_score = self._chunks.map(predict_prices).persist(), self._options.outlier_deviations

        def compute_residuals(rows: Columns) -> Floats:
            return rows["value"] - rows["prediction"]

        row_count, total = prices.sum(lambda rows: (len(rows["row"]), compute_residuals(rows).sum()))
        squares = prices.sum(lambda rows: ((compute_residuals(rows) - total / row_count) ** 2).sum())

        def list_outliers(is_adverse_section: bool, rows: Columns) -> Columns:
            scores = compute_residuals(rows) / np.sqrt(squares / row_count)
            is_adverse = np.isin(rows["group"], protected_groups) & ((scores < 0) == higher_is_better)
            is_listed = (np.abs(scores) > min_score) & (is_adverse == is_adverse_section)
            columns = {**rows, "score": scores, "order": -np.abs(scores).round(RANKING_DECIMALS)}
            return {key: values[is_listed] for key, values in columns.items()}

        for section in (Section.price_outlier, Section.other_price_outlier):
            list_rows = partial(list_outliers, section is Section.price_outlier)
            outliers = select_first_rows(prices, list_rows, ("order", "row"), self._options.limit + 1)
            self.entries += [
                Entry(
                    row=row,
                    section=section,
                    rank=index + 1,
                    outcome=name,
                    outcome_value=outliers["value"][index],
                    predicted_value=outliers["prediction"][index],
                    standardized_residual=outliers["score"][index],
                )
                for index, row in enumerate(self._apply_limit(section, outliers["row"].tolist()))
            ]

    def _apply_limit(self, section: Section, ranked_rows: list[int]) -> list[int]:
        if section not in self.sections:
            self.sections.append(section)
        if len(ranked_rows) > self._options.limit:
            self.truncated_sections.append(section)
        return ranked_rows[: self._options.limit]
