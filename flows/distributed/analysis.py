"""The pipeline on a cluster. The driver's table `applications` holds counts, and workers run the `RowSteps`."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any, cast

import pyarrow as pa

from proxygap.flows.distributed.cluster import Cluster
from proxygap.flows.distributed.splits import Split, count_applications, make_splits
from proxygap.flows.pipeline import LOCAL_ROW_STEPS, RowSteps, analyze_applications
from proxygap.flows.steps import StepWrapper, wrap_with_logging
from proxygap.tasks.analyses.declaration import Tables
from proxygap.tasks.common.database import Database, open_database
from proxygap.tasks.domain.applications import Applications, CensusProvenance, ScoredApplications
from proxygap.tasks.domain.groups import NON_NATURAL_PERSON
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.proxy_method import ProxyBases, ProxyMethod
from proxygap.tasks.domain.source_profile import SourceProfile
from proxygap.tasks.ingestion.application_table import create_application_table, insert_applications
from proxygap.tasks.ingestion.attribute_projection import project_attribute
from proxygap.tasks.ingestion.loading import filter_year
from proxygap.tasks.ingestion.partitions import Partition, describe_partitions, list_row_groups, unify_schemas
from proxygap.tasks.proxies.scoring import score_applications
from proxygap.tasks.report.directory import Report
from proxygap.tasks.stats.chunks import use_executor
from proxygap.tasks.study import Study


def analyze_partitions(
    cluster: Cluster, partitions: Sequence[Partition], study: Study, step: StepWrapper = wrap_with_logging
) -> Report:
    """Build the report that `analyze_applications` would from the merged `partitions`."""
    schema = unify_schemas(partitions)
    row_groups = list(filter(None, list_row_groups(partitions)))
    with open_database() as database:
        applications = describe_partitions(database, partitions)
        create_application_table(database, schema)
        for counts in cluster.map_step(
            "count_applications", partial(count_applications, schema=schema), row_groups
        ):
            insert_applications(database, counts)
        steps = _ClusterSteps(
            cluster=cluster,
            splits=make_splits(cluster, list(chain.from_iterable(row_groups)), schema),
            reader=_SplitReader(
                schema=schema, sources=applications.sources, is_projected=len(study.attributes) > 1
            ),
        )
        row_steps = RowSteps(
            score_applications=steps.score_applications,
            run_analyses=steps.run_analyses,
            compare_tract_classes=steps.compare_tract_classes,
        )
        entries = [partition.manifest_entry for partition in partitions]
        return analyze_applications(applications, lambda: entries, study, step, row_steps)


@dataclass(frozen=True, kw_only=True)
class _SplitReader:
    """Recreates, for the rows of one split, the database that a single process has at the same step."""

    schema: pa.Schema
    sources: Sequence[SourceProfile]
    is_projected: bool  # whether the rows have columns for several attributes
    driver_tables: Mapping[str, pa.Table] = field(default_factory=dict)  # those that depend on all rows
    definitions: Sequence[str] = ()  # the queries that create views and macros on `scored`

    def add_driver_tables(self, database: Database, names: Sequence[str]) -> "_SplitReader":
        tables = {name: database.run_query("distributed/select_table", table_name=name) for name in names}
        return replace(self, driver_tables={**self.driver_tables, **tables})

    @contextmanager
    def open_applications(self, split: Split, study: Study) -> Iterator[Applications]:
        """The rows of `split` that `validate_applications` keeps."""
        with ExitStack() as stack:
            database = stack.enter_context(open_database())
            create_application_table(database, self.schema)
            for load in split:
                insert_applications(database, load())
            # Copies, since `filter_year` updates their counts.
            applications = Applications(database=database, sources=list(map(replace, self.sources)))
            if self.is_projected:
                applications = stack.enter_context(project_attribute(applications, study.attributes[0]))
            if study.only_year:
                filter_year(applications, study)
            applications.database.run_query(
                "ingestion/delete_non_natural_persons", non_natural_person=NON_NATURAL_PERSON
            )
            for name, table in self.driver_tables.items():
                applications.database.run_query(f"distributed/copy_{name}", driver_rows=table)
            yield applications

    def count_bases(self, proxy: ProxyMethod, study: Study, split: Split) -> ProxyBases:
        with self.open_applications(split, study) as applications:
            return score_applications(applications, proxy, CensusProvenance(), study).decided_bases

    def run_scored_query(
        self, proxy: ProxyMethod, study: Study, name: str, parameters: Mapping[str, Any], split: Split
    ) -> pa.Table:
        with self.open_applications(split, study) as applications:
            score_applications(applications, proxy, CensusProvenance(), study)
            for definition in self.definitions:
                applications.database.run_query(definition)
            return applications.database.run_query(name, **parameters)


@dataclass(frozen=True, kw_only=True)
class _ClusterSteps:
    """The functions of `RowSteps`. Their `applications` are the driver's counts."""

    cluster: Cluster
    splits: Sequence[Split]
    reader: _SplitReader

    def score_applications(
        self, applications: Applications, proxy: ProxyMethod, census: CensusProvenance, study: Study
    ) -> ScoredApplications:
        scored = score_applications(applications, proxy, census, study)
        if proxy in (ProxyMethod.geography, ProxyMethod.none):  # the counts determine their bases
            return scored
        count_bases = partial(self.make_reader(scored).count_bases, proxy, study)
        bases = self.cluster.map_step("count_proxy_bases", count_bases, self.splits)
        return replace(scored, decided_bases=sum(bases, Counter()))

    def run_analyses(self, scored: ScoredApplications, study: Study) -> tuple[Tables, list[Issue]]:
        database = cast(Database, _ClusterDatabase(self, scored, study))
        with use_executor(self.cluster):
            return LOCAL_ROW_STEPS.run_analyses(
                replace(scored, applications=replace(scored.applications, database=database)), study
            )

    def compare_tract_classes(self, applications: Applications, study: Study) -> tuple[Tables, list[Issue]]:
        """The driver classifies and sorts the rows, which are one lender's. The passes run on the workers."""
        all_rows = list(chain.from_iterable(self.splits))
        with self.reader.open_applications(all_rows, study) as loaded, use_executor(self.cluster):
            return LOCAL_ROW_STEPS.compare_tract_classes(
                replace(applications, database=loaded.database), study
            )

    def make_reader(self, scored: ScoredApplications) -> _SplitReader:
        """A reader with the tables that `score_applications` needs from `join_census`."""
        names = ["matched_areas"] if scored.proxy.uses_census else []
        if scored.proxy is ProxyMethod.cfpb:
            names.append("area_probabilities")
        return self.reader.add_driver_tables(scored.applications.database, names)


class _ClusterDatabase:
    """A `Database` for `run_analyses`. The scored rows come from the workers, and all else from the driver's."""

    def __init__(self, steps: _ClusterSteps, scored: ScoredApplications, study: Study) -> None:
        self._steps, self._scored, self._study = steps, scored, study
        self._database = scored.applications.database
        self._definitions: list[str] = []

    def run_query(self, name: str, **arguments: Any) -> pa.Table:
        result = self._database.run_query(name, **arguments)
        if not arguments and not result.num_columns:
            self._definitions.append(name)
        return result

    def spill_tables(self) -> None:
        self._database.spill_tables()

    def stream_query(self, name: str, batch_rows: int, **parameters: Any) -> pa.RecordBatchReader:
        reader = replace(self._steps.make_reader(self._scored), definitions=self._definitions)
        if parameters["view_name"] == "segmented":
            reader = reader.add_driver_tables(self._database, ["segments"])
        select_rows = partial(reader.run_scored_query, self._scored.proxy, self._study, name, parameters)
        tables = self._steps.cluster.map_step_to_files("score_rows", select_rows, self._steps.splits)
        first_table = next(tables)
        batches = (batch for table in chain([first_table], tables) for batch in table.to_batches(batch_rows))
        return pa.RecordBatchReader.from_batches(first_table.schema, batches)

    def __reduce__(self) -> tuple[Any, ...]:
        """The function of a pass may capture the database, but does not query it."""
        return object, ()
