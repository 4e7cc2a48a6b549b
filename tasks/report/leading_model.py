"""Select the model behind an adjusted outcome's findings, for the page and the workbook."""

import pyarrow as pa

from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.findings import get_headline_estimator
from proxygap.tasks.report.schema import decode_dictionaries
from proxygap.tasks.report.selection import filter_rows

FALLBACK_ESTIMATORS = ("linear", "reported")  # `combined` and `calibrated` may have no model of their own


def get_leading_model(report: Report, outcome_name: str) -> pa.Table | None:
    """The rows of `regression` for the segment `all` under the leading estimator, or else a fallback."""
    if "regression" not in report.tables:
        return None
    models = decode_dictionaries(
        filter_rows(report.tables["regression"], segment="all", outcome=outcome_name)
    )
    for estimator in (get_headline_estimator(report), *FALLBACK_ESTIMATORS):
        if len(terms := filter_rows(models, estimator=estimator)):
            return terms
    return None
