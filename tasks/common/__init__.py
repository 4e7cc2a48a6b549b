"""Errors, atomic writes, checksums, the cache, threads, logging and the database."""
