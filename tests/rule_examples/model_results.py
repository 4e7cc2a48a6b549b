EXAMPLES = {
    "controls_absorb_proxy": (
        {"outcome": "approval_adjusted", "weak_groups": ["black"], "raw_weak_groups": []},
        {"outcome": "approval_adjusted", "weak_groups": ["black"], "raw_weak_groups": ["black"]},
    ),
    "no_credit_score": ({"control_roles": ["income"]}, {"control_roles": ["credit_score"]}),
    "cutoff_outside_scores": (
        {"cutoff": 620, "has_both_decisions": False},
        {"cutoff": 620, "has_both_decisions": True},
    ),
    "inverted_model": (
        {"repaid_rate": 0.2, "defaulted_rate": 0.6, "standard_error": 0.05},
        {"repaid_rate": 0.5, "defaulted_rate": 0.6, "standard_error": 0.05},
    ),
    "reversed_challenger": (
        {"column": "fico", "correlation": -0.8, "row_count": 500},
        {"column": "fico", "correlation": -0.05, "row_count": 500},
    ),
    "outcome_note": ({"outcomes": ["fee"], "note": "Not compared."}, {"outcomes": ["fee"], "note": None}),
}
