"""Build the tables `backtest` and `bias`: each estimator against the reported gap, on the same rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from proxygap.tasks.analyses.declaration import AnalysisContext, OutcomeBatch, Tables
from proxygap.tasks.analyses.disparities.blocks import BlockBuilder
from proxygap.tasks.analyses.disparities.error_decomposition import (
    decompose_threshold_error,
    decompose_weighted_error,
)
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.estimators.estimate import ErrorDecomposition
from proxygap.tasks.estimators.inputs import EstimatorInputs
from proxygap.tasks.estimators.registry import ESTIMATORS
from proxygap.tasks.estimators.sample import Sample
from proxygap.tasks.report.long_form import Block, build_long_table


def build_backtest_tables(context: AnalysisContext, outcome_batch: OutcomeBatch) -> Tables:
    """Both tables are empty unless the study has reported groups and a proxy."""
    config, samples, segments = context.config, outcome_batch.samples, outcome_batch.segments
    backtest_blocks, bias_blocks = [], []
    if config.has_reported and config.has_proxy:
        labeled = replace(
            samples, unweighted=samples.unweighted.labeled_rows, reweighted=samples.for_backtest.labeled_rows
        )
        inputs = EstimatorInputs(samples=labeled, config=config)
        gap_blocks = BlockBuilder(outcome_batch.outcome_name, inputs, is_backtest=True).build_gaps()
        backtest_blocks = _add_errors(gap_blocks)
        bias_blocks = _build_bias_blocks(labeled.unweighted, backtest_blocks, config.reference)
    return {
        name: build_long_table(name, blocks, segments, config.groups, omitted_group_index=config.reference)
        for name, blocks in (("backtest", backtest_blocks), ("bias", bias_blocks))
    }


def _add_errors(gap_blocks: Sequence[Block]) -> list[Block]:
    """`gap_blocks`, of which the first is `reported`, with the figures `reported_gap` and `error`."""
    reported_gap = gap_blocks[0].figures["gap"]
    blocks = []
    for block in gap_blocks:
        error = block.figures.get("gap", np.nan) - reported_gap
        figures = {**block.figures, "reported_gap": reported_gap, "error": error}
        blocks.append(Block(keys=block.keys, figures=figures, notes=block.notes))
    return blocks


def _build_bias_blocks(labeled: Sample, backtest_blocks: Sequence[Block], reference: int) -> list[Block]:
    """The components of the error of each estimator that declares an `error_decomposition`."""

    def select_blocks(decomposition: ErrorDecomposition) -> list[Block]:
        return [
            block
            for block in backtest_blocks
            if ESTIMATORS[block.keys["estimator"]].error_decomposition is decomposition
        ]

    assignment_blocks = select_blocks(ErrorDecomposition.assignment)
    weighting_blocks = select_blocks(ErrorDecomposition.weighting)
    components = decompose_threshold_error(
        labeled,
        [block.keys["threshold"] or 0 for block in assignment_blocks],
        [block.figures["error"] for block in assignment_blocks],
        reference,
    )
    components += [
        decompose_weighted_error(labeled, block.figures["error"], reference) for block in weighting_blocks
    ]
    return [
        Block(
            keys=block.keys,
            figures={"error": block.figures["error"], **block_components},
            notes=[(np.isnan(block.figures["error"]), Note.too_few)],
        )
        for block, block_components in zip([*assignment_blocks, *weighting_blocks], components, strict=True)
    ]
