FILE = {"name": "loans.csv", "row_count": 100}
EXAMPLES = {
    "malformed_rows": (
        FILE | {"malformed_count": 2, "field_count": 5},
        FILE | {"malformed_count": 1, "field_count": 5},
    ),
    "truncated_submission": (FILE | {"declared_count": 101}, FILE | {"declared_count": 100}),
    "conflicting_decisions": (
        {"conflict_count": 1, "headers": ["approved", "denied"]},
        {"conflict_count": 0, "headers": ["approved", "denied"]},
    ),
    "impossible_birth_dates": (
        {"column": "dob", "impossible_count": 1, "max_age": 125},
        {"column": "dob", "impossible_count": 0, "max_age": 125},
    ),
    "no_proxy_inputs": (
        {"decided_count": 9, "has_proxy": False, "proxy": "geography"},
        {"decided_count": 9, "has_proxy": True, "proxy": "geography"},
    ),
}
