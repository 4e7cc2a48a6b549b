"""The handles that pass from one stage of the pipeline to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from proxygap.tasks.common.database import Database
from proxygap.tasks.domain.column_spec import ColumnSpec
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.market import Market
from proxygap.tasks.domain.proxy_method import ProxyBases, ProxyMethod
from proxygap.tasks.domain.source_profile import SourceProfile, merge_specs


@dataclass(frozen=True, kw_only=True)
class CensusProvenance:
    """The manifest's records of the census vintages and tables used. Empty if the proxy uses no census."""

    vintages: list[dict[str, Any]] = field(default_factory=list)
    tables: list[dict[str, Any]] = field(default_factory=list)
    issues: Sequence[Issue] = ()


@dataclass(frozen=True, kw_only=True)
class ProxyProvenance:
    """The reference data from which the group probabilities were computed."""

    census: CensusProvenance = field(default_factory=CensusProvenance)
    name_tables: list[Path] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Applications:
    """The table `applications` in `database`: a few small numbers for each row of the `sources`."""

    database: Database
    sources: Sequence[SourceProfile]
    market_counts: Sequence[pa.Table] = ()  # the batches of `MarketCounts` from the scan of `sources`
    market: Market | None = None  # None without --lender and --market

    @property
    def column_specs(self) -> list[ColumnSpec]:
        """The controls, outcomes and model columns, by which later stages find them in the table."""
        return merge_specs(self.sources)


@dataclass(frozen=True, kw_only=True)
class ScoredApplications:
    """The view `scored`, in the same database: the applications with their group probabilities."""

    applications: Applications
    proxy: ProxyMethod
    provenance: ProxyProvenance
    decided_bases: ProxyBases  # of the approved and denied applications
