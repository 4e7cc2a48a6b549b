"""The quantities that are compared between groups, and the batches of rows from which they are computed."""
