import io
import json
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from loopback import make_reply
from manual import list_page_commands
from support import (
    PROBABILITY_COLUMNS,
    assert_same_tables,
    get_cli_error,
    invoke_cli,
    load_census,
    make_loans,
    make_square_tracts,
)

import proxygap

LOANS = make_loans()
CSV = LOANS.to_csv(index=False).encode()
LEI = "5493000SIMULATED0001"
BROWSER_PATH = "/v2/data-browser-api/view/csv?years=2019&states=IL"
COUNT_PATH = BROWSER_PATH.replace("csv", "aggregations") + "&actions_taken=1,2,3,4,5,6,7,8"
FETCH_COMMAND = ("fetch", "hmda", "--year", 2019, "--state", "il")


def build_zip_archive(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def list_cached_files(directory):
    return [path for path in directory.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("flags", "path"),
    [
        ([2015], "/hmda-historic-loan-data/hmda_2015_nationwide_all-records_codes.zip"),
        ([2009, "--state", "Illinois"], "/hmda-historic-loan-data/hmda_2009_il_all-records_codes.zip"),
        ([2023], "/static-data/snapshot/2023/2023_public_lar_csv.zip"),
        (
            [2021, "--edition", "three-year"],
            "/static-data/three-year/2021/2021_public_lar_three_year_csv.zip",
        ),
        ([2017, "--edition", "snapshot"], "/static-data/snapshot/2017/2017_public_lar_csv.zip"),
        ([2019, "--state", "IL"], BROWSER_PATH),
        ([2019, "--lender", LEI], f"/v2/data-browser-api/view/csv?years=2019&leis={LEI}"),
        ([2017, "--lender", "852218"], "/file/modifiedLar/year/2017/institution/852218/txt"),
    ],
)
def test_each_product_is_fetched_once_from_its_url(flags, path, web):
    body = build_zip_archive({"odd_name.txt": CSV}) if path.endswith("zip") else CSV
    web.replies[path] = [make_reply(body)]
    first, second = (invoke_cli("fetch", "hmda", "--year", *flags).stdout for _ in range(2))
    assert first == second
    assert Path(first.strip()).read_bytes() == body
    assert [request_path for request_path, _, _ in web.requests] == [path]
    ((_, headers, _),) = web.requests
    assert headers["User-Agent"].startswith("proxygap/")
    assert headers["Accept-Language"]


def test_transient_failures_are_retried_and_redirects_followed(web):
    web.replies[BROWSER_PATH] = [
        make_reply(status=500),
        make_reply(CSV[:999], length=len(CSV)),
        make_reply(status=301, Location="/cached.csv"),
    ]
    web.replies["/cached.csv"] = [make_reply(CSV)]
    assert Path(invoke_cli(*FETCH_COMMAND).stdout.strip()).read_bytes() == CSV


@pytest.mark.parametrize(("year", "edition"), [(2022, "three-year"), (2023, "one-year"), (2025, "snapshot")])
def test_a_state_file_is_cached_and_recorded_under_its_edition(year, edition, web):
    web.replies[BROWSER_PATH.replace("2019", str(year))] = [make_reply(CSV)]
    command = ("fetch", "hmda", "--year", year, "--state", "IL")
    path = invoke_cli(*command).stdout.strip()
    assert invoke_cli(*command, "--edition", edition).stdout.strip() == path and len(web.requests) == 1
    assert proxygap.run(path).manifest["inputs"][0]["name"] == f"hmda_{year}_IL_{edition}.csv"


def test_an_edition_that_is_not_served_is_rejected(web, empty_cache):
    web.replies[BROWSER_PATH] = [make_reply(CSV)]
    assert "serves the three-year edition, not the snapshot" in get_cli_error(
        *FETCH_COMMAND, "--edition", "snapshot"
    )
    assert (len(web.requests), list_cached_files(empty_cache)) == (1, [])
    assert "has no editions" in get_cli_error("fetch", "hmda", "--year", 2015, "--edition", "snapshot")


def test_a_redirect_to_a_later_edition_names_the_file(web):
    location = "/data-browser/datasets/2023/filtered-queries/three-year/0a1b.csv"
    web.replies[BROWSER_PATH.replace("2019", "2023")] = [make_reply(status=301, Location=location)]
    web.replies[location] = [make_reply(CSV)]
    command = ("fetch", "hmda", "--year", 2023, "--state", "IL")
    assert "serves the three-year edition" in get_cli_error(*command, "--edition", "one-year")
    path = invoke_cli(*command).stdout.strip()
    assert Path(path).name == "hmda_2023_IL_three-year.csv"
    web.requests.clear()
    assert invoke_cli(*command).stdout.strip() == path and not web.requests


def build_deflate64_archive():
    """Method 9 in both headers. A Deflate stream of stored blocks is also a valid Deflate64 stream."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=0) as archive:
        archive.writestr("loans.csv", CSV)
    content = bytearray(buffer.getvalue())
    content[8] = content[content.rindex(b"PK\1\2") + 10] = 9
    return bytes(content)


@pytest.mark.parametrize(
    ("arguments", "url_path"),
    [
        (["hmda", "--year", 2023], "/static-data/snapshot/2023/2023_public_lar_csv.zip"),
        (
            ["boundaries", "--vintage", 2020, "--state", "IL"],
            "/geo/tiger/TIGER2020/TRACT/tl_2020_17_tract.zip",
        ),
    ],
)
def test_a_deflate64_download_is_rejected_without_a_retry_and_kept(arguments, url_path, web, empty_cache):
    content = build_deflate64_archive()
    web.replies[url_path] = [make_reply(content)]
    first_message, second_message = (get_cli_error("fetch", *arguments) for _ in range(2))
    (archive,) = list_cached_files(empty_cache)
    assert first_message == second_message and "Deflate64" in first_message and str(archive) in first_message
    assert archive.read_bytes() == content and len(web.requests) == 1


def test_a_local_deflate64_archive_is_rejected(tmp_path):
    (tmp_path / "loans.zip").write_bytes(build_deflate64_archive())
    assert "Unzip it first" in get_cli_error("run", tmp_path / "loans.zip", "--out", tmp_path / "report")


COMPLETE_ROWS = CSV[: CSV.index(b"\n", 9000) + 1]


@pytest.mark.parametrize(
    ("reply", "exit_code", "message"),
    [
        (make_reply(b""), 2, "empty"),
        (make_reply(CSV.splitlines(True)[0]), 2, "no loan matches"),
        (make_reply(b'{"errorType": "invalid-states", "message": "Bad states"}', 400), 2, "Bad states"),
        (make_reply(b'"Bad year"', 400), 2, "Bad year"),
        (make_reply(b"<h1>Access Denied</h1>", 403), 2, "firewall"),
        (make_reply(status=404), 2, "404"),
        (make_reply(status=500), 1, "500"),
        (make_reply(b"<!DOCTYPE html><p>Down for maintenance"), 1, "web page"),
        (make_reply(b'{"error": "oops"}'), 1, "not a complete HMDA file"),
        (make_reply(CSV[:999], length=len(CSV)), 1, "cut off"),
        (make_reply(COMPLETE_ROWS + b"2017,170", length=None), 1, "not a complete HMDA file"),
        (make_reply(COMPLETE_ROWS, length=None), 1, "of 1,500 rows"),
    ],
)
def test_an_invalid_response_is_an_error_and_is_not_cached(reply, exit_code, message, web, empty_cache):
    web.replies[BROWSER_PATH] = [reply]
    web.replies[COUNT_PATH] = [
        make_reply(json.dumps({"aggregations": [{"count": 1000}, {"count": 500}]}).encode())
    ]
    result = invoke_cli(*FETCH_COMMAND)
    assert (result.exit_code, list_cached_files(empty_cache)) == (exit_code, [])
    assert message in result.stderr


def test_a_corrupt_cached_file_is_fetched_again(web):
    web.replies[BROWSER_PATH] = [make_reply(CSV)]
    path = Path(invoke_cli(*FETCH_COMMAND).stdout.strip())
    path.write_bytes(COMPLETE_ROWS)
    invoke_cli(*FETCH_COMMAND)
    assert path.read_bytes() == CSV


def build_redistricting_files(counts, vintage):
    """The fixed-width geographic header and the second segment, with one block in each tract."""
    geo, segment = [], []
    for tract, row in counts.iterrows():
        for level in ("140", "750"):
            record = f"{len(geo) + 1:07}"
            geography_fields = (
                f"{tract[:5]}{'':{22 if vintage == 2010 else 21}}{tract[5:]}{'1' if level == '750' else ' '}"
            )
            geo.append(
                f"{'uPL':8}{level}00{'':5}{record}{'':{2 if vintage == 2010 else 4}}{geography_fields} Cañón"
            )
            lines = {
                1: row.population,
                2: row.hispanic,
                5: row.white - 1,
                17: 1,
                6: row.black,
                7: row.aian,
                8: row.api,
                10: row.other,
                11: row.multiracial + 1,
            }
            segment.append(
                ",".join(
                    [
                        "uPL",
                        "IL",
                        "000",
                        "02",
                        record,
                        *"0" * 71,
                        *(str(lines.get(n, 0)) for n in range(1, 74)),
                    ]
                )
            )
    return "\r\n".join(geo).encode("latin-1"), "\r\n".join(segment)


COOK_COUNTY = load_census().query("index.str.startswith('17031') and population > 0")


def publish_2000_census(web):
    counts = COOK_COUNTY[COOK_COUNTY["white"] > 0]
    geo, segment = build_redistricting_files(counts, 2000)
    directory = "/census_2000/datasets/redistricting_file--pl_94-171/Illinois"
    web.replies[f"{directory}/ilgeo.upl.zip"] = [make_reply(build_zip_archive({"ilgeo.upl": geo}))]
    web.replies[f"{directory}/il00002.upl.zip"] = [make_reply(build_zip_archive({"il00002.upl": segment}))]
    return counts


def test_the_fetched_2000_census_scores_loans_from_2009(web):
    counts = publish_2000_census(web)
    assert invoke_cli("fetch", "census", "--vintage", 2000, "--state", "IL").exit_code == 0
    loans = LOANS[LOANS["census_tract"].isin(counts.index)]
    report = proxygap.run(loans.assign(activity_year=2009))
    assert report.rates.query("estimator == 'weighted'").equals(
        proxygap.run(loans).rates.query("estimator == 'weighted'")
    )
    assert [(table["name"], table["origin"]) for table in report.manifest["reference_tables"][:-1]] == [
        ("IL.parquet", "fetched")
    ]


def test_a_fetched_state_takes_precedence_and_is_checked(web):
    swapped = COOK_COUNTY.rename(columns={"black": "hispanic", "hispanic": "black"}).query("white > 0")
    geo, segment = build_redistricting_files(swapped, 2010)
    path = "/census_2010/01-Redistricting_File--PL_94-171/Illinois/il2010.pl.zip"
    fetch = ("fetch", "census", "--vintage", 2010, "--state", "IL")
    rows = pd.DataFrame({"tract": [swapped.index[0], "01001020100"], "year": 2015})
    before = proxygap.score(rows)

    web.replies[path] = [
        make_reply(build_zip_archive({"ilgeo2010.pl": geo, "il000022010.pl": segment[: len(segment) // 2]}))
    ]
    assert "Nothing was cached" in get_cli_error(*fetch)
    web.replies[path] = [make_reply(build_zip_archive({"ilgeo2010.pl": geo, "il000022010.pl": segment}))]
    fetched = Path(invoke_cli(*fetch).stdout.strip())
    after = proxygap.score(rows)
    assert after["p_hispanic"][0] == pytest.approx(before["p_black"][0], abs=0.01)
    assert after["p_hispanic"][0] != pytest.approx(before["p_hispanic"][0], abs=0.01)
    assert after[PROBABILITY_COLUMNS].iloc[1].equals(before[PROBABILITY_COLUMNS].iloc[1])

    fetched.write_bytes(b"damaged")
    with pytest.raises(proxygap.InputError, match="checksum"):
        proxygap.score(rows)


def test_the_providence_files_parse_to_their_own_totals(web, real):
    files = {
        path.name: path.read_bytes() for path in (real / "census/pl94171_providence_2018_test").iterdir()
    }
    path = "/programs-surveys/decennial/2020/data/01-Redistricting_File--PL_94-171/Rhode_Island/ri2020.pl.zip"
    web.replies[path] = [make_reply(build_zip_archive(files))]
    parsed = pd.read_parquet(invoke_cli("fetch", "census", "--vintage", 2020, "--state", "RI").stdout.strip())
    geo, adults = (
        [line.split(b"|") for line in files[f"ri{part}2018_2020Style.pl"].splitlines()]
        for part in ("geo", "00002")
    )
    totals = {
        geography_fields[9].decode(): int(row[5])
        for geography_fields, row in zip(geo, adults, strict=True)
        if geography_fields[2] in (b"140", b"150")
    }
    assert parsed.set_index("geoid").drop(columns="level").sum(axis=1).to_dict() == totals


def test_fetched_boundaries_geocode_coordinates(web, tmp_path, empty_cache):
    shapes, located = make_square_tracts(LOANS)
    shapes.rename(columns={"GEOID": "GEOID10"}).to_file(tmp_path / "a.shp.zip")
    body, path = (
        (tmp_path / "a.shp.zip").read_bytes(),
        "/geo/tiger/TIGER2010/TRACT/2010/tl_2010_17_tract10.zip",
    )
    fetch = ("fetch", "boundaries", "--vintage", 2010, "--state", "IL")
    web.replies[path] = [make_reply(body[:-99], length=None)]
    assert (invoke_cli(*fetch).exit_code, list_cached_files(empty_cache)) == (1, [])
    web.replies[path] = [make_reply(body)]
    assert invoke_cli(*fetch).exit_code == 0
    assert_same_tables(proxygap.run(located), proxygap.run(LOANS))


def test_documented_fetch_commands_succeed(web, tmp_path):
    publish_2000_census(web)
    make_square_tracts(LOANS)[0].to_file(tmp_path / "a.shp.zip")
    web.replies["/geo/tiger/TIGER2020/TRACT/tl_2020_17_tract.zip"] = [
        make_reply((tmp_path / "a.shp.zip").read_bytes())
    ]
    web.replies[BROWSER_PATH.replace("2019", "2023")] = [make_reply(CSV)]
    assert [invoke_cli(*command[1:]).exit_code for command in list_page_commands("docs/inputs.md")] == [
        0,
        0,
        0,
    ]
    assert {path for path, _, _ in web.requests} == web.replies.keys()
