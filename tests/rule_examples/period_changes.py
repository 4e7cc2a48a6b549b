EXAMPLES = {
    "missing_share_changed": (
        {"field": "tract", "previous": (20, 2000), "current": (120, 2000)},
        {"field": "name", "previous": (20, 2000), "current": (120, 2000)},
    ),
}
