"""The tables on proxy quality."""

from proxygap.tasks.report.columns import NUMBER, TEXT, Column
from proxygap.tasks.report.table_specs import TableSpec

COLUMNS = {
    "within": Column(TEXT, "`all`, or for the sex proxy a reported racial group."),
    "support": Column(NUMBER, "Applications reported as in the group."),
    "precision": Column(NUMBER, "Of those whose likeliest group is this one, the share that are in it."),
    "recall": Column(NUMBER, "Of those in the group, the share whose likeliest group it is."),
    "f1": Column(NUMBER, "The harmonic mean of precision and recall."),
    "auc": Column(
        NUMBER,
        "The probability that a member has a higher probability than a non-member. For a model score, "
        "that a repaid loan has a better score than a defaulted one.",
    ),
    "calibration_error": Column(NUMBER, "The mean distance from predicted to actual share, over ten bands."),
    "predicted_share": Column(NUMBER, "The mean probability of the group."),
    "actual_share": Column(NUMBER, "The share reported as in the group."),
    "band_low": Column(NUMBER, "Where the band of probabilities starts."),
    "band_high": Column(NUMBER, "Where it ends."),
}

QUALITY_KEYS = ("attribute", "segment", "within", "applicant_group")
SHARES = ("predicted_share", "actual_share")

TABLES = {
    "proxy_quality": TableSpec(
        "how well the proxy finds one group, on the first outcome's rows",
        (
            *QUALITY_KEYS,
            "support",
            "precision",
            "recall",
            "f1",
            "auc",
            "calibration_error",
            *SHARES,
            "note_code",
            "note",
        ),
    ),
    "calibration": TableSpec(
        "a band of one group's probabilities",
        (*QUALITY_KEYS, "band_low", "band_high", "applications", *SHARES, "note_code", "note"),
    ),
}
