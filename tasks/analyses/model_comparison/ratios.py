"""Each score's adverse impact ratios from the leading estimator, and their paired differences."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from proxygap.tasks.analyses.disparities.blocks import BlockBuilder
from proxygap.tasks.analyses.model_comparison.ranking import RankedApplications, Ranking
from proxygap.tasks.analyses.model_comparison.schema import list_interval_names
from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.estimators.gaps import compute_z_score, convert_range_to_figures
from proxygap.tasks.estimators.inputs import EstimationConfig, EstimatorInputs
from proxygap.tasks.estimators.outcome_samples import OutcomeSamples
from proxygap.tasks.outcomes.batches import Batch, ValueFunction
from proxygap.tasks.outcomes.definitions import Outcome
from proxygap.tasks.outcomes.preparation import OutcomeDescription, PreparedOutcome
from proxygap.tasks.report.findings_table import ESTIMATORS, choose_estimator
from proxygap.tasks.report.long_form import Block
from proxygap.tasks.stats.chunks import Chunks
from proxygap.tasks.stats.multiple_testing import compute_q_values
from proxygap.tasks.stats.normal import compute_p_value

APPROVED = "approved"  # the key of a score's decisions in `analysis_columns`


class RatioEstimator:
    """Runs one estimator: the one that leads the findings on the champion's decisions at `approval_rate`."""

    def __init__(self, ranked: RankedApplications, config: EstimationConfig, approval_rate: float) -> None:
        self._ranked, self._config = ranked, config
        champion = ranked.rankings[0]
        samples = self._build_approval_samples(champion, champion.compute_approved_fractions(approval_rate))
        totals = samples.unweighted.totals
        is_available = [config.has_reported, config.has_reported and config.has_proxy, config.has_proxy]
        (index,) = choose_estimator(
            np.array(is_available),
            totals.reported / totals.applications,
            samples.missingness.is_report_coverage_insufficient,
        )
        self._name = ESTIMATORS[index]
        # The suppression rules read the reported counts.
        self._config = replace(config, estimator_names={"reported", self._name})

    def estimate_ratios(self, fractions: Sequence[Floats]) -> list[Block]:
        """A block per score, from each score's approved fraction of each level."""
        rankings = self._ranked.rankings
        blocks = [
            self._estimate_block(self._build_approval_samples(ranking, approved))
            for ranking, approved in zip(rankings, fractions, strict=True)
        ]

        def compute_changes(index: int, batch: Batch) -> Floats:
            challenger, champion = (fractions[i].take(rankings[i].get_levels(batch)) for i in (index, 0))
            return challenger - champion

        differences, z_scores = [], []
        for index in range(1, len(blocks)):
            samples = self._build_samples(
                self._ranked.batches, partial(compute_changes, index), is_binary=False
            )
            difference = self._compute_ratio_difference(
                blocks[0].figures, blocks[index].figures, self._estimate_block(samples).figures
            )
            differences.append(difference)
            z_scores.append(compute_z_score(*difference))
        names = [*list_interval_names("approval_ratio_difference"), "difference_q_value"]
        q_values = compute_q_values(compute_p_value(np.array(z_scores)))
        return [blocks[0]] + [
            replace(block, figures={**block.figures, **dict(zip(names, [*difference, q_value], strict=True))})
            for block, difference, q_value in zip(blocks[1:], differences, q_values, strict=True)
        ]

    def _compute_ratio_difference(
        self, champion: Mapping[str, Floats], challenger: Mapping[str, Floats], change: Mapping[str, Floats]
    ) -> Floats:
        """The challenger's ratios minus the champion's, and their limits, as (3, groups, 1).

        `change` is the estimate for the difference between an application's two decisions. Its gap's margins are
        paired, so they omit the error that the two scores share.
        """
        gaps = challenger["gap"] + np.array(
            [change[name] - change["gap"] for name in list_interval_names("gap")]
        )
        figures = convert_range_to_figures(
            challenger["applications"],
            np.array([challenger["rate"]] * 3),
            gaps,
            self._config.reference,
            is_binary=True,
        )
        ratios = np.array([figures[name] for name in list_interval_names("approval_ratio")])
        with np.errstate(invalid="ignore"):
            difference = challenger["approval_ratio"] - champion["approval_ratio"] + (ratios - ratios[0])
        difference[:, self._config.reference] = np.nan
        return np.where(np.isfinite(difference).all(axis=0), difference, np.nan)

    def _estimate_block(self, samples: OutcomeSamples) -> Block:
        builder = BlockBuilder("", EstimatorInputs(samples=samples, config=self._config))
        index = [estimate.estimator for estimate in builder.estimates].index(self._name)
        rates, gaps = builder.build_rates()[index], builder.build_gaps()[index]
        return replace(gaps, figures={**gaps.figures, "rate": rates.figures["rate"]})

    def _build_approval_samples(self, ranking: Ranking, fractions: Floats) -> OutcomeSamples:
        batches = self._ranked.batches.map(partial(_split_tied_rows, ranking, fractions))
        return self._build_samples(batches, lambda batch: batch.analysis_columns[APPROVED], is_binary=True)

    def _build_samples(
        self, batches: Chunks[Batch], compute_values: ValueFunction, *, is_binary: bool
    ) -> OutcomeSamples:
        outcome = Outcome(name=APPROVED, kind="audit", meaning="", compute_values=compute_values)
        description = OutcomeDescription(
            outcome=outcome.name,
            kind=outcome.kind,
            meaning=outcome.meaning,
            population=outcome.population,
            unit=None,
            higher_is_better=True,
            applications=self._ranked.rankings[0].counts.sum(),
            is_binary=is_binary,
        )
        prepared = PreparedOutcome(description=description, outcome=outcome)
        return prepared.build_samples(batches, self._config, is_overall=True)


def _split_tied_rows(ranking: Ranking, fractions: Floats, batch: Batch) -> Batch:
    """`batch` with a binary column `APPROVED`. A partly approved row becomes an approval and a denial."""
    approved = fractions.take(ranking.get_levels(batch))
    is_split = (approved > 0) & (approved < 1)
    if not is_split.any():
        return replace(batch, analysis_columns={APPROVED: approved})
    rows = np.repeat(np.arange(batch.row_count), 1 + is_split)
    approved, is_copy = approved.take(rows), np.diff(rows, prepend=-1) == 0
    is_approved = (approved > 0) & ~is_copy
    split = replace(batch, analysis_columns={}).take_rows(rows)
    return replace(
        split,
        weight=split.weight * np.where(is_approved, approved, 1 - approved),
        analysis_columns={APPROVED: is_approved.astype(float)},
    )
