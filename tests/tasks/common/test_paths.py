from pathlib import Path

import pytest

from proxygap.tasks.common.paths import make_short_names


@pytest.mark.parametrize(
    "names",
    [
        {"in/loans.2024-01.csv": "loans.2024-01", "in/loans.2024-02.CSV.gz": "loans.2024-02"},
        {"in/2024/loans.csv": "2024-loans", "in/2025/loans.xlsx": "2025-loans"},
        {"in/2024/01/loans.csv": "2024-01-loans", "in/2025/01/loans.csv": "2025-01-loans"},
        {"in/.a.csv": "a"},
    ],
)
def test_files_of_different_periods_get_different_names(names):
    assert make_short_names(list(map(Path, names))) == list(names.values())
