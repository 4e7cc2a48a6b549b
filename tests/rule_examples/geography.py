import numpy as np


def make_example(failing, **passing_changes):
    return failing, failing | passing_changes


EXAMPLES = {
    "zip_prefixes": make_example({"max_digit_count": 3, "is_puerto_rico": False}, is_puerto_rico=True),
    "coordinates_outside_boundaries": make_example(
        {"name": "a.csv", "files": ["a.zip"], "outside_count": 51, "row_count": 100}, outside_count=50
    ),
    "ambiguous_tract_format": make_example(
        {"name": "a.csv", "number_count": 0, "code_count": 0, "ambiguous_count": 1}, code_count=1
    ),
    "unusable_tracts": make_example(
        {"name": "a.csv", "unusable_count": 26, "tract_count": 100}, unusable_count=25
    ),
    "vintage_mismatch": make_example(
        {
            "name": "a.csv",
            "alternative": 2010,
            "expected": "the 2020 census",
            "alternative_count": 3,
            "expected_count": 0,
            "tract_count": 100,
        },
        alternative_count=2,
    ),
    "cfpb_zip_vintage": make_example({"row_count": 1}, row_count=0),
    "census_shares": make_example(
        {"name": "a.csv", "totals": np.array([100, 99.9, 0])}, totals=np.array([100, 4000])
    ),
    "census_totals": make_example(
        {"name": "a.csv", "table_id": "P2", "differences": np.array([0, 7.0])},
        differences=np.array([0, np.nan]),
    ),
    "census_duplicates": make_example({"name": "a.csv", "areas": [1, 1]}, areas=[1, 2]),
}
