"""Census tables, vintages and geocoding."""
