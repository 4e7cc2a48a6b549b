"""The table of the model comparison."""

from proxygap.tasks.estimators.gaps import INTERVAL_SUFFIXES
from proxygap.tasks.report.columns import FLAG, NUMBER, TEXT, Column, declare_interval_columns
from proxygap.tasks.report.table_specs import TableSpec

COLUMNS = {
    "model_score": Column(TEXT, "The score's column."),
    "is_champion": Column(FLAG, "The score is the first that was named. The others are compared with it."),
    "approval_rate": Column(NUMBER, "The share of the compared applications that every score approves."),
    "is_champion_rate": Column(FLAG, "`approval_rate` is the champion's own, and not a rate of the sweep."),
    "higher_is_approved": Column(FLAG, "Whether the higher scores are approved, or the lower ones."),
    "cutoff": Column(NUMBER, "The worst score that is approved, to three significant digits."),
    "cutoff_share": Column(NUMBER, "The share of the compared applications that are tied at `cutoff`."),
    "cutoff_approval_rate": Column(NUMBER, "The fraction of each tied application that counts as approved."),
    "compared_applications": Column(NUMBER, "Decided applications that have every score."),
    "unscored_applications": Column(NUMBER, "Decided applications that lack a score, and are not compared."),
    "known_repayments": Column(NUMBER, "Compared applications whose repayment is known."),
    "known_repayment_share": Column(NUMBER, "The share of the score's approvals whose repayment is known."),
    **declare_interval_columns("approval_ratio_difference", "`approval_ratio` minus the champion's."),
    "difference_q_value": Column(
        NUMBER,
        "The p-value of `approval_ratio_difference`, adjusted for false discoveries over the challengers and "
        "groups at one `approval_rate`.",
    ),
    "ratio_change": Column(
        TEXT,
        "`better`, `worse`, `possibly_worse` or `not_established`: see [the rule](model-comparison.md#the-rule).",
    ),
    "auc_low": Column(NUMBER, "Lower limit of the 95% confidence interval of a score's `auc`."),
    "auc_high": Column(NUMBER, "Upper limit of that interval."),
    **declare_interval_columns("auc_difference", "`auc` minus the champion's."),
    "bad_rate": Column(NUMBER, "The share that defaulted, of the score's approvals with known repayment."),
    **declare_interval_columns("bad_rate_difference", "`bad_rate` minus the champion's."),
    "conclusion": Column(
        TEXT,
        "For a challenger at one `approval_rate`, `less_discriminatory` or the reason that it is not: see "
        "[the rule](model-comparison.md#the-rule).",
    ),
}


def list_interval_names(name: str) -> list[str]:
    return [name + suffix for suffix in INTERVAL_SUFFIXES]


TABLES = {
    "model_comparison": TableSpec(
        "a score, at one overall approval rate, for one group",
        (
            *("attribute", "model_score", "is_champion", "approval_rate", "is_champion_rate"),
            *("applicant_group", "reference_group", "estimator", "applications", "rate"),
            *list_interval_names("approval_ratio"),
            *list_interval_names("approval_ratio_difference"),
            *("difference_q_value", "ratio_change"),
            *list_interval_names("auc"),
            *list_interval_names("auc_difference"),
            "bad_rate",
            *list_interval_names("bad_rate_difference"),
            *("conclusion", "higher_is_approved", "cutoff", "cutoff_share", "cutoff_approval_rate"),
            *("compared_applications", "unscored_applications", "known_repayments", "known_repayment_share"),
            *("note_code", "note"),
        ),
    ),
}
