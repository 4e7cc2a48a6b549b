"""The Python API."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Literal, TypeAlias

import pandas as pd
import pyarrow as pa

from proxygap.flows.file_review import run_review
from proxygap.flows.pipeline import run_study
from proxygap.flows.remediation import open_remediation, write_payees
from proxygap.flows.scoring import score_to_table
from proxygap.report import Report
from proxygap.tasks.analyses.remediation.wording import list_group_rows
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.common.paths import expand_user_path
from proxygap.tasks.domain.options import convert_to_list
from proxygap.tasks.ingestion.loading import Input
from proxygap.tasks.rendering.review_wording import format_review_summary
from proxygap.tasks.study import Study, make_study, nest_settings

File: TypeAlias = str | PathLike[str]
Names: TypeAlias = str | Sequence[str]


def run(
    inputs: File | pd.DataFrame | Iterable[File] | None = None,
    *,
    study: File | None = None,
    out: File | None = None,
    overwrite: bool | None = None,
    page: bool | None = None,
    excel: bool | None = None,
    csv: bool | None = None,
    institution: str | None = None,
    preparer: str | None = None,
    columns: Mapping[str, str] | None = None,
    values: Mapping[str, Mapping[Any, Any]] | None = None,
    sheet: str | None = None,
    weight: str | None = None,
    year: int | None = None,
    derive: Mapping[str, str] | None = None,
    where: Mapping[str, Any] | Names | None = None,
    attribute: Names | None = None,
    reference: str | None = None,
    co_applicants: Literal["primary", "either"] | None = None,
    controls: Names | None = None,
    bands: Mapping[str, Sequence[float]] | None = None,
    outcomes: Names | None = None,
    fields: Mapping[str, Mapping[str, Any]] | None = None,
    higher_is_better: Names | None = None,
    by: Names | None = None,
    thresholds: float | Sequence[float] | None = None,
    tolerance: float | None = None,
    outcome_tolerances: Mapping[str, float] | None = None,
    model_score: Names | None = None,
    model_decision: str | None = None,
    approve_above: float | None = None,
    approve_below: float | None = None,
    repaid: str | None = None,
    defaulted: str | None = None,
    model_inputs: Names | None = None,
    lender: str | None = None,
    market: File | Sequence[File] | None = None,
    market_areas: Names | None = None,
    peers: Names | None = None,
    branches: File | None = None,
    census: File | None = None,
    boundaries: File | None = None,
    addresses: File | Sequence[File] | None = None,
    vintage: int | None = None,
    name_list: int | None = None,
    cfpb: bool | None = None,
    **other_settings: Any,
) -> Report:
    """Estimate the gaps in loan files or a DataFrame.

    Each keyword is the study setting of that name, and overrides the `study` file. Bad input raises `InputError`, whose
    `details` lists any values that were not understood. The logger "proxygap" gets a record for each step at level
    INFO, and for each query at level DEBUG.

    Args:
        out: The report directory. Without it, nothing is written.
        overwrite, page, excel, csv: Whether to replace a report, and to write its page, workbook and CSV files.
        institution, preparer: The names in the report's heading.
        columns: The header for each role, such as `{"census_tract": "CT"}`.
        values: The meaning of your own codes, such as `{"decision": {"D": "denied"}}`.
        sheet, weight, year: A workbook's sheet, the column of application counts, and the year of undated rows.
        derive: Columns to compute, such as `{"markup": "contract_rate - buy_rate"}`.
        where: The rows to keep, such as `{"loan_purpose": 1}` or `"term <= 60"`.
        attribute, reference: Any of "race", "sex" and "age", and the control group.
        co_applicants: Whether the primary applicant's race counts, or a minority group of either applicant.
        controls, bands: The credit factors to adjust for ("hmda" means HMDA's usual ones), and your own band edges.
        outcomes: The prices, products or other columns to compare, besides approval.
        fields: Each column's declarations, such as `{"markup": {"unit": "percent"}}`.
        higher_is_better: The outcomes in which a higher value favors the applicant.
        by: The columns whose values are also reported one by one, such as a dealer or a branch.
        thresholds: Probability thresholds in addition to 0.50, 0.55 ... 0.95.
        tolerance, outcome_tolerances: The largest immaterial gap in a yes/no outcome, and in each other outcome.
        model_score: A model's score to audit, and then any challengers'.
        model_decision, approve_above, approve_below: The model's decision, as a column or as a cutoff.
        repaid, defaulted: The yes/no column of loan performance.
        model_inputs: The columns to screen as proxy variables.
        lender, market, market_areas, peers, branches: The lender and its market, for redlining.
        census, boundaries, addresses: Your own demographics, tract shapes and address index.
        vintage, name_list, cfpb: The census of the tracts and of the names, and whether to follow the CFPB's BISG.
        other_settings: Any other key of a study file. See docs/settings.md.
    """
    settings = {
        name: value for name, value in locals().items() if name not in ("inputs", "study", "other_settings")
    }
    return Report(run_study(*_resolve_inputs(inputs, study, settings | other_settings)))


def review(
    inputs: File | pd.DataFrame | Iterable[File] | None = None,
    *,
    study: File | None = None,
    out: File | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """Return the worksheet of a comparative file review, and write it to `out` if there is one.

    `settings` are those of `run`, and the keys of the study file's `[review]` table, such as `match` and `calipers`.
    The result's `attrs["summary"]` has the rules that were applied, with each factor's direction.
    """
    resolved_study, sources = _resolve_inputs(inputs, study, nest_settings("review", settings))
    worksheet = run_review(resolved_study, sources, expand_user_path(out) if out else None)
    rows: pd.DataFrame = worksheet.rows.to_pandas().astype({"pair_id": "Int32", "within_calipers": "boolean"})
    rows.attrs["summary"] = format_review_summary(worksheet, resolved_study, resolved_study.review)
    return rows


def _resolve_inputs(
    inputs: File | pd.DataFrame | Iterable[File] | None, study: File | None, settings: dict[str, Any]
) -> tuple[Study, Sequence[Input]]:
    if isinstance(inputs, pd.DataFrame):
        return make_study(study, **settings), [_reset_named_index(inputs)]
    files = None if inputs is None else [_require_path(path) for path in convert_to_list(inputs)]
    resolved_study = make_study(study, inputs=files, **settings)
    return resolved_study, resolved_study.list_input_files()


def score(source: File | pd.DataFrame, *, study: File | None = None, **settings: Any) -> pd.DataFrame:
    """Return each row with `p_white` ... `p_multiracial` and their basis. A DataFrame keeps its index."""
    if "out" in settings:
        raise InputError(
            "score returns a DataFrame and takes no `out`. Save it with its to_parquet or to_csv."
        )
    resolved_study = make_study(study, **settings)
    if not isinstance(source, pd.DataFrame):
        return score_to_table(resolved_study, expand_user_path(_require_path(source))).to_pandas()
    scores: pd.DataFrame = score_to_table(resolved_study, _reset_named_index(source)).to_pandas()
    return source.assign(**{name: scores[name].array for name in scores.columns})


@dataclass(frozen=True, kw_only=True, eq=False)
class Remediation:
    """The fund with its range, each group's part, and the payee list. Print it for the assumptions."""

    fund: float
    fund_low: float
    fund_high: float
    groups: pd.DataFrame
    payees: pd.DataFrame
    summary: str

    def __repr__(self) -> str:
        return self.summary


def remediate(
    inputs: File | pd.DataFrame | Iterable[File] | None = None,
    *,
    study: File | None = None,
    out: File | None = None,
    **settings: Any,
) -> Remediation:
    """Amortize the adverse gaps in one outcome, and write the payee list to `out` if there is one.

    `settings` are those of `run`, and the keys of the study file's `[remediation]` table. `outcomes`, `amount`,
    `term`, `rate` and `rate_unit` are required.
    """
    resolved_study, sources = _resolve_inputs(inputs, study, nest_settings("remediation", settings))
    output_path = expand_user_path(out) if out else None
    with open_remediation(resolved_study, sources, output_path) as remediation:
        payees = pa.concat_tables(remediation.payees)
    if output_path:
        write_payees([payees], remediation, output_path)
    fund, fund_low, fund_high = remediation.fund.amounts.sum(axis=1).round(2).tolist()
    return Remediation(
        fund=fund,
        fund_low=fund_low,
        fund_high=fund_high,
        groups=pd.DataFrame(list_group_rows(remediation.fund)),
        payees=payees.to_pandas(),
        summary=remediation.summary,
    )


def _require_path(value: Any) -> File:
    if not isinstance(value, str | PathLike):
        raise InputError(
            "Give a file's path or one pandas DataFrame, or give `run` several paths. Convert a Polars or "
            "Arrow table with its to_pandas, and join several DataFrames with pandas.concat."
        )
    return value


def _reset_named_index(frame: pd.DataFrame) -> pd.DataFrame:
    """A named index is a column like any other, as it is once the frame is saved."""
    index_names = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return frame.reset_index(index_names) if index_names else frame
