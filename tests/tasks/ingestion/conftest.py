from functools import cache

import pytest
from support import make_loans

import proxygap


@cache
def run_baseline_study():
    return proxygap.run(make_loans())


@pytest.fixture
def baseline_report(empty_cache):
    """The report of the unmodified `loans` fixture, computed once."""
    return run_baseline_study()
