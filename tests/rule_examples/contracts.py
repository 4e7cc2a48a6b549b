EXAMPLES = {
    "no_usable_contract": ({"usable_count": 0}, {"usable_count": 1}),
    "gap_exceeds_rate": (
        {"column": "apr", "gap": 0.2, "mean_rate": 0.09},
        {"column": "apr", "gap": 0.002, "mean_rate": 0.09},
    ),
    "unusual_rates": ({"column": "apr", "mean_rate": 9.0}, {"column": "apr", "mean_rate": 0.09}),
    "short_terms": ({"column": "term", "mean_term": 5}, {"column": "term", "mean_term": 60}),
    "incomplete_contracts": ({"count": 1}, {"count": 0}),
    "ungrouped_contracts": ({"count": 1}, {"count": 0}),
}
