"""A report: its table schemas, manifest, findings and directory. Nothing is estimated here."""
