EXAMPLES = {
    "earlier_format": (
        {"product_version": "0.1.0", "format_version": 1},
        {"product_version": "0.1.0", "format_version": 2},
    ),
    "earlier_method": (
        {"has_adjusted_gaps": True, "attribute": "race", "company_share": 0},
        {"has_adjusted_gaps": False, "attribute": "race", "company_share": 0},
    ),
    "stored_note": ({"text": "fee: Not compared."}, {"text": None}),
}
