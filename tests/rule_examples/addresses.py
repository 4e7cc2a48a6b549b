def make_example(failing, **passing_changes):
    return failing, failing | passing_changes


EXAMPLES = {
    "address_column_undeclared": make_example({"name": "a.csv", "headers": ["dealer_address"]}, headers=[]),
    "address_index_missing": make_example(
        {"name": "a.csv", "row_count": 1, "counties": "Cook County, IL", "flags": "--county 17031"},
        row_count=0,
    ),
    "address_vintage_differs": make_example(
        {"name": "a.csv", "row_count": 1, "index_vintage": 2010, "expected_vintage": 2020}, row_count=0
    ),
}
