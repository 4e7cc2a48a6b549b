"""Find the nearest approvals that are no better qualified than a denial, without a join of all pairs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from proxygap.tasks.common.arrays import Flags, Floats, Integers
from proxygap.tasks.stats.grouped_sums import flag_run_starts

MIN_LEAF_ROWS = 4
MAX_BATCH_PAIRS = 1 << 14  # of a target and a node, in one step of a search


@dataclass(frozen=True, kw_only=True)
class Calipers:
    """By factor, the largest difference allowed: `widths` plus `shares` of the target's absolute value."""

    widths: Floats  # infinite for a factor with no caliper
    shares: Floats

    def compute_widths(self, target: Floats) -> Floats:
        return self.widths + self.shares * np.abs(target)


@dataclass(frozen=True, kw_only=True)
class MatchSpace:
    """Applications as points. A comparator must have the target's stratum."""

    strata: Integers  # (rows,)
    points: Floats  # (rows, factors); on a directed factor, a higher value is better
    is_directed: Flags  # (factors,)
    scales: Floats  # (factors,): the units of distance


class ComparatorIndex:
    """The candidates of every stratum as one k-d tree, with each node's bounding box.

    The stratum is the first coordinate, on which no difference is allowed. The tree is complete: a few candidates are
    repeated, so that the nodes of a level are equal slices of the rows. Coordinates have shape (1 + factors, rows),
    in C order, since `take` would copy any other array in each call.
    """

    def __init__(self, space: MatchSpace, candidates: Integers) -> None:
        self._space, self._coordinates = space, np.array([space.strata, *space.points.T], float)
        self._scales = np.append(1, space.scales)[:, None]
        # By level from the root: each node's lowest coordinates, highest coordinates and lowest row.
        self._levels: list[tuple[Floats, Floats, Integers]] = []
        if not len(candidates):
            return
        depth = max((len(candidates) // MIN_LEAF_ROWS).bit_length() - 1, 0)
        leaf_size = -(-len(candidates) >> depth)
        rows = np.resize(candidates, leaf_size << depth)
        # A key orders the rows by stratum, and then by one factor, which arctan maps into an interval of width pi.
        deviations = (space.points - space.points.mean(axis=0)) / space.scales
        keys = [np.pi * space.strata + np.arctan(values) for values in deviations.T] or [space.strata]
        for level in range(depth):
            nodes = rows.reshape(1 << level, -1)
            order = keys[level % len(keys)].take(nodes).argpartition(nodes.shape[1] // 2)
            rows = np.take_along_axis(nodes, order, axis=1).ravel()
        self._leaf_rows = np.ascontiguousarray(rows.reshape(-1, leaf_size).T)  # (leaf_size, leaves)
        leaves = self._coordinates.take(self._leaf_rows, axis=1)
        self._levels.append((leaves.min(axis=1), leaves.max(axis=1), self._leaf_rows.min(axis=0)))
        for _ in range(depth):
            lows, highs, rows = self._levels[0]
            boxes = np.minimum(lows[:, ::2], lows[:, 1::2]), np.maximum(highs[:, ::2], highs[:, 1::2])
            self._levels.insert(0, (*boxes, np.minimum(rows[::2], rows[1::2])))

    def flag_matchable(self, target_rows: Integers, calipers: Calipers) -> Flags:
        """Whether each of `target_rows` has a comparator, at a small part of the cost of `find_comparators`."""
        max_distances = np.full(len(target_rows), np.inf)
        for owners, _, _ in self._search_tree(
            target_rows, calipers, max_distances, np.zeros_like(target_rows)
        ):
            max_distances[owners] = -np.inf
        return max_distances < 0

    def find_comparators(
        self, target_rows: Integers, calipers: Calipers, count: int
    ) -> tuple[Floats, Integers]:
        """Each target's `count` nearest candidates within `calipers` that are better on no directed factor.

        Return their squared distances and their rows, each of shape (targets, count), in order of distance and then
        of row. A target with fewer comparators has infinite distances at the end.
        """
        distances = np.full((len(target_rows), count), np.inf)
        rows = np.tile(np.arange(-count, 0), (len(target_rows), 1))  # distinct placeholders
        for new_owners, new_distances, new_rows in self._search_tree(
            target_rows, calipers, distances[:, -1], rows[:, -1]
        ):
            updated = np.unique(new_owners)
            owners = np.append(updated.repeat(count), new_owners)
            all_distances, all_rows = (
                np.append(distances[updated], new_distances),
                np.append(rows[updated], new_rows),
            )
            order = np.lexsort([all_rows, all_distances, owners])
            order = order[flag_run_starts(owners[order], all_rows[order])]
            nearest = order[np.searchsorted(owners[order], updated)[:, None] + np.arange(count)]
            distances[updated], rows[updated] = all_distances[nearest], all_rows[nearest]
        return distances, rows

    def _search_tree(
        self, target_rows: Integers, calipers: Calipers, max_distances: Floats, max_rows: Integers
    ) -> Iterator[tuple[Integers, Floats, Integers]]:
        """Yield allowed candidates, as their owners (indices into `target_rows`), squared distances and rows.

        The targets descend the tree together. A candidate may be repeated. It is yielded only if its distance and row
        precede its owner's `max_distances` and `max_rows`, which the caller lowers in place to prune the search.
        """
        targets = self._coordinates.take(target_rows, axis=1)
        widths = np.array([np.zeros(len(target_rows)), *calipers.compute_widths(targets[1:].T).T])
        max_differences = np.where(np.append(True, self._space.is_directed)[:, None], 0, widths)

        def select_pairs(owners: Integers, differences: Floats, rows: Integers) -> tuple[Integers, Floats]:
            """The indices and the squared lengths of the `differences` that are allowed and not pruned."""
            is_allowed = differences >= -widths.take(owners, axis=1)
            is_allowed &= differences <= max_differences.take(owners, axis=1)
            indices = np.flatnonzero(is_allowed.all(axis=0))
            distances = ((differences.take(indices, axis=1) / self._scales) ** 2).sum(axis=0)
            limits, is_earlier = max_distances[owners[indices]], rows[indices] < max_rows[owners[indices]]
            is_nearer = (distances < limits) | ((distances == limits) & is_earlier)
            return indices[is_nearer], distances[is_nearer]

        stack = [(0, np.arange(len(target_rows)), np.zeros_like(target_rows))] if self._levels else []
        while stack:
            level, owners, nodes = stack.pop()
            if len(owners) > MAX_BATCH_PAIRS:
                halves = zip(np.array_split(owners, 2), np.array_split(nodes, 2), strict=True)
                stack += [(level, *half) for half in halves]
                continue
            lows, highs, lowest_rows = self._levels[level]
            points = targets.take(owners, axis=1)
            closest = np.minimum(np.maximum(points, lows.take(nodes, axis=1)), highs.take(nodes, axis=1))
            indices, _ = select_pairs(owners, closest - points, lowest_rows[nodes])
            if not len(indices):
                continue
            owners, nodes = owners[indices], nodes[indices]
            # A leaf tests all its candidates. Any other node tests its lowest row, which prunes the next level.
            if level == len(self._levels) - 1:
                owners, rows = np.tile(owners, len(self._leaf_rows)), self._leaf_rows[:, nodes].ravel()
            else:
                rows = lowest_rows[nodes]
                stack.append(
                    (level + 1, owners.repeat(2), np.column_stack([2 * nodes, 2 * nodes + 1]).ravel())
                )
            differences = self._coordinates.take(rows, axis=1) - targets.take(owners, axis=1)
            indices, distances = select_pairs(owners, differences, rows)
            yield owners[indices], distances, rows[indices]
