EXAMPLES = {
    "too_many_segments": ({"by": "tract", "segment_count": 50_001}, {"by": "tract", "segment_count": 50_000}),
    "identifying_segments": (
        {"by": "name", "segment_count": 51, "row_count": 100},
        {"by": "name", "segment_count": 50, "row_count": 100},
    ),
}
