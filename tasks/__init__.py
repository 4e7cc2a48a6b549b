"""The steps of the pipeline, as plain typed functions."""
