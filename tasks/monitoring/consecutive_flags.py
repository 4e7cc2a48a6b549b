"""Count the consecutive periods in which each row of the watch list is flagged."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from proxygap.tasks.monitoring.comparability import list_changed_settings
from proxygap.tasks.monitoring.history import group_by_attribute
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.selection import filter_rows

PERIOD_COUNT_COLUMN = "consecutive_periods_flagged"
SUBJECT_COLUMNS = ("segment", "outcome", "applicant_group")

Subject = tuple[str, ...]  # the values of `SUBJECT_COLUMNS`


def add_consecutive_flags(current: Report, earlier_reports: Sequence[Report]) -> Report:
    """`current`, with `PERIOD_COUNT_COLUMN` filled in. `earlier_reports` are oldest first.

    A count ends at a report that lacks the flag or the segment, or whose settings are not comparable.
    """
    if "watch_list" not in current.tables:
        return current
    watch_list = current.tables["watch_list"]
    period_counts: dict[tuple[str, ...], int] = {}
    for attribute, series in group_by_attribute([*earlier_reports, current]).items():
        unbroken_subjects = list_flagged_subjects(series[-1])
        for period_count, report in enumerate(reversed(series), 1):
            if not unbroken_subjects or list_changed_settings(report, series[-1]):
                break
            unbroken_subjects &= list_flagged_subjects(report)
            period_counts |= {(attribute, *subject): period_count for subject in unbroken_subjects}
    is_flagged = watch_list["flagged"].to_numpy()
    flagged_keys = watch_list.filter(is_flagged).select(["attribute", *SUBJECT_COLUMNS]).to_pylist()
    counts = np.zeros(len(watch_list), np.int64)
    counts[is_flagged] = [period_counts[tuple(key.values())] for key in flagged_keys]
    index = watch_list.schema.get_field_index(PERIOD_COUNT_COLUMN)
    watch_list = watch_list.set_column(index, watch_list.field(index), pa.array(counts))
    return replace(current, tables={**current.tables, "watch_list": watch_list})


def list_flagged_subjects(report: Report) -> set[Subject]:
    """The flagged rows of one attribute's watch list, if it has one."""
    if "watch_list" not in report.tables:
        return set()
    rows = filter_rows(report.tables["watch_list"], flagged=True).select(SUBJECT_COLUMNS)
    return {tuple(row.values()) for row in rows.to_pylist()}
