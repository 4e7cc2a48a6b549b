"""Column mapping and value parsing, which build the table `applications`."""
