import json

import numpy as np
import pandas as pd
import pytest
from support import PROBABILITY_COLUMNS, assert_same_tables, load_census, make_loans

import proxygap

COOK = load_census().query("index.str.startswith('17031')").reset_index()


def test_table_of_count_columns_matches_the_bundled_census(loans, tmp_path):
    COOK.to_csv(tmp_path / "counts.csv", index=False, sep=";")
    report = proxygap.run(loans, census=tmp_path / "counts.csv")
    assert_same_tables(report, proxygap.run(loans))
    assert [(table["name"], table["origin"]) for table in report.manifest["reference_tables"][:-1]] == [
        ("counts.csv", "supplied")
    ]


def test_spreadsheet_formatting_is_parsed(loans, tmp_path):
    formatted = COOK.astype(object).replace({"aian": {0: "-"}, "other": {0: ""}})
    formatted["geoid"] = COOK["geoid"].str.replace(r"(..)(...)(....)(..)", r"\1-\2-\3.\4", regex=True)
    formatted.rename(columns={"other": "Some other race"}).to_csv(tmp_path / "counts.csv", index=False)
    assert_same_tables(proxygap.run(loans, census=tmp_path / "counts.csv"), proxygap.run(loans))


def test_table_of_another_vintage_is_rejected(tmp_path):
    COOK.to_parquet(tmp_path / "counts.parquet")
    with pytest.raises(proxygap.InputError, match="fits the 2020 census better"):
        proxygap.run(make_loans(year=2023), census=tmp_path / "counts.parquet")


def test_api_response_with_a_missing_count_falls_back_to_the_county(tmp_path):
    header = [f"B03002_{line:03}E" for line in (1, 3, 4, 5, 6, 7, 8, 9, 12)] + ["state", "county", "tract"]
    complete = ["100", "40", "20", "0", "6", "4", "0", "5", "25", "01", "001", "020100"]
    missing = ["100", "-666666666", *complete[2:11], "020200"]
    (tmp_path / "reply.json").write_text(json.dumps([header, complete, missing]))
    scores = proxygap.score(
        pd.DataFrame({"tract": ["01001020100", "01001020200"]}), census=tmp_path / "reply.json"
    )
    np.testing.assert_allclose(scores[PROBABILITY_COLUMNS].iloc[0], [0.4, 0.2, 0.25, 0.1, 0, 0.05])
    assert list(scores["place_level"]) == ["tract", "county"]


def test_illinois_p4_export_reproduces_the_bundled_probabilities(real):
    tracts = pd.DataFrame(
        {"tract": load_census("tract_2020").query("index.str.startswith('17')").index, "year": 2023}
    )
    assert len(tracts) == 3265
    supplied = proxygap.score(tracts, census=real / "census/DECENNIALPL2020.P4-Data.csv")
    np.testing.assert_array_equal(supplied[PROBABILITY_COLUMNS], proxygap.score(tracts)[PROBABILITY_COLUMNS])


@pytest.mark.parametrize("name", ["DECENNIALPL2020.P2-Data.csv", "ACSDT5Y2020.B03002-Data.csv"])
def test_all_age_exports_give_similar_probabilities(name, real):
    loans = make_loans(year=2023)
    supplied = proxygap.score(loans, census=real / "census" / name)
    assert (supplied["place_level"] == "tract").mean() > 0.99
    assert (
        0
        < (supplied[PROBABILITY_COLUMNS] - proxygap.score(loans)[PROBABILITY_COLUMNS]).abs().mean().max()
        < 0.05
    )


def test_api_response_without_race_counts_is_rejected(loans, real):
    with pytest.raises(proxygap.InputError, match="no counts by race"):
        proxygap.run(loans, census=real / "census/api_reply_B01003.json")


@pytest.mark.parametrize("scale", [1, 100])
def test_shares_are_rejected(scale, loans, tmp_path):
    counts = COOK.set_index("geoid").drop(columns="population")
    (scale * counts.div(counts.sum(axis=1), axis=0)).round(3).to_csv(tmp_path / "shares.csv")
    with pytest.raises(proxygap.InputError, match="hold shares"):
        proxygap.score(loans, census=tmp_path / "shares.csv")


def test_tidycensus_long_form_is_pivoted(tmp_path):
    counts = {1: 100, 3: 40, 4: 20, 5: 0, 6: 6, 7: 4, 8: 0, 9: 5, 12: 25}
    rows = [f"01001020100,Tract 201,B03002_{line:03},{count},10" for line, count in counts.items()]
    (tmp_path / "long.csv").write_text("\n".join(["GEOID,NAME,variable,estimate,moe", *rows]))
    scores = proxygap.score(pd.DataFrame({"tract": ["01001020100"]}), census=tmp_path / "long.csv")
    np.testing.assert_allclose(scores[PROBABILITY_COLUMNS].iloc[0], [0.4, 0.2, 0.25, 0.1, 0, 0.05])
