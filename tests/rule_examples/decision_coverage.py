EXAMPLES = {
    "no_rows": ({"name": "a.csv", "row_count": 0}, {"name": "a.csv", "row_count": 1}),
    "no_rows_kept": ({"row_count": 9, "kept_count": 0}, {"row_count": 9, "kept_count": 1}),
    "no_decisions": (
        {"kept_count": 9, "decided_count": 0, "is_filtered": False},
        {"kept_count": 9, "decided_count": 1, "is_filtered": False},
    ),
    "constant_decision": (
        {"approved_count": 9, "denied_count": 0, "blank_count": 2, "is_filtered": True},
        {"approved_count": 9, "denied_count": 1, "blank_count": 2, "is_filtered": True},
    ),
    "extract_without_denials": (
        {
            "extract": {"name": "a.csv", "approved_count": 400, "period": " of 2023"},
            "denial_rate": 0.1,
            "related_count": 0,
        },
        {
            "extract": {"name": "a.csv", "approved_count": 400, "period": " of 2023"},
            "denial_rate": 0.1,
            "related_count": 1,
        },
    ),
    "denials_possibly_missing": (
        {
            "extract": {"name": "a.csv", "approved_count": 400, "period": ""},
            "denial_rate": 0.1,
            "has_denials_file": False,
        },
        {
            "extract": {"name": "a.csv", "approved_count": 400, "period": ""},
            "denial_rate": 0.05,
            "has_denials_file": False,
        },
    ),
    "only_companies": (
        {"decision": "denied", "company_count": 5, "person_count": 0},
        {"decision": "denied", "company_count": 5, "person_count": 1},
    ),
    "companies_excluded": ({"company_count": 5, "share": 0.05}, {"company_count": 0, "share": 0}),
}
