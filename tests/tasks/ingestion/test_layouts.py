"""The same loans in each official layout. Field positions, from 1, are the publishers', not layouts.toml's."""

import pytest
from support import assert_same_tables, get_cli_error, make_loans

import proxygap

LOANS = make_loans()
LEI = "5493000SIMULATED0001"
RACE = {"white": "5", "black": "3", "hispanic": "5", "api": "2", "aian": "1", "multiracial": "3", "": "6"}
OLD = {"action": 10, "state": 12, "old_county": 13, "old_tract": 14, "ethnicity": 15, "race": 17}
MODIFIED = {"action": 9, "county": 11, "tract": 12, "ethnicity": 13, "race": 25}
SUBMITTED = {"action": 11, "county": 17, "tract": 18, "ethnicity": 19, "race": 33}
SUBMITTED_2017 = {"action": 12, "state": 15, "old_county": 16, "old_tract": 17, "ethnicity": 18, "race": 20}
NATIONAL = {"action": 13, "county": 5, "tract": 6, "ethnicity": 50, "race": 62}
TRANSMITTAL = f"1|Bank|2019|4|A|B|C|D|E|IL|60601|9|{len(LOANS)}|01-0123456|{LEI}\n"

LAYOUTS = {
    "2017 snapshot": (",", 45, ["2017", "0001", "9"], OLD, ""),
    "2017 snapshot, pipes": ("|", 45, ["2017", "0001", "9"], OLD, ""),
    "2017 three-year": (",", 47, ["2017", "0001", "9"], OLD, ""),
    "2017 dynamic": ("|", 42, ["2", "0001", "9"], OLD, ""),
    "2017 modified": ("|", 36, ["2", "0001", "9"], OLD, ""),
    "2017 modified, unknown header": ("|", 36, ["2", "0001", "9"], OLD, "|".join(["Field"] * 36) + "\n"),
    "2017 submission": (
        "|",
        39,
        ["2", "0001", "9"],
        SUBMITTED_2017,
        f"1|0001|9|2018|2017|99|{len(LOANS)}|B|\n",
    ),
    "national": ("|", 99, ["2019", LEI, "16984"], NATIONAL, ""),
    "modified": ("|", 85, ["2019", LEI, "1"], MODIFIED, ""),
    "early modified": ("|", 85, ["2", LEI, "1"], MODIFIED, ""),
    "submission": ("|", 110, ["2", LEI, '"free text'], SUBMITTED, "\ufeff" + TRANSMITTAL),
}


def write_layout_file(directory, delimiter, field_count, leading_fields, positions, preamble):
    lines = []
    for loan in LOANS.itertuples():
        tract = loan.census_tract
        fields = {
            "action": str(loan.action_taken),
            "state": "17",
            "old_county": "31",
            "old_tract": f"{tract[5:9]}.{tract[9:]}",
            "county": tract[:5],
            "tract": tract,
            "ethnicity": {"hispanic": "1", "": "3"}.get(loan.race, "2"),
            "race": RACE[loan.race],
        }
        row = leading_fields + [""] * (field_count - 3)
        for field, position in positions.items():
            row[position - 1] = fields[field]
        row[positions["race"]] = "5" if loan.race == "multiracial" else ""
        lines.append(delimiter.join(row) + "\n")
    (directory / "lar.txt").write_text(preamble + "".join(lines), encoding="utf-8")
    return directory / "lar.txt"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_headerless_layouts(layout, tmp_path, baseline_report):
    assert_same_tables(proxygap.run(write_layout_file(tmp_path, *LAYOUTS[layout])), baseline_report)


@pytest.mark.parametrize(("year", "layout"), [(2017, "2017 modified"), (2018, "early modified")])
def test_the_official_modified_headers(year, layout, real, tmp_path, baseline_report):
    header = (real / "hmda-specs" / f"{year}_Modified_LAR_Header.csv").read_text().strip().replace(",", "|")
    assert_same_tables(
        proxygap.run(write_layout_file(tmp_path, *LAYOUTS[layout][:4], header + "\n")), baseline_report
    )


def test_a_submission_shorter_than_it_declares_is_rejected(tmp_path):
    path = write_layout_file(tmp_path, *LAYOUTS["submission"])
    path.write_bytes(b"".join(path.read_bytes().splitlines(True)[:-1]))
    assert "declares 1,500" in get_cli_error("run", path, "--out", tmp_path / "out")
