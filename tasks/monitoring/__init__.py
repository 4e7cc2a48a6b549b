"""A scheduled study's input files, its history across periods, and its alerts."""
