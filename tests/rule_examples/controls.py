import numpy as np

NAMES = {"column": "income", "outcome": "approval"}


def make_absence(denied_count, approved_count):
    return NAMES | {"absent_counts": np.array([denied_count, approved_count]), "totals": np.array([100, 100])}


EXAMPLES = {
    "too_many_control_levels": (
        NAMES | {"level_count": 60, "column_level_count": 51, "application_count": 100},
        NAMES | {"level_count": 60, "column_level_count": 50, "application_count": 100},
    ),
    "control_names_attribute": (
        {"column": "CustomerGender", "attribute": "sex"},
        {"column": "grace_period", "attribute": "race"},
    ),
    "control_names_denial_reason": ({"column": "DeclineReasonCode"}, {"column": "loan_reason"}),
    "post_decision_control": (
        {"columns": ["purchaser_type"], "has_other_outcome": False},
        {"columns": ["discount_points"], "has_other_outcome": True},
    ),
    "control_equals_outcome": (
        NAMES | {"differing_count": 0},
        NAMES | {"differing_count": 1},
    ),
    "control_reveals_outcome": (make_absence(100, 70), make_absence(50, 5)),
    "control_unevenly_missing": (make_absence(20, 5), make_absence(10, 5)),
}
