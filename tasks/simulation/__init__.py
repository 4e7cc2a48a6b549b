"""Simulated applicants on real tracts."""
