"""File formats: bytes to Arrow batches, and back."""
