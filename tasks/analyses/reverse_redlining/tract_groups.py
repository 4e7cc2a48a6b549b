"""Recast a study so that its groups are a tract class and the other tracts, and read back its findings."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from proxygap.tasks.common.arrays import Integers
from proxygap.tasks.domain.counties import GEOCODED_VINTAGE_BASE
from proxygap.tasks.domain.groups import UNREPORTED
from proxygap.tasks.domain.market import TRACT_CLASSES
from proxygap.tasks.domain.options import Attribute, StudyOptions
from proxygap.tasks.domain.source_profile import SourceProfile, merge_specs
from proxygap.tasks.geography.tract_attributes import (
    classify_tracts,
    look_up_tract_attributes,
    resolve_tract_ids,
)
from proxygap.tasks.geography.vintages import get_vintage
from proxygap.tasks.report.findings_table import build_findings
from proxygap.tasks.report.manifest import RecordedSettings
from proxygap.tasks.report.selection import select_overall_rows

# Like a tract class, it has two groups and no proxy. Group 0 is the other tracts, and group 1 the class.
TWO_GROUP_ATTRIBUTE: Attribute = "age"


def assign_tract_groups(
    tract_keys: Integers, years: Integers, options: StudyOptions
) -> Mapping[str, Integers]:
    """By tract class, each row's group: 1 inside the class, 0 outside it, and UNREPORTED in an unknown tract."""
    tracts, is_bare = (
        tract_keys // 1000,
        tract_keys // 100 % 10 == 1,
    )  # as create_applications.sql defines them
    origins = tract_keys // 100 % 10
    groups = {name: np.full(len(tracts), UNREPORTED, np.int8) for name in TRACT_CLASSES}
    for year in np.unique(years).tolist():
        is_in_year = years == year
        tract_ids = resolve_tract_ids(tracts[is_in_year], is_bare[is_in_year], year, options)
        attributes = look_up_tract_attributes(tract_ids, year)
        is_unknown = np.isnan(attributes["minority_share"])
        if (
            is_geocoded := origins[is_in_year] > 1
        ).any():  # the id may be another area's in the year's census
            is_unknown |= is_geocoded & (
                GEOCODED_VINTAGE_BASE + 10 * origins[is_in_year] != get_vintage(year)
            )
        for name, is_in_class in classify_tracts(attributes, year, options).items():
            groups[name][is_in_year] = np.where(is_unknown, UNREPORTED, is_in_class)
    return groups


def select_class_sources(sources: Sequence[SourceProfile], *, has_price: bool) -> list[SourceProfile]:
    """Copies that keep only the controls and outcomes. With `has_price`, the price column becomes an outcome."""
    class_sources = []
    for source in sources:
        specs = [
            replace(spec, purpose="outcome") if has_price and spec.purpose == "price" else spec
            for spec in source.column_specs
        ]
        specs = [spec for spec in specs if spec.purpose in ("control", "outcome", "category")]
        class_sources.append(replace(source, column_specs=specs))
    return class_sources


def make_class_options(options: StudyOptions, class_sources: Sequence[SourceProfile]) -> StudyOptions:
    """`options` with two groups, the outcomes of `class_sources`, and no segments, model audit or market."""
    column_outcomes = [spec.name for spec in merge_specs(class_sources) if spec.purpose == "outcome"]
    kept_settings = ("controls", "bands", "fields", "higher_is_better", "tolerance", "outcome_tolerances")
    return StudyOptions(
        attribute=TWO_GROUP_ATTRIBUTE,
        outcomes=list(dict.fromkeys([*options.outcomes, *column_outcomes])),
        **{name: getattr(options, name) for name in kept_settings},
    )


def list_class_findings(tables: Mapping[str, pa.Table], class_options: StudyOptions) -> list[dict[str, Any]]:
    """A row of the table `reverse_redlining`, less its `tract_class`, for each compared outcome in `tables`."""
    outcomes = {row["outcome"]: row for row in tables["outcomes"].to_pylist()}
    rates = {
        (row["outcome"], row["applicant_group"]): row["rate"]
        for row in select_overall_rows(tables["rates"], estimator="reported")
        if not outcomes[row["outcome"]]["adjusts"]
    }
    return [
        outcomes[row["outcome"]]
        | row
        | {
            "rate": rates.get((row["outcome"], row["applicant_group"])),
            "reference_rate": rates.get((row["outcome"], row["reference_group"])),
        }
        for row in build_findings(tables, RecordedSettings.from_options(class_options)).to_pylist()
    ]
