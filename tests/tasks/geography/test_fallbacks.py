"""Ids with more than one interpretation, and the areas that a row falls back to."""

import pandas as pd
import pytest
from support import PROBABILITY_COLUMNS, compute_shares, get_status_counts, load_census, make_loans

import proxygap


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_block_group_id_keeps_its_leading_zero(suffix, tmp_path):
    # Without its zero, the second id would be a tract of Oklahoma.
    frame = pd.DataFrame({"GEOID": ["060371352041", "040131033021"], "year": 2023})
    getattr(frame, f"to_{suffix}")(tmp_path / "loans", index=False)
    expected = compute_shares(load_census("tract_2020").loc[frame["GEOID"].str[:11]])
    assert proxygap.score(tmp_path / "loans")[PROBABILITY_COLUMNS].to_numpy() == pytest.approx(
        expected.to_numpy()
    )


@pytest.mark.parametrize("role", ["census_tract", "block_group"])
def test_rounded_ids_are_excluded_until_they_are_common(role):
    loans = make_loans(rows=100).assign(action_taken=[1, 3] * 50).rename(columns={"census_tract": role})
    loans[role] += "1" if role == "block_group" else ""
    loans.loc[0, role] = "1.70318E+10"
    assert get_status_counts(proxygap.run(loans))["decided_no_place"] == 1
    loans.loc[:50, role] = "1.70318E+10"
    with pytest.raises(proxygap.InputError, match="lost digits"):
        proxygap.run(loans)


def test_three_digit_zip_is_not_in_puerto_rico_if_the_state_differs():
    rows = pd.DataFrame({"zip": ["606", "60601", "606"], "state": ["IL", "IL", "PR"], "year": 2024})
    assert proxygap.score(rows)["place_level"].tolist() == ["none", "zip", "zip"]
    with pytest.raises(proxygap.InputError, match="only three digits"):
        proxygap.score(rows[:1])


def test_planning_region_is_the_sum_of_its_tracts():
    tract_ids = pd.read_csv(proxygap.data.FOLDER / "connecticut_tracts.csv", dtype=str)["geoid"]
    counts = load_census("tract_2020").query("index.str.startswith('09')")
    counts = counts[counts.index.str[5:].isin(tract_ids[tract_ids.str[:5] == "09120"].str[5:])]
    scores = proxygap.score(pd.DataFrame({"county_code": ["09120"], "year": 2024}))
    assert scores[PROBABILITY_COLUMNS].to_numpy() == pytest.approx(
        compute_shares(counts.sum().to_frame().T).to_numpy()
    )


def test_state_is_the_last_fallback_for_a_surname():
    scores = proxygap.score(pd.DataFrame({"state": ["GA", "VT"], "last_name": "Williams", "year": 2023}))
    assert scores["p_black"].tolist() == pytest.approx([0.73, 0.06], abs=0.005)
    loans = make_loans(rows=200).assign(state="IL", last_name="Williams", action_taken=[1, 3] * 100)
    loans.loc[:9, "census_tract"] = ""
    assert get_status_counts(proxygap.run(loans))["decided_state"] == 10


def test_ambiguous_bare_tract_requires_a_format():
    rows = pd.DataFrame({"county_code": ["36047"], "tract": 200, "year": 2023})
    with pytest.raises(proxygap.InputError, match="--tract-format"):
        proxygap.score(rows)
    for tract_format, geoid in {"number": "36047020000", "code": "36047000200"}.items():
        expected = compute_shares(load_census("tract_2020").loc[[geoid]]).to_numpy()
        assert proxygap.score(rows, tract_format=tract_format)[
            PROBABILITY_COLUMNS
        ].to_numpy() == pytest.approx(expected)


def test_cfpb_rejects_zip_codes_of_another_census():
    rows = pd.DataFrame({"last_name": "Smith", "tract": ["36061020300", ""], "zip": "10027", "year": 2015})
    with pytest.raises(proxygap.InputError, match="one census throughout"):
        proxygap.score(rows, cfpb=True)
    assert proxygap.score(rows[:1], cfpb=True)["place_level"].tolist() == ["tract"]
    assert proxygap.score(rows.assign(year=2023), cfpb=True)["place_level"].tolist() == ["tract", "zip"]
