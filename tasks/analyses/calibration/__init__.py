"""Fits the constants of `calibrated` to loans with reported race."""
