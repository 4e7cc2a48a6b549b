"""Street addresses to census tracts, by the Census Bureau's TIGER/Line address ranges."""
