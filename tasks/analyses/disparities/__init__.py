"""The disparity study: each outcome's rates and gaps under every estimator."""

from proxygap.tasks.analyses.declaration import Analysis
from proxygap.tasks.analyses.disparities.backtest import build_backtest_tables
from proxygap.tasks.analyses.disparities.derived_columns import finalize_disparities
from proxygap.tasks.analyses.disparities.estimator_sections import (
    build_estimator_section,
    build_rate_section,
    build_threshold_section,
    tabulate_estimator_assumptions,
)
from proxygap.tasks.analyses.disparities.outcome_sections import build_outcome_sections
from proxygap.tasks.analyses.disparities.regression_section import build_regression_section
from proxygap.tasks.analyses.disparities.schema import COLUMNS, TABLES
from proxygap.tasks.analyses.disparities.segment_section import build_segment_section
from proxygap.tasks.analyses.disparities.sensitivity_sections import (
    build_person_share_section,
    build_unreported_section,
)
from proxygap.tasks.analyses.disparities.tables import build_estimate_tables
from proxygap.tasks.outcomes.definitions import list_outcomes
from proxygap.tasks.report.sections import Presentation

ANALYSIS = Analysis(
    purposes=("outcome", "category", "control"),
    define_outcomes=lambda options, specs, all_rows: list_outcomes(options, specs),
    tables=TABLES,
    columns=COLUMNS,
    outcome_steps=(build_estimate_tables, build_backtest_tables),
    finalizers={"disparities": finalize_disparities},
    presentation=Presentation(
        result_sections=(build_outcome_sections, build_segment_section),
        estimator_sections=(build_estimator_section, build_threshold_section),
        diagnostic_sections=(
            build_person_share_section,
            build_unreported_section,
            build_regression_section,
            build_rate_section,
        ),
        method_tables=(tabulate_estimator_assumptions,),
    ),
)
