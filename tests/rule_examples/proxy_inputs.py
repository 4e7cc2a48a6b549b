import numpy as np

EXAMPLES = {
    "swapped_names": (
        {"column": "last_name", "is_given_name": [True] * 11 + [False] * 9},
        {"column": "last_name", "is_given_name": [True] * 10 + [False] * 10},
    ),
    "firm_names": (
        {"column": "name", "names": ["First National Bank", "Acme LLC", "Ann Olson"]},
        {"column": "name", "names": ["Joseph Bank", "Ann Olson"]},
    ),
    "invalid_probabilities": (
        {"roles": ["p_male", "p_female"], "probabilities": np.array([[0.5], [0.4]]), "has_text": False},
        {"roles": ["p_male", "p_female"], "probabilities": np.array([[50], [49.0]]), "has_text": False},
    ),
}
