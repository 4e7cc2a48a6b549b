"""Fixed text shared by the page and the workbook."""

CAVEAT = (
    "This is a statistical screen, not a legal finding. A gap does not by itself show discrimination, and the lack "
    "of one does not rule it out.",
    "Proxies describe groups, not people. They must not be used in credit decisions.",
)

COMMAND_DIRECTORY = "Run the commands in the directory of the loan files."

STATUS_RULES = (
    "A gap is within tolerance if its whole range is inside the tolerance. Otherwise it is adverse or favorable if "
    "its range excludes zero, and inconclusive if not. Where both reported and combined apply, a finding is adverse "
    "if either is, and favorable or within tolerance only if both are."
)

STORED_SIGN = (
    "The Parquet tables store each gap as the control group's value minus the group's, in the column's own unit. So a "
    "price gap that is shown as 25 basis points is stored as -0.25."
)
