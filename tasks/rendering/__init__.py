"""The page, the workbook and CSV, drawn from a report's tables and manifest. Nothing is estimated here."""
