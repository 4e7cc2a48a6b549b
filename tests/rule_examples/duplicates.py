EXAMPLES = {
    "duplicate_file": (
        {"first_name": "a.csv", "second_name": "a.zip", "is_identical": True},
        {"first_name": "a.csv", "second_name": "a.zip", "is_identical": False},
    ),
    "same_first_rows": (
        {"names": ["a.csv", "b.csv"], "digests": ["1f", "1f"]},
        {"names": ["a.csv", "b.csv"], "digests": ["1f", "2e"]},
    ),
    "overlapping_files": (
        {"first_name": "a.csv", "second_name": "b.csv", "key": "'id'", "shared_count": 16, "loan_count": 100},
        {"first_name": "a.csv", "second_name": "b.csv", "key": "'id'", "shared_count": 15, "loan_count": 100},
    ),
    "repeated_rows": ({"share": 0.01}, {"share": 0.009}),
}
