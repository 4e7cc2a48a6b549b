EXAMPLES = {
    "unlisted_names": (
        {"unlisted_count": 51, "decided_count": 100},
        {"unlisted_count": 50, "decided_count": 100},
    ),
    "coarse_places": ({"coarse_count": 26, "decided_count": 100}, {"coarse_count": 25, "decided_count": 100}),
    "concentrated_tracts": (
        {"tract_count": 100, "pooled_count": 0, "empty_count": 90},
        {"tract_count": 100, "pooled_count": 8, "empty_count": 90},
    ),
}
