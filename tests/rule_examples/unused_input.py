EXAMPLES = {
    "where_unmatched": ({"unmatched_conditions": ["state=IK"]}, {"unmatched_conditions": []}),
    "where_excludes_file": ({"excluded_names": ["a.csv"]}, {"excluded_names": []}),
    "co_applicant_unused": ({"unused_headers": ["co_race"]}, {"unused_headers": []}),
}
