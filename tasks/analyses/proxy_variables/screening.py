"""A permutation test of each model input's association with both the group and the decision."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from proxygap.tasks.analyses.declaration import AnalysisContext, Tables
from proxygap.tasks.analyses.model_audit.outcomes import get_audited_decision, get_audited_values
from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.domain.applications import ScoredApplications
from proxygap.tasks.domain.column_spec import ColumnSpec, select_specs
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.domain.roles import GEOGRAPHY_ROLES, NAME_ROLES, PROBABILITY_ROLES
from proxygap.tasks.outcomes.batches import Batch
from proxygap.tasks.outcomes.discretizer import Discretizer, count_values
from proxygap.tasks.report.schema import build_table

MAX_SAMPLE_SIZE = 100_000  # a random sample of this size detects any material association
MAX_CANDIDATE_ROWS = 3 * MAX_SAMPLE_SIZE  # evenly spaced rows, from which that sample is drawn
PERMUTATION_COUNT = 60
BIN_COUNT = 10
MIN_REPORTED_COUNT = 1_000  # with this many reported groups, the proxy is not used
SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True, kw_only=True)
class Association:
    explained_share: float  # of the variance, beyond the mean share under permutation
    p_value: float


@dataclass(frozen=True, kw_only=True)
class InputTest:
    """The associations of one discretization of a model input."""

    level_count: int
    with_group: Association
    with_decision: Association

    @property
    def p_value(self) -> float:
        """Of the intersection-union test that both associations exist."""
        return max(self.with_group.p_value, self.with_decision.p_value)

    @property
    def strength(self) -> float:
        return math.sqrt(self.with_group.explained_share * self.with_decision.explained_share)


def screen_proxy_variables(context: AnalysisContext) -> Tables:
    """The table `stand_ins`: a row per model input, with flagged inputs first and then by strength."""
    options, specs, all_rows = context.options, context.column_specs, context.all_rows
    if not options.model_inputs:
        return {}
    if options.model_score and not options.model_decision:
        get_decisions = get_audited_values(specs, "model_score")
    else:
        get_decisions = get_audited_decision(options, specs)
    reported_count, proxied_count = all_rows.sum(
        lambda batch: (
            batch.weight @ batch.is_reported,
            batch.weight @ ~np.isnan(batch.get_probabilities()[0]),
        )
    )
    uses_reported = reported_count >= min(MIN_REPORTED_COUNT, proxied_count / 2)
    input_specs = select_specs(specs, "model_input")

    def select_usable_rows(batch: Batch) -> Integers:
        has_group = batch.is_reported if uses_reported else ~np.isnan(batch.get_probabilities()[0])
        return np.flatnonzero(has_group & ~np.isnan(get_decisions(batch)))

    def take_variables(batch: Batch, rows: Integers) -> list[Floats]:
        batch = batch.take_rows(rows)
        groups = (
            np.eye(len(options.groups))[:, batch.reported_group]
            if uses_reported
            else batch.get_probabilities()
        )
        return [batch.weight, groups, get_decisions(batch), *map(batch.get_column, input_specs)]

    weights, *variables = all_rows.sample_rows(select_usable_rows, take_variables, MAX_CANDIDATE_ROWS)
    generator = np.random.default_rng(0)
    sampled_rows = generator.permutation(np.repeat(np.arange(len(weights)), weights.astype(np.intp)))
    membership, decisions, *inputs = (variable[..., sampled_rows[:MAX_SAMPLE_SIZE]] for variable in variables)

    rows: list[dict[str, Any]] = []
    for spec, values in zip(input_specs, inputs, strict=True) if len(decisions) else ():
        tests = [
            InputTest(
                level_count=len(discretizer),
                with_group=_test_association(discretizer.assign_levels(values), membership, generator),
                with_decision=_test_association(
                    discretizer.assign_levels(values), decisions[None], generator
                ),
            )
            for discretizer in _fit_discretizers(spec, values)
        ]
        best_test = min(tests, key=lambda test: (max(test.p_value, 1e-6), -test.strength))
        p_value = min(1, best_test.p_value * len(tests) * len(options.model_inputs))  # Bonferroni
        is_proxy_input = _is_proxy_input(context.scored, spec.role)
        rows.append(
            {
                "model_input": spec.name,
                "levels": best_test.level_count,
                "group_basis": "reported" if uses_reported else "proxy",
                "reveals_group": best_test.with_group.explained_share,
                "moves_decision": best_test.with_decision.explained_share,
                "strength": best_test.strength,
                "p_value": p_value,
                "flagged": p_value < SIGNIFICANCE_LEVEL,
                "behind_proxy": is_proxy_input,
                "note_code": Note.proxy_input if is_proxy_input and not uses_reported else None,
            }
        )
    rows.sort(key=lambda row: (-row["flagged"], -row["strength"]))
    return {
        "stand_ins": build_table("stand_ins", [{"rank": rank, **row} for rank, row in enumerate(rows, 1)])
    }


def _fit_discretizers(spec: ColumnSpec, values: Floats) -> list[Discretizer]:
    """Quantile bins and, for integers of no declared type, which may be codes, a level per distinct value."""
    value_counts = count_values(values, np.ones(len(values)))
    binned = Discretizer.fit_bins(value_counts, BIN_COUNT)
    if spec.type is not None or (values % 1 > 0).any():
        return [binned]
    categorical = Discretizer.fit_bins(value_counts, BIN_COUNT, max_distinct_values=np.inf)
    return [binned, categorical] if len(categorical) > len(binned) else [binned]


def _is_proxy_input(scored: ScoredApplications, role: str | None) -> bool:
    """Whether the proxy is computed from `role`. Every geography level counts, since the levels are nested."""
    if role in (*GEOGRAPHY_ROLES, "msa", "street_address", "latitude", "longitude"):
        return scored.proxy.uses_census
    return role in scored.applications.sources[0].columns and (
        role in NAME_ROLES or role in PROBABILITY_ROLES
    )


def _test_association(levels: Integers, values: Floats, generator: "np.random.Generator") -> Association:
    """The share of the variance of `values` (variables, rows) that `levels` (rows) explains, by permutation."""
    levels = levels.astype(np.intp)  # NumPy shuffles and counts narrower integers several times as slowly
    centered = values - values.mean(axis=1, keepdims=True)
    level_sizes, total_squares = np.bincount(levels).clip(1), max((centered**2).sum(), 1e-300)

    def compute_explained_share(labels: Integers) -> float:
        return (
            sum((np.bincount(labels, variable) ** 2 / level_sizes).sum() for variable in centered)
            / total_squares
        )

    observed_share = compute_explained_share(levels)
    null_shares = np.array(
        [compute_explained_share(generator.permutation(levels)) for _ in range(PERMUTATION_COUNT)]
    )
    if null_shares.std() < 1e-12:  # a single level, or a level per row
        return Association(explained_share=0.0, p_value=1.0)
    # The cube root of a sum of squares is nearly normal, so few permutations can give a small p-value.
    z = (np.cbrt(observed_share) - np.cbrt(null_shares).mean()) / np.cbrt(null_shares).std(ddof=1)
    return Association(
        explained_share=max(0.0, (observed_share - null_shares.mean()) / (1 - null_shares.mean())),
        p_value=math.erfc(z / math.sqrt(2)) / 2,
    )
