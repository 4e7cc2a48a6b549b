EXAMPLES = {
    "unreported_excluded": (
        {"attribute": "race", "reported_count": 90, "total_count": 100},
        {"attribute": "race", "reported_count": 96, "total_count": 100},
    ),
    "no_reported_hispanic": ({"hispanic_counts": [0]}, {"hispanic_counts": [1]}),
    "one_group_reports": ({"note_codes": ["one_group_reports"]}, {"note_codes": ["exact_test"]}),
    "few_reports": ({"note_codes": ["few_reports"]}, {"note_codes": ["exact_test"]}),
    "unlike_reports": ({"note_codes": ["unlike_reports"]}, {"note_codes": ["exact_test"]}),
}
