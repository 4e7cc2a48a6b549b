"""What an analysis declares, and what the runner passes to its steps."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from proxygap.tasks.domain.applications import ScoredApplications
from proxygap.tasks.domain.column_spec import ColumnSpec, Purpose
from proxygap.tasks.domain.options import AnalysisOptions
from proxygap.tasks.domain.segments import Segments
from proxygap.tasks.estimators.inputs import EstimationConfig
from proxygap.tasks.estimators.outcome_samples import OutcomeSamples
from proxygap.tasks.outcomes.batches import Batch
from proxygap.tasks.outcomes.definitions import Outcome
from proxygap.tasks.outcomes.preparation import PreparedOutcome
from proxygap.tasks.report.columns import Column
from proxygap.tasks.report.sections import Presentation
from proxygap.tasks.report.table_specs import TableSpec
from proxygap.tasks.stats.chunks import Chunks

Tables = dict[str, pa.Table]


@dataclass(frozen=True, kw_only=True)
class AnalysisContext:
    """What is constant across the steps of one analysis."""

    scored: ScoredApplications
    options: AnalysisOptions
    config: EstimationConfig
    column_specs: Sequence[ColumnSpec]  # only those with one of the analysis's `purposes`
    all_rows: Chunks[Batch]  # the segment `all`; read it with `sum` or `sample_rows`
    outcomes: Sequence[PreparedOutcome]  # every analysis's compared outcomes; the first is the main one


@dataclass(frozen=True, kw_only=True)
class OutcomeBatch:
    """One outcome on the segment `all`, or on a range of the other segments."""

    prepared: PreparedOutcome
    segments: Segments
    batches: Chunks[Batch]
    samples: OutcomeSamples
    is_overall: bool  # whether `segments` is the segment `all`

    @property
    def outcome_name(self) -> str:
        return self.prepared.description.outcome


OutcomeDefiner = Callable[[AnalysisOptions, Sequence[ColumnSpec], Chunks[Batch]], Iterable[Outcome]]
OutcomeStep = Callable[[AnalysisContext, OutcomeBatch], Tables]
StudyStep = Callable[[AnalysisContext], Tables]
TableFinalizer = Callable[[AnalysisContext, Mapping[str, pa.Table]], Iterable[pa.Table]]


@dataclass(frozen=True, kw_only=True)
class Analysis:
    """An entry of the registry. A step returns rows by table name, or an empty dict if it does not apply."""

    purposes: Sequence[Purpose] = ()  # of the input columns that it reads
    # Receives the options, the specs of `purposes` and the segment `all`. Every estimator runs on each result.
    define_outcomes: OutcomeDefiner | None = None
    tables: Mapping[str, TableSpec] = field(default_factory=dict)
    columns: Mapping[str, Column] = field(default_factory=dict)  # those of `tables` not yet declared
    # Called for each outcome and range of segments, on worker threads. These must not query the database.
    outcome_steps: Sequence[OutcomeStep] = ()
    # Called once, in sequence, after the last batch is read. These may query the database.
    study_steps: Sequence[StudyStep] = ()
    # By table name. Each receives the table's rows by outcome name, and returns the rows to publish.
    finalizers: Mapping[str, TableFinalizer] = field(default_factory=dict)
    presentation: Presentation = field(default_factory=Presentation)
