import pandas as pd
import pyarrow as pa
import pytest
from support import PROBABILITY_COLUMNS

import proxygap
from proxygap import data
from proxygap.tasks.ingestion.names import make_parser, parse_name, parse_simple_name, split_names

LOCATION = {"census_tract": "17031839100", "year": 2023}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Jose Garcia, RN", ["Garcia", "Jose", "", ""]),
        ("Tyrone W. Washington, V", ["Washington", "Tyrone", "", ""]),
        ("Tyrone Washington DVM", ["Washington", "Tyrone", "", ""]),
        ("Jose Garcia, Ann Olson", ["Garcia", "Jose", "Olson", "Ann"]),
        ("Garcia Lopez, Maria Elena", ["Garcia Lopez", "Maria", "", ""]),
        ("Garcia Lopez, JOSE", ["Garcia Lopez", "JOSE", "", ""]),
        ("Smith, John & Mary", ["Smith", "John", "", "Mary"]),
        ("Mary Ann & John Smith", ["Smith", "Mary", "Smith", "John"]),
        ("John Smith A", ["Smith", "John", "", ""]),
        ("JOHN O BRIEN", ["O BRIEN", "JOHN", "", ""]),
        ("MINH T DO", ["DO", "MINH", "", ""]),
        ("John Smith, DO", ["Smith", "John", "", ""]),
        ("Bishop", ["Bishop", "", "", ""]),
        ("NULL", ["NULL", "", "", ""]),
    ],
)
def test_full_name_is_split(name, expected):
    fields = split_names(pa.array([name]), is_surname_first=False)
    assert [column[0].as_py() for column in fields.values()] == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("VAN DYKE JOHN", ["VAN DYKE", "JOHN"]),
        ("BISHOP WENDY A", ["BISHOP", "WENDY"]),
        ("SMITH JOHN O", ["SMITH", "JOHN"]),
        ("LE MINH T", ["LE", "MINH"]),
    ],
)
def test_surname_first_name_is_split(name, expected):
    fields = split_names(pa.array([name]), is_surname_first=True)
    assert [fields["last_name"][0].as_py(), fields["first_name"][0].as_py()] == expected


@pytest.mark.parametrize("template", ["{0} {1}", "{1}, {0}", "Dr. {0} J de la {1} Jr", "{0} {1}, RN"])
def test_masking_does_not_change_the_library_result(template):
    first_names, surnames = (
        pd.read_parquet(data.FOLDER / f"{name}.parquet", columns=["name"])["name"][1:3000:30].str.title()
        for name in ("first_names_2020", "surnames_2010")
    )
    for name in map(template.format, first_names, surnames):
        expected = make_parser(False, "," in name).parse(name)
        assert parse_name(name, False) == (expected.family, expected.given)


@pytest.mark.parametrize("is_surname_first", [False, True])
@pytest.mark.parametrize("template", ["{0} {1}", "{1}, {0}", "{0} J. {1}", "{0} {2} {1}", "{1}, {0} {2}"])
def test_a_simple_name_gets_the_library_result(template, is_surname_first):
    first_names, surnames = (
        pd.read_parquet(data.FOLDER / f"{name}.parquet", columns=["name"])["name"][1:600:12].tolist()
        for name in ("first_names_2020", "surnames_2010")
    )
    names = list(map(template.format, first_names, ["VI", "JR", "WU", *surnames], first_names[::-1]))
    fields_by_name = {
        name: fields
        for name in [*names, *map(str.title, names)]
        if (fields := parse_simple_name(name, is_surname_first))
    }
    assert len(fields_by_name) > 60 or ("J." in template and is_surname_first)
    for name, fields in fields_by_name.items():
        expected = make_parser(is_surname_first, "," in name).parse(name)
        assert fields == (expected.family, expected.given, "", "")


def test_surname_with_an_encoding_error_is_unlisted():
    surnames = ["Mu?oz", "Mu\ufffdoz", "Muñoz".encode().decode("cp1252"), "Zzyxq", "Muñoz", "CONCEIÇÃO"]
    scores = proxygap.score(pd.DataFrame({"last_name": surnames} | LOCATION))
    assert scores["names_used"].tolist() == ["none"] * 4 + ["surname"] * 2
    assert set(scores["name_fallback"][:4]) == {"surname unlisted"}
    assert len(scores[PROBABILITY_COLUMNS][:4].drop_duplicates()) == 1


def test_mixed_encoding_gives_no_wrong_surname(tmp_path):
    path = tmp_path / "loans.csv"
    path.write_bytes(
        "last_name,tract,note\nMuñoz,17031839100,\n".encode() + b"Smith,17031839100,owner\x92s\n"
    )
    row = proxygap.score(path, year=2023).iloc[0]
    assert row["name_fallback"] == "surname unlisted" or row["p_hispanic"] > 0.8


def test_cfpb_cleans_surnames_as_surname_parser_does():
    expected_names = {
        "Smith, J R": "Smith",
        "Xqz--Garcia": "Garcia",
        "-Xqz-Garcia": "Garcia",
        "Smith Jr J": "Smith",
    }
    surnames = [*expected_names, *expected_names.values()]
    scores = proxygap.score(pd.DataFrame({"last_name": surnames} | LOCATION), cfpb=True)[
        PROBABILITY_COLUMNS
    ].to_numpy()
    assert (scores[:4] == scores[4:]).all()
