"""The name of a `--by` column in the report's tables."""

import pytest

import proxygap.tasks.analyses.registry  # noqa: F401 (declares every analysis's tables)
from proxygap.tasks.report.schema import get_segment_column_name


@pytest.mark.parametrize("name", ["lei", "activity_year", "name", "category", "branch"])
def test_a_column_of_an_unsegmented_table_does_not_rename_a_segment(name):
    assert get_segment_column_name(name) == name


@pytest.mark.parametrize("name", ["Outcome", "gap", "census_tract", "rank"])
def test_a_taken_or_reserved_name_has_a_prefix(name):
    assert get_segment_column_name(name) == f"by_{name}"
