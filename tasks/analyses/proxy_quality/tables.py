"""Build the tables `proxy_quality` and `calibration`."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from proxygap.tasks.analyses.declaration import AnalysisContext, OutcomeBatch, Tables
from proxygap.tasks.analyses.proxy_quality.metrics import measure_proxy_quality
from proxygap.tasks.common.arrays import Floats
from proxygap.tasks.domain.groups import RACES
from proxygap.tasks.domain.minimum_counts import MIN_PROXY_APPLICATIONS
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.estimators.sample import Sample
from proxygap.tasks.outcomes.batches import Batch, build_sample
from proxygap.tasks.report.schema import build_table


def build_quality_tables(context: AnalysisContext, outcome_batch: OutcomeBatch) -> Tables:
    """Both tables are measured once, on the main outcome's rows in the segment `all`."""
    if not outcome_batch.is_overall or outcome_batch.prepared is not context.outcomes[0]:
        return {}
    quality_rows, calibration_rows = [], []
    for subset_name, sample in _iterate_subsets(outcome_batch):
        if not sample.labeled_rows.totals.applications.any():
            continue
        group_results = measure_proxy_quality(sample.labeled_rows)
        for group, (metrics, bands) in zip(context.config.groups, group_results, strict=True):
            keys = {"segment": "all", "within": subset_name, "applicant_group": group}
            quality_rows.append(keys | _suppress_small_count(asdict(metrics), "support"))
            for band in bands:
                calibration_rows.append(
                    keys | _suppress_small_count(asdict(band), "applications", "band_low", "band_high")
                )
    return {
        "proxy_quality": build_table("proxy_quality", quality_rows),
        "calibration": build_table("calibration", calibration_rows),
    }


def _iterate_subsets(outcome_batch: OutcomeBatch) -> Iterator[tuple[str, Sample]]:
    """All applicants and, for the sex proxy, those of each reported race."""
    yield "all", outcome_batch.samples.unweighted
    batches, outcome = outcome_batch.batches, outcome_batch.prepared.outcome
    if not outcome or batches.load_first().reported_race is None:
        return

    def select_race(race_index: int, batch: Batch) -> Floats:
        return np.where(batch.reported_race == race_index, outcome.compute_values(batch), np.nan)

    for race_index, race in enumerate(RACES):
        yield race, build_sample(batches, partial(select_race, race_index), is_binary=False)


def _suppress_small_count(row: dict[str, Any], count_column: str, *key_columns: str) -> dict[str, Any]:
    """`row`, reduced to its count and keys if `count_column` is under `MIN_PROXY_APPLICATIONS`."""
    if row[count_column] >= MIN_PROXY_APPLICATIONS:
        return row
    return {name: row[name] for name in (count_column, *key_columns)} | {"note_code": Note.too_few}
