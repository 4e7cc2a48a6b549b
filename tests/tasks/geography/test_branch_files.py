"""Reading --branches."""

import pandas as pd
import pytest

from proxygap import InputError
from proxygap.tasks.geography.branch_files import read_branches

SUMMARY_OF_DEPOSITS = """YEAR,CERT,BRSERTYP,SIMS_LATITUDE,SIMS_LONGITUDE
2023,7,11,41.88,-87.63
2023,7,12,41.77,-87.60
2023,7,21,41.70,-87.70
2023,8,11,40.75,-73.98
"""


@pytest.fixture
def read_text(tmp_path):
    def read(text, certificate=None):
        (tmp_path / "branches.csv").write_text(text)
        return read_branches(tmp_path / "branches.csv", certificate)

    return read


def test_the_summary_of_deposits_gives_the_lenders_full_service_branches(read_text):
    assert read_text(SUMMARY_OF_DEPOSITS, 7).to_numpy().tolist() == [
        [2023, 0, -87.63, 41.88],
        [2023, 0, -87.6, 41.77],
    ]


def test_a_plain_table_gives_coordinates_or_tracts(read_text):
    branches = read_text("Branch;Lat;Longitude;Census Tract\nMain;41,88;87,63;\nSouth;;;1001020100\n")
    assert branches["tract"].tolist() == [0, 1001020100]
    assert branches.loc[0, ["longitude", "latitude"]].tolist() == [-87.63, 41.88]


@pytest.mark.parametrize(
    ("text", "certificate", "message"),
    [
        (SUMMARY_OF_DEPOSITS, None, "2 institutions, and the lender has no known FDIC certificate"),
        (SUMMARY_OF_DEPOSITS, 9, "none has the lender's FDIC certificate, 9"),
        ("name,address\nMain,1 State St\n", None, "has no branch locations"),
        ("latitude,longitude\n-87.63,41.88\n", None, "not swapped"),
        ("lat,latitude,longitude\n1,41.88,-87.63\n", None, "several columns"),
    ],
)
def test_an_unusable_file_names_the_fix(read_text, text, certificate, message):
    with pytest.raises(InputError, match=message):
        read_text(text, certificate)


def test_the_real_summary_of_deposits_agrees_with_pandas(real):
    path = real / "branches" / "fdic_sod_2023.csv.gz"
    expected = pd.read_csv(path, usecols=["CERT", "BRSERTYP", "SIMS_LATITUDE"]).query(
        "CERT == 588 and BRSERTYP <= 12"
    )
    assert read_branches(path, 588)["latitude"].tolist() == pytest.approx(expected["SIMS_LATITUDE"].tolist())
