"""Each application's predicted value, and each factor's trend, under the control model of an adjusted gap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np
from threadpoolctl import threadpool_limits

from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.domain.applications import ScoredApplications
from proxygap.tasks.domain.column_spec import ColumnSpec
from proxygap.tasks.domain.options import AnalysisOptions
from proxygap.tasks.domain.statuses import DECIDED
from proxygap.tasks.estimators.calibration.constants import Constants
from proxygap.tasks.estimators.inputs import EstimationConfig
from proxygap.tasks.outcomes.adjusted.control_fitting import FittedControls
from proxygap.tasks.outcomes.batch_reader import BatchReader
from proxygap.tasks.outcomes.definitions import list_outcomes
from proxygap.tasks.outcomes.external_sort import Columns
from proxygap.tasks.outcomes.preparation import PreparedOutcome, prepare_outcomes

MAX_TREND_ROWS = 20_000  # evenly spaced rows over which a factor's effect is averaged


def fit_control_models(
    scored: ScoredApplications, options: AnalysisOptions, specs: Sequence[ColumnSpec]
) -> list[PreparedOutcome]:
    """Prepare approval and each outcome as a run does, with the controls among `specs`."""
    sources = [replace(source, column_specs=list(specs)) for source in scored.applications.sources]
    config = EstimationConfig(
        groups=options.groups,
        reference=options.groups.index(options.reference_group),
        thresholds=(),
        constants=Constants.read_json(),
        has_proxy=False,  # the control model does not see the groups
    )
    all_rows = BatchReader(scored, options).read_all_rows()
    import_module("scipy.linalg")  # the thread limit applies only to BLAS libraries that are already loaded
    with threadpool_limits(1):
        return prepare_outcomes(list_outcomes(options, specs), all_rows, options, sources, config)


@dataclass(frozen=True, kw_only=True)
class RowModel:
    """A fitted control model, applied to columns that are keyed by `ColumnSpec.column`."""

    fit: FittedControls

    def _list_effects(self) -> list[Floats]:
        """The intercept, and then each control's effect by level."""
        regression = self.fit.model.null_fit
        return np.split(
            regression.coefficients + regression.offsets, np.cumsum([1, *self.fit.model.level_counts[:-1]])
        )

    def _assign_levels(self, columns: Columns) -> list[Integers]:
        return [levels.assign_levels(columns[levels.control.spec.column]) for levels in self.fit.levels]

    def predict_values(self, columns: Columns, rows: Integers) -> Floats:
        """The predicted mean of each of `rows` of `columns`."""
        intercept, *effects = self._list_effects()
        level_codes = self._assign_levels({name: values[rows] for name, values in columns.items()})
        terms = (effect[codes] for effect, codes in zip(effects, level_codes, strict=True))
        return self.fit.model.null_fit.apply_link(sum(terms, intercept))

    def compute_trend(
        self, spec: ColumnSpec, sample: Columns, amounts: Floats, *, rate: float, decision_count: int
    ) -> float:
        """The Cochran-Armitage z statistic of the trend in approval along `amounts`, the control's values in `sample`.

        Each level's rate is the mean prediction with every application set to that level, which is finite even for
        a separated level. `sample` is drawn from `decision_count` decisions, whose approval rate is `rate`.
        """
        has_amount = ~np.isnan(amounts)
        if not has_amount.any():
            return 0
        index = [levels.control.spec.column for levels in self.fit.levels].index(spec.column)
        intercept, *effects = self._list_effects()
        codes = self._assign_levels(sample)
        other_terms = np.full(len(amounts), intercept[0])
        for other in range(len(effects)):
            if other != index:
                other_terms += effects[other][codes[other]]
        used_levels, level_indices = np.unique(codes[index][has_amount], return_inverse=True)
        apply_link = self.fit.model.null_fit.apply_link
        level_rates = np.array(
            [apply_link(other_terms + effect).mean() for effect in effects[index][used_levels]]
        )
        scores = compute_percentiles(amounts[has_amount], amounts[has_amount]) - 0.5
        variance = rate * (1 - rate) * (scores @ scores) * len(amounts) / decision_count
        return float(scores @ level_rates[level_indices] / np.sqrt(variance)) if variance else 0


def predict_denials(model: RowModel | None, columns: Columns, status: Integers) -> Floats:
    """Each row's probability of denial under a `model` of approval. NaN without a model or a decision."""
    probabilities, rows = np.full(len(status), np.nan), np.flatnonzero(np.isin(status, DECIDED))
    if model:
        probabilities[rows] = 1 - model.predict_values(columns, rows)
    return probabilities


def compute_percentiles(values: Floats, population: Floats) -> Floats:
    """The midrank of each of `values` in `population`, from 0 to 1."""
    ordered = np.sort(population)
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / (2 * len(ordered))
