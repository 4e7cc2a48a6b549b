"""Core types that every other package may import."""
