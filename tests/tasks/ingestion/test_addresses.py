"""Street addresses from the input file to the report, on simulated TIGER/Line files of Cook County."""

import io
import json
import logging
import tempfile
import zipfile
from pathlib import Path

import geopandas as gpd
import pandas as pd
import pytest
from loopback import make_reply
from support import find_files_containing, get_cli_error, invoke_cli, load_census

import proxygap
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.fetching.addresses import list_tiger_counties

STREET = "Quixotic"  # must appear in no output
# By vintage, the tracts of the odd and the even side. The even side's id is in that census only.
TRACTS = {}
for vintage, other_vintage in ((2010, 2020), (2020, 2010)):
    ids, other_ids = (set(load_census(f"tract_{year}").index) for year in (vintage, other_vintage))
    TRACTS[vintage] = ("17031010100", min(tract for tract in ids - other_ids if tract.startswith("17031")))


def make_archive(name, rows):
    with tempfile.TemporaryDirectory() as directory:
        points = gpd.points_from_xy([0] * len(rows), [0] * len(rows), crs="EPSG:4269")
        gpd.GeoDataFrame(rows, geometry=points).to_file(Path(directory, f"{name}.shp"))
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for path in Path(directory).iterdir():
                archive.write(path, path.name)
    return buffer.getvalue()


def make_archives(vintage):
    """The bytes of the two files of one street segment, by file name."""
    prefix, suffix = f"tl_{2019 if vintage == 2010 else 2025}_17031", str(vintage)[2:]
    segment = {"FULLNAME": f"N {STREET} Ave", "TFIDL": 1, "TFIDR": 2, "ZIPL": "60626", "ZIPR": "60626"}
    segment |= {
        "LFROMHN": "1",
        "LTOHN": "999",
        "PARITYL": "O",
        "RFROMHN": "2",
        "RTOHN": "998",
        "PARITYR": "E",
    }
    fields = [field + suffix for field in ("STATEFP", "COUNTYFP", "TRACTCE", "BLKGRPCE")]
    faces = [
        {"TFID": face_id, **dict(zip(fields, ("17", "031", tract[5:], "1"), strict=True))}
        for face_id, tract in enumerate(TRACTS[vintage], 1)
    ]
    return {
        f"{prefix}_{layer}.zip": make_archive(f"{prefix}_{layer}", rows)
        for layer, rows in (("addrfeat", [segment]), ("faces", faces))
    }


@pytest.fixture(scope="module")
def tiger_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tiger")
    for name, content in make_archives(2010).items():
        (directory / name).write_bytes(content)
    return directory


def fetch_index(web, vintage):
    for name, content in make_archives(vintage).items():
        _, release, _, layer = name.removesuffix(".zip").split("_")
        web.replies[f"/geo/tiger/TIGER{release}/{layer.upper()}/{name}"] = [make_reply(content)]
    result = invoke_cli("fetch", "addresses", "--state", "IL", "--county", "Cook", "--vintage", vintage)
    assert result.exit_code == 0, result.output
    return Path(result.stdout.strip())


def make_applications(row_count=200, year=2023):
    """Every tenth address is a post office box."""
    streets = [
        f"{number} North {STREET} Avenue" if number % 10 else "PO Box 7" for number in range(row_count)
    ]
    approved = [int(number % 3 > 0) for number in range(row_count)]
    return pd.DataFrame({"address": streets, "zip": "60626", "approved": approved, "activity_year": year})


def list_issue_codes(report):
    return [code for code in report.issues["code"] if code.startswith("address")]


def test_score_prefers_a_tract_then_the_address_then_its_zip_code(tiger_directory):
    rows = pd.DataFrame(
        {
            "full_address": [
                f"{line}, Chicago, IL 60626" for line in (f"2 {STREET} Ave", f"2 N {STREET} Ave", "PO Box 7")
            ],
            "tract": ["17031010100", None, None],
        }
    )
    scores = proxygap.score(rows, addresses=tiger_directory, year=2019)
    assert scores["geocode_match"].tolist() == ["tract_given", "exact", "po_box"]
    assert scores["geocoded_tract"].fillna("").tolist() == ["", TRACTS[2010][1], ""]
    assert scores["place_level"].tolist() == ["tract", "block_group", "zip"]


def test_whole_address_gives_its_zip_code_without_an_index():
    rows = pd.DataFrame({"address": [f"2 {STREET} Ave, Chicago IL 60626-1234", "PO Box 60626", None]})
    with pytest.warns(UserWarning, match="1 addresses .* Cook County, IL.* --county 17031"):
        scores = proxygap.score(rows)
    assert scores["place_level"].tolist() == ["zip", "none", "none"]
    assert scores["p_black"][0] == proxygap.score(pd.DataFrame({"zip": ["60626"]}))["p_black"][0]
    assert "geocode_match" not in scores


def test_geocoded_tract_keeps_the_census_of_its_index(tiger_directory):
    rows = make_applications(year=2023)
    with pytest.warns(UserWarning, match="180 addresses .* 2010 tracts"):
        scores = proxygap.score(rows, addresses=tiger_directory)
    expected = proxygap.score(pd.DataFrame({"block_group": [TRACTS[2010][1] + "1"]}), vintage=2010)
    assert (scores["census_vintage"][2], scores["p_black"][2]) == (2010, expected["p_black"][0])
    report = proxygap.run(rows, addresses=tiger_directory)
    assert {entry["vintage"] for entry in report.manifest["vintages"]} == {2010, 2020}
    assert set(report.tracts.query("applications > 0")["census_tract"]) == set(TRACTS[2010])


def test_fetched_indexes_are_used_unasked_by_year(web):
    paths = [fetch_index(web, vintage) for vintage in (2010, 2020, 2020)]
    assert len(web.requests) == 4
    assert sorted(path.name for path in paths[1].parent.iterdir()) == [
        "17031.parquet",
        "17031.parquet.sha256",
    ]
    rows = pd.DataFrame(
        {
            "street": f"2 N {STREET} Ave",
            "zip": ["60626", "60626", "36067"],
            "activity_year": [2019, 2023, 2023],
        }
    )
    with pytest.warns(UserWarning, match="no address index for Autauga County, AL"):
        scores = proxygap.score(rows)
    assert scores["geocoded_tract"][:2].tolist() == [TRACTS[2010][1], TRACTS[2020][1]]
    assert scores["geocode_match"][2] == "zip_not_indexed"


def test_fetch_rejects_unknown_counties_and_caches_no_failure(web):
    assert "one county" in get_cli_error("fetch", "addresses", "--state", "IL", "--county", "01001")
    assert "--state" in get_cli_error("fetch", "addresses")
    web.replies["/geo/tiger/TIGER2025/ADDRFEAT/tl_2025_17031_addrfeat.zip"] = [make_reply(b"PK truncated")]
    assert "Nothing was cached" in invoke_cli("fetch", "addresses", "--county", "17031").stderr


def test_county_lists_follow_the_releases():
    assert {2158, 46102, 9001, 72001} <= set(list_tiger_counties(2010)) - {2270, 51515}
    assert [county for county in list_tiger_counties(2020) if county // 1000 == 9] == list(
        range(9110, 9191, 10)
    )


@pytest.mark.parametrize(("year", "unmatched_level"), [(2023, "zip"), (2019, "none")])
@pytest.mark.filterwarnings("ignore:.*2010 tracts")
def test_cfpb_uses_the_block_group_of_a_street_match(tiger_directory, year, unmatched_level):
    rows = make_applications(2, year).assign(last_name="Smith")
    scores = proxygap.score(rows, addresses=tiger_directory, cfpb=True)
    assert scores["place_level"].tolist() == [unmatched_level, "block_group"]


def test_several_address_columns_are_a_question_only_if_geocoding_is_requested(tiger_directory):
    rows = make_applications().assign(dealer_address="1 Main St", email_address="a@example.com")
    report = proxygap.run(rows)
    assert list_issue_codes(report) == ["address_column_undeclared"]
    assert report.disparities.equals(proxygap.run(rows[["zip", "approved", "activity_year"]]).disparities)
    with pytest.raises(InputError, match="street_address: 'address', 'dealer_address', or none"):
        proxygap.run(rows, addresses=tiger_directory)


@pytest.mark.parametrize("value", ["12 Main St", 7, ["12 Main St"]])
def test_unusable_address_column_does_not_fail_a_run(value):
    rows = (
        make_applications().drop(columns="zip").assign(address=[value] * 200, race=["White", "Black"] * 100)
    )
    assert proxygap.run(rows).manifest["proxy"] == "none"


@pytest.mark.parametrize(("vintage", "located_count"), [(2020, 180), (2010, 0)])
def test_market_comparison_uses_only_tracts_of_the_years_census(web, vintage, located_count):
    from proxygap.tasks.common.database import open_database
    from proxygap.tasks.geography.geocoder_factory import make_geocoder
    from proxygap.tasks.ingestion.loading import load_applications, open_tables
    from proxygap.tasks.study import make_study

    fetch_index(web, vintage)
    study = make_study(lender="A" * 20)
    tables = open_tables([make_applications().assign(lei="A" * 20)], study, lambda byte_count: None)
    with open_database() as database:
        batches = load_applications(database, tables, study, make_geocoder=make_geocoder).market_counts
    counts = pd.concat(batch.to_pandas() for batch in batches)
    assert counts.query("tract > 0")["applications"].sum() == located_count


def test_report_has_match_rates_and_no_address(tiger_directory, tmp_path, monkeypatch, caplog):
    loans, output_directory = tmp_path / "loans.csv", tmp_path / "report"
    temporary_directory = tmp_path / "temporary"
    temporary_directory.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    make_applications(year=2019).to_csv(loans, index=False)
    flags = ["--addresses", tiger_directory / "tl_2019_17031_addrfeat.zip"]
    with caplog.at_level(logging.DEBUG, "proxygap"):
        result = invoke_cli("run", loans, "--out", output_directory, "--excel", "--verbose", *flags)
    assert "180   90.0%  tract: the street matched exactly" in result.stdout
    assert "a post office box" in (output_directory / "report.html").read_text()
    manifest = json.loads((output_directory / "manifest.json").read_text())
    assert manifest["sources"][0]["address_matches"] == {"exact": 180, "po_box": 20}
    assert [table["origin"] for table in manifest["reference_tables"]].count("addresses") == 2
    assert "give the same tables" in invoke_cli("verify", output_directory, loans, *flags).stdout

    errors = [
        get_cli_error("verify", output_directory, loans),
        *(
            get_cli_error("run", loans, "--out", tmp_path / "other", *flags, flag, "address")
            for flag in ("--by", "--control")
        ),
    ]
    assert "--addresses tl_2019_17031_addrfeat.zip" in errors[0]
    assert STREET.lower() not in "".join([result.output, caplog.text, *errors]).lower()
    assert not any(find_files_containing(marker, output_directory) for marker in (STREET, STREET.upper()))
    assert not list(temporary_directory.iterdir())


def test_supplied_files_must_be_a_pair_of_tiger_files(tiger_directory, tmp_path):
    lone_path = tmp_path / "ranges.zip"
    lone_path.write_bytes((tiger_directory / "tl_2019_17031_addrfeat.zip").read_bytes())
    for path, message in ((lone_path, "needs the faces file"), (Path(__file__), "is neither")):
        with pytest.raises(InputError, match=message):
            proxygap.score(make_applications(2), addresses=path)
