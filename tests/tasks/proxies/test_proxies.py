"""Names, CFPB's strict method, supplied probabilities, sex and age."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    PROBABILITY_COLUMNS,
    RACES,
    compute_shares,
    get_estimate_row,
    get_status_counts,
    load_census,
    simulate_export,
)

import proxygap
from proxygap import InputError, data

TRACT = "36061020300"


def score_rows(study=None, **columns):
    rows = pd.DataFrame({"activity_year": 2017, "census_tract": TRACT} | columns)
    return proxygap.score(rows, **(study or {}))


def score_surnames(*surnames, **study):
    return score_rows(study, last_name=surnames)[PROBABILITY_COLUMNS].to_numpy()


def load_name_list(name):
    return pd.read_parquet(data.FOLDER / f"{name}.parquet").set_index("name")


@pytest.fixture(scope="module")
def export(tmp_path_factory):
    return simulate_export(tmp_path_factory.mktemp("export"), rows=40_000, source="person", gap=0.12)


@pytest.fixture(scope="module")
def export_report(export):
    return proxygap.run(export)


@pytest.fixture(scope="module")
def export_scores(export):
    return proxygap.score(export)


def test_bisg_and_bifsg_are_bayes_rule():
    percent_columns = [f"pct_{race}" for race in RACES]
    counts = load_census().query("population > 0")
    adults = compute_shares(counts).mul(counts["population"], axis=0)
    bisg = (
        load_name_list("surnames_2010").loc["SMITH", percent_columns].to_numpy(float)
        * adults.loc[TRACT]
        / adults.sum()
    )
    first_names = load_name_list("first_names_mortgage")
    name_counts = first_names[percent_columns].mul(first_names["count"], axis=0)
    bifsg = bisg * (name_counts.loc["JAMES"] / name_counts.sum()).to_numpy()
    scores = score_rows(last_name="Smith", first_name=["", "James"])
    assert scores[PROBABILITY_COLUMNS].to_numpy() == pytest.approx(
        np.array([bisg / bisg.sum(), bifsg / bifsg.sum()]), abs=3e-3
    )
    assert scores.loc[0, ["p_white", "p_black"]].tolist() == pytest.approx([0.62, 0.23], abs=0.01)
    assert scores["names_used"].tolist() == ["surname", "both"]


@pytest.mark.parametrize(
    ("spelling", "listed"),
    [
        ("Muñoz", "MUNOZ"),
        ("Washington II", "WASHINGTON"),
        ("Smith, Jr.", "SMITH"),
        ("Smith **VIP**", "SMITH"),
        ("O\u2019Brien", "OBRIEN"),
        ("o brien", "OBRIEN"),
        ("De La Cruz", "DELACRUZ"),
        ("Garcia Lopez", "GARCIALOPEZ"),
        ("Nguyen-Kowalczyk", "NGUYEN"),
        ("Zzyxq Okafor", "OKAFOR"),
        ("Nguyễn", "NGUYEN"),
        ("Weiß", "WEISS"),
        ("  NASR ", "NASR"),
        ("Null", "NULL"),
    ],
)
def test_spelling_variant_matches_its_listed_name(spelling, listed):
    scores = score_rows(last_name=[spelling, listed])
    assert scores["names_used"].tolist() == ["surname", "surname"]
    assert scores.loc[0, PROBABILITY_COLUMNS].tolist() == scores.loc[1, PROBABILITY_COLUMNS].tolist()


def test_null_is_a_surname_in_a_file_too(tmp_path):
    (tmp_path / "rows.csv").write_text(f"year,tract,last_name\n2017,{TRACT},NULL\n2017,{TRACT},\n")
    assert proxygap.score(tmp_path / "rows.csv")["names_used"].tolist() == ["surname", "none"]


FULL_NAMES = {
    "full_name": [
        "Maria de la Cruz",
        "De La Cruz, Maria",
        "Dr. Maria J. De la Cruz III",
        "Maria de la Cruz, Trustee",
        "Maria de la Cruz et al.",
        "Maria de la Cruz (primary)",
        "Maria de la Cruz - 10234",
        "Maria Delacruz V",
        "Maria de la Cruz & Li Chen",
        "Maria Delacruz Jr. and Li Chen",
        "Maria Delacruz/Li Chen",
        "Maria & John Delacruz",
        "Maria Elena and John Delacruz",
        "Maria J. & John Delacruz",
        "Delacruz, Maria & Chen, Li",
        "Dr. and Mrs. Maria Delacruz",
    ],
    "last_first": ["DELACRUZ MARIA", "DE LA CRUZ MARIA J", "De La Cruz, Maria", "Delacruz Maria & John"],
}


@pytest.mark.parametrize("role", FULL_NAMES)
def test_full_name_is_split(role):
    expected = score_rows(last_name=["DELACRUZ"], first_name="MARIA").loc[0, PROBABILITY_COLUMNS].tolist()
    scores = score_rows(**{role: FULL_NAMES[role]}).set_index(role)[PROBABILITY_COLUMNS]
    assert [name for name, probabilities in scores.iterrows() if probabilities.tolist() != expected] == []


def test_swapped_names_are_rejected_until_their_columns_are_mapped(export):
    first, last = export["first_name"][:300], export["last_name"][:300]
    expected = score_rows(first_name=first, last_name=last)[PROBABILITY_COLUMNS]
    for columns, named in [
        ({"name": last + " " + first + " A"}, {"last_first": "name"}),
        ({"last_name": first + " " + last}, {"full_name": "last_name"}),
        ({"last_name": first, "first_name": last}, {"first_name": "last_name", "last_name": "first_name"}),
    ]:
        with pytest.raises(InputError, match="first names where surnames"):
            score_rows(**columns)
        assert score_rows({"columns": named}, **columns)[PROBABILITY_COLUMNS].equals(expected)


def test_surnames_that_are_also_first_names_pass():
    both = ["James", "Thomas", "Jordan", "Scott", "Ali", "Mohamed", "George", "Joseph", "Paul", "Henry"]
    names = [*both * 50, *load_name_list("surnames_2010").index[:20]]
    assert set(score_rows(last_name=names)["names_used"]) == {"surname"}


def test_hashed_or_masked_names_are_unlisted_and_reported(export):
    loans = export[:2000].drop(columns=["first_name", "last_name"])
    hashed = [hashlib.sha256(name.encode()).hexdigest() for name in export["last_name"][:2000]]
    for names in (hashed, export["last_name"].str[:2] + "****"):
        report = proxygap.run(loans.assign(last_name=names))
        assert set(report.proxy_basis["names_used"]) == {"none"}
        assert "100% of decided applications have no listed name" in str(report)


def test_an_unlisted_name_is_left_out_and_flagged():
    scores = score_rows(last_name=["Zzyxq", "Smith"], first_name=["", "Zzyxq"])
    assert scores["name_fallback"].tolist() == ["surname unlisted", "first name unlisted"]
    assert scores.loc[0, PROBABILITY_COLUMNS].tolist() == pytest.approx(
        compute_shares(load_census().loc[[TRACT]]).iloc[0].tolist()
    )
    assert scores.loc[1, PROBABILITY_COLUMNS].tolist() == score_surnames("Smith")[0].tolist()


@given(st.lists(st.text(max_size=30), min_size=1, max_size=25), st.sampled_from(["last_name", *FULL_NAMES]))
@settings(max_examples=12)
def test_any_text_as_a_name_gives_valid_probabilities(names, role):
    probabilities = score_rows(**{role: names})[PROBABILITY_COLUMNS]
    assert len(probabilities) == len(names) and (probabilities >= 0).all(axis=None)
    assert probabilities.sum(axis=1).to_numpy() == pytest.approx(1)


def test_a_person_scores_the_same_alone_and_among_others(export):
    together = proxygap.score(export[:1000])
    pd.testing.assert_frame_equal(proxygap.score(export[500:501]), together[500:501], check_exact=True)


def test_scores_are_the_same_when_sorted_in_several_queries(export, export_scores, monkeypatch):
    monkeypatch.setattr("proxygap.tasks.proxies.scoring.MAX_SORTED_ROWS", 15_000)
    pd.testing.assert_frame_equal(proxygap.score(export), export_scores, check_exact=True)


def test_geography_falls_back_by_level_to_the_name_alone():
    scores = score_rows(
        last_name="Smith",
        block_group=[f"{TRACT}1", "", "", "", ""],
        census_tract=[TRACT, TRACT, "", "", ""],
        zip=["10027", "10027", "10027", "", ""],
        county_code=["36061"] * 4 + [""],
    )
    assert scores["place_level"].tolist() == ["block_group", "tract", "zip", "county", "none"]
    assert scores.loc[4, "p_black"] == pytest.approx(0.2311, abs=1e-3)


def test_a_zero_count_rules_a_group_out_only_under_cfpbs_method():
    tract = load_census().query("api == 0 and population > 2000").index[0]
    smoothed, cfpb_scores = (
        score_rows({"cfpb": cfpb}, last_name=["Nguyen"], census_tract=tract) for cfpb in (False, True)
    )
    assert smoothed.loc[0, "p_api"] > 0.2
    assert cfpb_scores.loc[0, "p_api"] == 0


def test_the_2020_lists_are_a_choice():
    change = np.abs(score_surnames("Smith", name_list=2020) - score_surnames("Smith")).max()
    assert 0 < change < 0.1


def test_cfpbs_quirks_are_kept():
    scores = score_rows(
        {"cfpb": True},
        last_name=["Muñoz", "A B Smith", "Zzyxq", "Zzyxq"],
        co_applicant_last_name=["", "", "", "Smith"],
    )
    assert scores["p_white"].isna().tolist() == [True, True, True, False]
    assert scores.loc[3, "names_used"] == "co_applicant"
    same = score_surnames("Smith", "smith jr", "J Smith", "Smith-Garcia", "Zzyxq-Smith", cfpb=True)
    assert (same == scores.loc[3, PROBABILITY_COLUMNS].to_numpy(float)).all()
    precise = score_rows(
        {"cfpb": True},
        activity_year=2023,
        last_name="Smith",
        zip="10027",
        geocode_precision=["USAStreetAddr", "USAZIP4", "USACity"],
    )
    assert precise["place_level"].tolist() == ["tract", "zip", "none"]


def test_cfpbs_100_posteriors_are_reproduced(real, tmp_path, monkeypatch):
    """CFPB gives the names and areas only as probabilities, which become a name list and a census table."""
    published = pd.read_csv(real / "names" / "cfpb_test_proxied_final.csv")
    columns = [race.replace("multiracial", "mult_other") for race in RACES]
    name_probabilities, area_probabilities, posterior = (
        published[[f"{prefix}pr_{column}" for column in columns]].set_axis(RACES, axis=1)
        for prefix in ("name_", "tract18_geo_", "tract18_")
    )
    surnames = [f"Q{chr(65 + index // 26)}{chr(65 + index % 26)}" for index in range(len(published))]
    tracts = [f"01001{index + 1:04}00" for index in range(len(published))]
    (1000 * area_probabilities).assign(other=0, geoid=tracts).to_csv(tmp_path / "census.csv", index=False)
    (100 * name_probabilities).add_prefix("pct_").assign(name=surnames, count=100).to_parquet(
        tmp_path / "names.parquet"
    )
    monkeypatch.setattr("proxygap.tasks.proxies.scoring.SURNAME_LISTS", {2010: [str(tmp_path / "names")]})
    scores = score_rows(
        {"cfpb": True, "census": tmp_path / "census.csv", "vintage": 2010},
        last_name=surnames,
        census_tract=tracts,
    )
    assert len(scores) == 100
    assert scores[PROBABILITY_COLUMNS].to_numpy() == pytest.approx(posterior.to_numpy(), abs=1e-5)


def test_the_national_totals_are_cfpbs(real):
    counts = pd.read_parquet(real / "census" / "cfpb_tract_2010.parquet").query(
        "population > 0 and geoid < '72'"
    )
    bundled = pd.read_csv(data.FOLDER / "national_adults.csv").query("level == 'tract' and vintage == 2010")
    assert bundled[RACES].to_numpy()[0] == pytest.approx(
        compute_shares(counts).mul(counts["population"], axis=0).sum().to_numpy()
    )


def test_names_halve_the_interval_which_covers_the_reported_gap(export, export_report):
    named = get_estimate_row(export_report.backtest, "calibrated")
    unnamed = get_estimate_row(
        proxygap.run(export.drop(columns=["first_name", "last_name"])).backtest, "calibrated"
    )
    assert named["gap_low"] < named["reported_gap"] < named["gap_high"]
    assert named["gap_high"] - named["gap_low"] < (unnamed["gap_high"] - unnamed["gap_low"]) / 2
    assert abs(named["error"]) < 0.015


def test_the_report_counts_the_names_used(export_report, export_scores):
    decided = export_scores[export_scores["decision"].isin(["Approved", "Declined", "Approved not accepted"])]
    assert (
        export_report.proxy_basis.set_index("names_used")["rows"].to_dict()
        == decided["names_used"].value_counts().to_dict()
    )
    assert export_report.manifest["proxy"] == "BIFSG"


@pytest.mark.parametrize("scale", [1, 100])
def test_supplied_probabilities_serve_every_estimator(export, export_report, export_scores, scale):
    rows = export[["decision", "race"]].join(scale * export_scores[PROBABILITY_COLUMNS])
    supplied = proxygap.run(rows)
    assert supplied.manifest["proxy"] == "supplied probabilities"
    for estimator in ("map", "weighted", "linear"):
        assert get_estimate_row(supplied.disparities, estimator)["gap"] == pytest.approx(
            get_estimate_row(export_report.disparities, estimator)["gap"]
        )
    calibrated = get_estimate_row(supplied.backtest, "calibrated")
    assert calibrated["gap_low"] < calibrated["reported_gap"] < calibrated["gap_high"]


@pytest.mark.parametrize("invalid_value", [0.9, -0.1, "high"])
def test_invalid_probabilities_are_rejected(loans, invalid_value):
    rows = proxygap.score(loans).astype({"p_aian": object})
    rows.loc[7, "p_aian"] = invalid_value
    with pytest.raises(InputError, match="sum to 1"):
        proxygap.run(rows)


def test_sex_goes_through_the_same_estimators(export):
    is_female = export["sex"].str.upper().str.startswith("F")
    approved = np.random.default_rng(0).random(len(export)) < 0.8 - 0.1 * is_female
    report = proxygap.run(export.drop(columns="decision").assign(approved=approved), attribute="sex")
    truth = approved[~is_female].mean() - approved[is_female].mean()
    assert get_estimate_row(report.disparities, "reported", "female")["gap"] == pytest.approx(
        truth, abs=0.005
    )
    assert abs(get_estimate_row(report.backtest, "calibrated", "female")["error"]) < 0.01
    quality = report.proxy_quality.dropna(subset="recall")
    assert {"all", "white", "black", "api"} <= set(quality["within"])
    assert quality.query("within == 'all'")["recall"].min() > 0.9


def test_age_compares_62_and_over_with_the_rest(loans):
    loans["age"] = np.random.default_rng(0).integers(55, 70, len(loans))
    report = proxygap.run(loans, attribute="age")
    decided = loans[loans["action_taken"] != 4]
    rates = (decided["action_taken"] == 1).groupby(decided["age"] >= 62).mean()
    assert get_estimate_row(report.disparities, "reported", "62_and_over")["gap"] == pytest.approx(
        rates[False] - rates[True]
    )
    assert sum(get_status_counts(report).values()) == len(loans)
    with pytest.raises(InputError, match="62 or over"):
        proxygap.run(loans.assign(age="55-64"), attribute="age")


def test_column_of_lender_names_is_rejected_as_applicant_names(loans):
    lenders = loans.assign(Name="First National Bank")
    with pytest.raises(InputError, match="names of firms"):
        proxygap.run(lenders)
    assert proxygap.run(lenders, columns={"full_name": ""}).manifest["proxy"] == "geography"
    assert proxygap.run(loans.assign(Name="Maria Garcia")).manifest["proxy"] == "BIFSG"


def test_other_probability_is_added_to_multiracial(loans):
    scores = proxygap.score(loans)[["action_taken", *PROBABILITY_COLUMNS]]
    halves = scores["p_multiracial"] / 2
    expected = proxygap.run(scores).disparities
    with_other = scores.assign(p_multiracial=halves, p_other=halves)
    for frame in (with_other, scores.rename(columns={"p_multiracial": "pred.oth"})):
        pd.testing.assert_frame_equal(proxygap.run(frame).disparities, expected)
