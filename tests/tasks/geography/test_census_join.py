import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import (
    PROBABILITY_COLUMNS,
    assert_same_tables,
    compute_shares,
    get_estimate_row,
    get_status_counts,
    load_census,
    make_loans,
)

import proxygap
from proxygap import data
from proxygap.tasks.formats.area_codes import parse_geography


def compute_area_probabilities(name, geoid):
    return compute_shares(load_census(name).loc[[geoid]]).to_numpy()[0]


def score_row(year=2019, **columns):
    return proxygap.score(pd.DataFrame([columns]), year=year).iloc[0]


@pytest.mark.parametrize(
    ("columns", "year", "table", "geoid"),
    [
        ({"state": 41, "county": 71, "tract": 301.01}, 2019, "tract_2010", "41071030101"),
        (
            {"state": "41 - Oregon", "county": "071 (Yamhill)", "tract": "CT 301.01"},
            2019,
            "tract_2010",
            "41071030101",
        ),
        (
            {"state": "WA", "property_state": "OR", "county": 71, "tract": 301.01},
            2019,
            "tract_2010",
            "41071030101",
        ),
        (
            {"county": 41071, "tract": "Census Tract 301.01; Yamhill County; Oregon"},
            2019,
            "tract_2010",
            "41071030101",
        ),
        ({"tract": "38900-41-071-0301.01"}, 2019, "tract_2010", "41071030101"),
        ({"tract": 1001020100}, 2019, "tract_2010", "01001020100"),
        ({"tract": "09110400101"}, 2024, "tract_2020", "09003400101"),
        ({"tract": "46102940500"}, 2017, "tract_2010", "46113940500"),
        ({"tract": "06037137000"}, 2014, "tract_2010", "06037930401"),
        ({"block_group": 10010201001}, 2024, "block_group_2020", "010010201001"),
        ({"tract": "01001020100", "block_group": 2}, 2015, "block_group_2010", "010010201002"),
        ({"zip": "02124-1234"}, 2019, "zcta_2020", "02124"),
        ({"zip": 2124}, 2024, "zcta_2020", "02124"),
        ({"tract": "99999999999", "zip": "021241234"}, 2024, "zcta_2020", "02124"),
    ],
)
def test_geographic_code_gets_the_probabilities_of_its_area(columns, year, table, geoid):
    np.testing.assert_allclose(
        score_row(year, **columns)[PROBABILITY_COLUMNS].astype(float),
        compute_area_probabilities(table, geoid),
    )


@pytest.mark.parametrize(
    ("state", "name", "code"),
    [
        ("IL", "COOK", "17031"),
        ("Illinois", "Du Page Co.", "17043"),
        ("", "Cook County, Minnesota", "27031"),
        ("MD", "Prince Georges", "24033"),
        ("MD", "City of Baltimore", "24510"),
        ("MD", "Baltimore County", "24005"),
        ("MO", "Saint Louis City", "29510"),
        ("MO", "Sainte Genevieve", "29186"),
        ("VA", "James City", "51095"),
        ("VA", "Alexandria", "51510"),
        ("LA", "Orleans County", "22071"),
        ("NM", "Doña Ana", "35013"),
        ("MT", "Lewis & Clark", "30049"),
        ("CT", "Capitol", "09110"),
        ("MD", "Baltimore", "00000"),  # the city or the county
        ("TX", "Cook", "00000"),
    ],
)
def test_a_county_may_be_named(state, name, code):
    geography = parse_geography({"state_code": pa.array([state]), "county_code": pa.array([name])}, 1)
    assert geography["county"].tolist() == [int(code)]


def test_every_county_of_either_census_has_a_name_that_finds_it():
    counties = pd.read_csv(data.FOLDER / "counties.csv")
    columns = {"state_code": pa.array(counties["fips"] // 1000), "county_code": pa.array(counties["name"])}
    assert parse_geography(columns, len(counties))["county"].tolist() == counties["fips"].tolist()
    for table in ("tract_2010", "tract_2020"):
        assert set(load_census(table).index.str[:5].astype(int)) <= set(counties["fips"])


def test_a_named_county_is_one_segment_and_is_kept_by_its_name_or_its_code():
    loans = pd.concat([make_loans(county="17031").assign(county="Cook"), make_loans(county="17097")])
    loans = loans.fillna({"county": "Lake"}).assign(state="IL").reset_index(drop=True)
    loans.loc[::10, "census_tract"] = ""
    segments = proxygap.run(loans, by="county").disparities["segment"]
    assert set(segments) == {"all", "county=17031", "county=17097"}
    expected = proxygap.run(loans.query("county == 'Cook'")).disparities
    for value in ("cook", "17031"):
        pd.testing.assert_frame_equal(proxygap.run(loans, where={"county": value}).disparities, expected)


def test_every_tract_matches_an_independent_computation():
    counts = load_census("tract_2020").query("population > 0")
    scores = proxygap.score(pd.DataFrame({"tract": counts.index}), year=2023)
    np.testing.assert_allclose(scores[PROBABILITY_COLUMNS], compute_shares(counts), atol=1e-12)


@pytest.mark.parametrize(
    ("columns", "reason"),
    [
        ({"tract": "04013980100"}, "tract unpopulated"),
        ({"tract": "04013999999"}, "tract unknown"),
        ({"tract": "NA", "county_code": "04013"}, "tract missing"),
        ({"state": "Arizona", "county": 13}, "tract missing"),
    ],
)
def test_the_county_is_the_fallback(columns, reason):
    row, counts = score_row(**columns), load_census()
    county = counts[counts.index.str.startswith("04013")].sum().to_frame().T
    assert (row["place_level"], row["place_fallback"]) == ("county", reason)
    np.testing.assert_allclose(row[PROBABILITY_COLUMNS].astype(float), compute_shares(county).to_numpy()[0])


def test_unmatched_row_has_no_proxy_but_keeps_its_reported_race(loans):
    unmatched = loans.head(3).assign(census_tract="99999999999", action_taken=1, race="black")
    report, baseline = proxygap.run(pd.concat([loans, unmatched])), proxygap.run(loans)
    assert get_status_counts(report)["decided_no_place"] == 3
    assert (
        get_estimate_row(report.rates, "reported")["applications"]
        == get_estimate_row(baseline.rates, "reported")["applications"] + 3
    )
    assert report.backtest.equals(baseline.backtest)


def test_each_row_is_matched_in_the_vintage_of_its_year():
    scores = proxygap.score(pd.DataFrame({"tract": ["01001020501", "01001020500"], "year": [2023, 2019]}))
    assert list(scores["census_vintage"]) == [2020, 2010]
    np.testing.assert_allclose(
        scores[PROBABILITY_COLUMNS],
        [
            compute_area_probabilities("tract_2020", "01001020501"),
            compute_area_probabilities("tract_2010", "01001020500"),
        ],
    )


def test_a_wrong_vintage_stops_the_run_unless_it_is_chosen(loans):
    with pytest.raises(proxygap.InputError, match=r"fits the 2010 census better.*--vintage 2010"):
        proxygap.run(loans.assign(activity_year=2023))
    assert_same_tables(proxygap.run(loans.assign(activity_year=2023), vintage=2010), proxygap.run(loans))


@pytest.mark.parametrize("year", [2017, 2023])
def test_with_no_year_the_vintage_that_fits_is_used(year):
    loans = make_loans(year=year)
    assert_same_tables(proxygap.run(loans.drop(columns="activity_year")), proxygap.run(loans))


def test_ambiguous_vintage_requires_a_year(loans):
    loans = loans[loans["census_tract"].isin(load_census("tract_2020").index)]
    with pytest.raises(proxygap.InputError, match="--year"):
        proxygap.run(loans.drop(columns="activity_year"))
    assert_same_tables(proxygap.run(loans.drop(columns="activity_year"), year=2017), proxygap.run(loans))


def test_error_for_years_before_2012_gives_the_fetch_command(loans):
    with pytest.raises(proxygap.InputError, match="proxygap fetch census --vintage 2000 --state IL"):
        proxygap.run(loans.assign(activity_year=2009))


@pytest.mark.parametrize(
    ("canonical", "variants"),
    [
        (
            "60601",
            ["60,601", "60601.0", "606011234", "606011234.0", "60601 - 1234", "60601\u20131234", "60601-"],
        ),
        ("02134", ["2134", "2,134", "21341234", "2134-1234", "2134.00"]),
    ],
)
def test_zip_code_variants_are_parsed(canonical, variants):
    scores = proxygap.score(pd.DataFrame({"zip": [canonical, *variants]}), year=2024)
    assert set(scores["place_level"]) == {"zip"} and scores["p_black"].nunique() == 1


def test_three_digit_zip_codes_are_puerto_ricos_only_if_the_state_says_so():
    rows = pd.DataFrame({"zip": [601, 602, 603, 606, 610], "year": 2024})
    for state in ({}, {"state": "IL"}):
        with pytest.raises(proxygap.InputError, match="only three digits"):
            proxygap.score(rows.assign(**state))
    padded = proxygap.score(rows.assign(zip=[f"00{code}" for code in rows["zip"]]))
    assert proxygap.score(rows.assign(state="PR"))["p_hispanic"].equals(padded["p_hispanic"])
    assert padded["p_hispanic"].min() > 0.9


@pytest.mark.parametrize(
    ("cause", "make_invalid_columns"),
    [
        ("not tracts of any census", lambda ids: {"county": "Cook", "tract": ids.str[5:]}),
        ("not tracts of any census", lambda ids: {"county": "17031", "tract": ids.str[5:9]}),
        ("Which column holds the applicant's census_tract", lambda ids: {"Tract (2010)": ids}),
    ],
)
def test_invalid_tracts_are_not_treated_as_missing(cause, make_invalid_columns, loans):
    rows = loans.drop(columns="census_tract").assign(
        zip="60601", **make_invalid_columns(loans["census_tract"])
    )
    with pytest.raises(proxygap.InputError, match=cause):
        proxygap.run(rows)
    assert get_status_counts(proxygap.run(rows, columns={"census_tract": ""}))["decided_zip"] > 1000


def test_sentinel_tract_falls_back_to_the_county(loans):
    with_sentinel = loans.assign(county="17031", census_tract="9999.99", contract_id=0, tract_population=0)
    assert get_status_counts(proxygap.run(with_sentinel))["decided_county"] > 1000
    counties = np.resize([f"17{code:03}000000" for code in range(1, 100, 2)], len(loans))
    assert get_status_counts(proxygap.run(loans.assign(census_tract=counties)))["decided_county"] > 1000


def test_unmapped_geography_columns_and_coarse_areas_are_reported(loans):
    rows = loans.drop(columns="census_tract").assign(county="17031", officer_last_name="Smith")
    rows[["Borr Zip", "Borr Last Name"]] = "Chicago, IL 60601", "Smith"
    with pytest.raises(proxygap.InputError, match=r"(?s)'Borr Last Name', or none.*'Borr Zip', or none"):
        proxygap.run(rows)
    summary = " ".join(str(proxygap.run(rows, columns={"zip": "", "last_name": ""})).split())
    assert "100% of decided applications have no place finer" in summary
    report = proxygap.run(rows, columns={"zip": "Borr Zip", "last_name": ""})
    assert "decided_zip" in get_status_counts(report) and not re.search(
        "not read|no place finer", str(report)
    )
