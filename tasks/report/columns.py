"""Each report column's type and meaning, declared once for the Parquet files and the data dictionary."""

from typing import NamedTuple

import pyarrow as pa

from proxygap.tasks.domain.notes import Note

TEXT, NUMBER, COUNT, FLAG = pa.string(), pa.float64(), pa.int64(), pa.bool_()
# In memory only. As plain strings, keys and notes would use more memory than the numeric columns.
CODED_TEXT = pa.dictionary(pa.int32(), TEXT)


class Column(NamedTuple):
    """A report column's Arrow type, and its definition in the data dictionary."""

    type: pa.DataType
    meaning: str


def declare_interval_columns(name: str, meaning: str) -> dict[str, Column]:
    return {
        name: Column(NUMBER, meaning),
        f"{name}_low": Column(
            NUMBER, f"Lower limit of the 95% confidence interval, or of the range, of `{name}`."
        ),
        f"{name}_high": Column(
            NUMBER, f"Upper limit of the 95% confidence interval, or of the range, of `{name}`."
        ),
    }


COLUMNS = {
    "attribute": Column(TEXT, "`race`, `sex` or `age`: the prohibited basis that defines the groups."),
    "segment": Column(TEXT, "`all`, or a subset such as `branch=Main`. Each `--by` also has its own column."),
    "outcome": Column(TEXT, "What is compared, such as `approval`."),
    "estimator": Column(TEXT, "The estimation method."),
    "threshold": Column(NUMBER, "The probability that a row must exceed. Null except for `threshold`."),
    "applicant_group": Column(TEXT, "The group that the estimate describes."),
    "reference_group": Column(TEXT, "The control group that it is compared with."),
    "applications": Column(
        NUMBER, "The group's applications: an expected count, for probabilities. For a model, the rows used."
    ),
    **declare_interval_columns("rate", "The group's mean outcome. Rates are proportions."),
    **declare_interval_columns(
        "gap", "The reference group's rate minus the group's. Positive means approved less often."
    ),
    "prediction_low": Column(
        NUMBER,
        "For `calibrated` and `combined`, the lower limit of the 95% prediction interval of `gap`. It assumes a "
        "lender like those in public HMDA.",
    ),
    "prediction_high": Column(NUMBER, "The upper limit of that prediction interval."),
    "tipping_point": Column(
        NUMBER,
        "For `combined`, the `unreported_difference` nearest zero at which the gap's interval reaches zero: see "
        "[Findings](findings.md#sensitivity).",
    ),
    **declare_interval_columns(
        "approval_ratio", "The adverse impact ratio: the group's approval rate over the reference group's."
    ),
    **declare_interval_columns(
        "denial_odds_ratio",
        "The group's odds of denial over the reference group's; from a logit, if adjusted.",
    ),
    "p_value": Column(
        NUMBER,
        "Two-sided, against no gap. For `calibrated` and `combined` it comes from the test in "
        "[Methods](methods.md). Otherwise it is under 0.05 exactly when the gap's interval excludes zero.",
    ),
    "q_value": Column(
        NUMBER,
        "`p_value`, adjusted for false discoveries over one estimator's segments and groups, and a column's "
        "categories.",
    ),
    "flagged": Column(
        FLAG,
        "For a segment or a category, `q_value` is under 0.05; on the watch list, the gap is also adverse. "
        "For a model input, `p_value` is. For a tract "
        "class, the shortfall is both significant and unusual.",
    ),
    "rank": Column(
        COUNT,
        "From 1. For a segment, its position on the outcome's [watch list](watch-list.md). For a model input, "
        "flagged ones first, and then by `strength`.",
    ),
    "excess_denials": Column(
        NUMBER, "`gap` times `applications`: denials beyond those at the reference group's rate."
    ),
    "standardized_gap": Column(
        NUMBER, "`gap` over the standard deviation of the raw outcome in the whole study."
    ),
    "share_explained": Column(NUMBER, "For an adjusted outcome, 1 minus its gap over the raw gap."),
    **declare_interval_columns(
        "reported_gap", "The gap by reported group. In a backtest it is on the same rows as `gap`."
    ),
    **declare_interval_columns(
        "combined_gap", "The gap under `combined`, which allows for applicants who reported no group."
    ),
    "reported_status": Column(TEXT, "The status that `reported` would give alone."),
    "combined_status": Column(TEXT, "The status that `combined` would give alone."),
    "reason": Column(TEXT, "A code for why the finding has its status: see [Findings](findings.md#reasons)."),
    "tolerance": Column(NUMBER, "The largest gap that counts as immaterial, in the units of `gap`."),
    "adverse_direction": Column(
        TEXT,
        "Whether a `lower` or a `higher` value than the reference group's is adverse. Null for repayment, "
        "and for a category that is not declared adverse.",
    ),
    "unit": Column(
        TEXT, "Of the outcome and its `gap`, such as `percent` or `dollars`. Null if it is not declared."
    ),
    "reference_applications": Column(NUMBER, "`applications` of the reference group."),
    "reported_applications": Column(NUMBER, "Applications that report this group."),
    "reported_share": Column(NUMBER, "The share of the segment's decisions that report the attribute."),
    "yes_count": Column(NUMBER, "Under `reported`, for a raw yes/no outcome, the applications with a yes."),
    "approvals": Column(NUMBER, "For `approval`, approved applications that report this group."),
    "denials": Column(NUMBER, "For `approval`, denied applications that report this group."),
    "reference_approvals": Column(NUMBER, "`approvals` of the reference group."),
    "reference_denials": Column(NUMBER, "`denials` of the reference group."),
    "kind": Column(
        TEXT,
        "`approval`, another `column`, a `category` of a column or a declared `adverse_category`, a criterion of "
        "the model `audit`, or a score `band`.",
    ),
    "meaning": Column(TEXT, "What the outcome is, and on which rows."),
    "adjusts": Column(TEXT, "For an adjusted outcome, the raw one."),
    "controls": Column(TEXT, "For an adjusted outcome, the names of its model's controls, as a JSON array."),
    "population": Column(
        TEXT, "The outcome's rows: `all` that have a value, `decided`, `originated` or `denied`."
    ),
    "higher_is_better": Column(FLAG, "Whether a higher value of the outcome favors the applicant."),
    "is_binary": Column(FLAG, "Whether the raw outcome is yes or no."),
    "mean": Column(NUMBER, "Of the raw outcome."),
    "deviation": Column(NUMBER, "The raw outcome's standard deviation."),
    "census_tract": Column(TEXT, "A census tract of a county that has applications."),
    "minority_share": Column(
        NUMBER,
        "The share of its adults who are not non-Hispanic White. In `market_tracts`, of all its residents.",
    ),
    "is_pooled": Column(
        FLAG, "It has 1 to 29 applications, so the figures are those of its county's similar tracts."
    ),
    "period": Column(TEXT, "The name of the report's directory."),
    "is_headline": Column(FLAG, "Whether this estimator leads the period's finding."),
    "settings_changed": Column(
        TEXT,
        "What affects the gap and differs from the last period's: settings, the version's methods, or the proxy, "
        "headline estimator or controls that the files allowed.",
    ),
    "alert": Column(
        TEXT, "`tolerance`, `change`, `watch_list`, `shortfall`, `unmatched`, `missing_file` or `failed_run`."
    ),
    "is_new": Column(
        FLAG, "False for a gap that was already flagged or past the tolerance. Only new alerts are sent."
    ),
    "message": Column(TEXT, "The alert or issue in words. The wording may change between versions."),
    "code": Column(
        TEXT,
        "The [rule](validation.md) that failed. For an `unmatched` alert, `no_estimate`, `missing_tract`, "
        "`missing_name` or `missing_group`. For a missing file, `missing_file:NAME`. For another alert, its kind.",
    ),
    "severity": Column(TEXT, "`warning`. An `error` stops the run, so no report has one."),
    "parameters_json": Column(TEXT, "The values in `message`, as a JSON object."),
    "place_level": Column(TEXT, "`block_group`, `tract`, `zip`, `county`, `state` or `none`."),
    "names_used": Column(
        TEXT, "`surname`, `first_name`, `both`, `co_applicant`, `none`, or `supplied` probabilities."
    ),
    "status": Column(
        TEXT,
        "Of a finding: `adverse`, `favorable`, `within_tolerance`, `inconclusive` or `insufficient_data`. "
        "In the accounting, what became of the rows.",
    ),
    "rows": Column(COUNT, "Data rows of the inputs."),
    "note_code": Column(
        TEXT,
        "Why a figure is suppressed, or how to read it: " + ", ".join(f"`{note}`" for note in Note) + ".",
    ),
    "note": Column(
        TEXT, "`note_code` in words, or a remark on an outcome. The wording may change between versions."
    ),
}
