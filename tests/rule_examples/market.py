def make_example(shared, failing, passing):
    return shared | failing, shared | passing


YEAR = {"year": 2024}
EXAMPLES = {
    "malformed_market_rows": make_example({"name": "a.csv"}, {"malformed_count": 1}, {"malformed_count": 0}),
    "market_not_filtered": make_example({"name": "a.csv"}, {"columns": ["branch"]}, {"columns": []}),
    "market_lacks_year": make_example(YEAR | {"lender_count": 9}, {"market_count": 0}, {"market_count": 1}),
    "earlier_market_year": make_example(YEAR, {"market_year": 2023}, {"market_year": 2024}),
    "undated_market_rows": ({"undated_count": 1}, {"undated_count": 0}),
    "market_is_subset": make_example(
        YEAR | {"field": "county"}, {"excluded_count": 1}, {"excluded_count": 0}
    ),
    "partial_actions": make_example(
        YEAR | {"side": "the market"}, {"statuses": [1, 3]}, {"statuses": [1, 3, 4]}
    ),
    "single_loan_purpose": make_example(YEAR, {"purposes": [1]}, {"purposes": [1, 31]}),
    "lender_not_in_market": make_example(YEAR | {"lender": "A"}, {"own_count": 0}, {"own_count": 1}),
    "product_mix_incomplete": make_example(YEAR, {"fields": ["loan_type"]}, {"fields": []}),
    "unlocated_applications": make_example(
        YEAR | {"lender_count": 100}, {"unlocated_count": 2}, {"unlocated_count": 1}
    ),
    "unclassified_tracts": make_example(
        {"area": "A"}, {"unclassified_share": 0.06}, {"unclassified_share": 0.05}
    ),
    "no_market_area": make_example(YEAR | {"min_applications": 100}, {"area_count": 0}, {"area_count": 1}),
    "unsupported_area": make_example(
        {"area": "A", "lender_count": 500}, {"market_count": 99}, {"market_count": 100}
    ),
    "few_peers": make_example({"min_peers": 5}, {"areas": ["A"]}, {"areas": []}),
    "absent_peers": ({"peers": ["A"]}, {"peers": []}),
    "adult_tract_shares": ({"years": [2021, 2022]}, {"years": [2022]}),
}
