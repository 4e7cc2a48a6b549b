"""General statistics: regression, binning and tests. Nothing here is specific to lending."""
