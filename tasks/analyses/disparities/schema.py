"""The disparity study's tables. `rates` and `disparities` are in table_specs.py, since findings read them."""

from proxygap.tasks.report.columns import COUNT, NUMBER, TEXT, Column
from proxygap.tasks.report.table_specs import GAP_COLUMNS, KEYS, MODEL_KEYS, TableSpec

COLUMNS = {
    "error": Column(NUMBER, "`gap` minus `reported_gap`."),
    "applications_kept": Column(
        NUMBER, "Applications whose likeliest group is this one, above the threshold."
    ),
    "share_kept": Column(
        NUMBER, "Those, over the ones that `map` gives the group; for `all`, over all with a proxy."
    ),
    "within_place": Column(
        NUMBER,
        "The part of `weighted`'s error from the covariance of group and outcome at equal probabilities.",
    ),
    "miscalibration": Column(
        NUMBER, "The part of `weighted`'s error from probabilities that misstate who applied."
    ),
    "dropped": Column(NUMBER, "The part of a threshold's error from the applicants that it leaves out."),
    "misassigned": Column(
        NUMBER, "The part of a threshold's error from those that it puts in the wrong group."
    ),
    "parameter": Column(
        TEXT,
        "The assumption that is varied, `person_share` or `unreported_difference`: see "
        "[Findings](findings.md#sensitivity).",
    ),
    "value": Column(NUMBER, "Of `parameter`: a share from 0 to 1, or a difference in the units of `gap`."),
    "model": Column(TEXT, "`logit` for a yes/no outcome, or `ols`."),
    "term": Column(TEXT, "`intercept`, or a term such as `group=black` or `credit_score=[620, 640)`."),
    "control": Column(TEXT, "The control that the term belongs to. Null for the intercept and the groups."),
    "level_low": Column(NUMBER, "The lower edge of the term's band, which is inside the band."),
    "level_high": Column(NUMBER, "The upper edge of the term's band, which is outside the band."),
    "term_applications": Column(NUMBER, "Applications that have the term."),
    "coefficient": Column(NUMBER, "The term's coefficient: in log odds for a logit, or the outcome's units."),
    "standard_error": Column(NUMBER, "The coefficient's robust standard error."),
    "parameters": Column(COUNT, "The number of coefficients in the model."),
    "r_squared": Column(NUMBER, "The model's R-squared; McFadden's for a logit."),
    "log_likelihood": Column(NUMBER, "The model's log-likelihood."),
}


TABLES = {
    "sensitivity": TableSpec(
        "a gap of the segment `all` under `calibrated` or `combined`, at one value of an assumption",
        (
            "attribute",
            "outcome",
            "estimator",
            "applicant_group",
            "reference_group",
            "parameter",
            "value",
            "gap",
            "gap_low",
            "gap_high",
        ),
    ),
    "regression": TableSpec(
        "a coefficient of one fitted model; absent without controls",
        (
            *MODEL_KEYS,
            "model",
            "term",
            "control",
            "level_low",
            "level_high",
            "term_applications",
            "coefficient",
            "standard_error",
            "p_value",
            "applications",
            "parameters",
            "r_squared",
            "log_likelihood",
            "note_code",
            "note",
        ),
    ),
    "backtest": TableSpec(
        "a gap on just the rows with both a reported group and a proxy, beside the truth",
        (*GAP_COLUMNS, "reported_gap", "error", "note_code", "note"),
    ),
    "bias": TableSpec(
        "a backtest's error, in two parts that sum to it",
        (
            *KEYS,
            "reference_group",
            "error",
            "within_place",
            "miscalibration",
            "dropped",
            "misassigned",
            "note_code",
            "note",
        ),
    ),
    "retention": TableSpec("what one threshold keeps of a group", (*KEYS, "applications_kept", "share_kept")),
    "true_gaps": TableSpec(
        "a raw gap by simulated applicants' true groups; only in the report of `proxygap demo`",
        ("outcome", "applicant_group", "gap"),
    ),
}
