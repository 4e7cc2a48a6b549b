"""`proxygap remediate`: the fund and the payee list for an adverse gap in a rate."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow as pa

from proxygap.flows.pipeline import analyze_applications, ignore_progress
from proxygap.flows.steps import wrap_with_logging
from proxygap.tasks.analyses.remediation.adverse_gaps import select_adverse_gaps
from proxygap.tasks.analyses.remediation.contracts import iterate_contracts
from proxygap.tasks.analyses.remediation.fund import Fund, compute_fund, list_payees
from proxygap.tasks.analyses.remediation.wording import describe_remediation, wrap_paragraphs
from proxygap.tasks.common.database import open_database
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.common.paths import validate_not_input
from proxygap.tasks.domain.column_spec import SHOWN_COLUMN_PREFIX
from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.options import RemediationOptions
from proxygap.tasks.domain.roles import FULL_NAME_ROLES
from proxygap.tasks.formats.export import validate_output_file, write_rows
from proxygap.tasks.geography.geocoder_factory import make_geocoder
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.loading import Input, Progress, load_applications, open_tables
from proxygap.tasks.report.warnings import list_warnings
from proxygap.tasks.study import Study
from proxygap.tasks.validation import contracts as rules
from proxygap.tasks.validation.registry import format_issues

PAYEE_NAME_ROLES = ("first_name", "last_name", *FULL_NAME_ROLES)


class _ContractStudy(Study):
    """A study that also reads each contract's terms, which `run` on the same study file does not need."""

    @property
    def contract_columns(self) -> dict[str, str]:
        return self.remediation.columns_by_flag


@dataclass(frozen=True, kw_only=True)
class Remediation:
    fund: Fund
    paragraphs: list[str]  # the summary
    payees: Iterator[pa.Table]  # at least one chunk; it reads from the open database

    @property
    def summary(self) -> str:
        return wrap_paragraphs(self.paragraphs)


def write_payees(payees: Iterable[pa.Table], remediation: Remediation, output_path: Path) -> None:
    write_rows(payees, output_path, is_private=True, notes=remediation.paragraphs)


@contextmanager
def open_remediation(
    study: Study, inputs: Sequence[Input], output_path: Path | None, progress: Progress = ignore_progress
) -> Iterator[Remediation]:
    """Run the study on `inputs` without writing a report, and amortize its adverse gaps.

    `output_path` is only validated, so that a mistake in it stops the run before the inputs are read.
    """
    _validate_settings(study)
    if output_path:
        validate_not_input(output_path, inputs, content="payee list")
        validate_output_file(output_path, overwrite=study.overwrite)
    options, shown_headers = study.remediation, {}

    def select_text_columns(columns: ColumnMapping) -> dict[str, int]:
        flags = dict.fromkeys(filter(columns.is_unambiguous, PAYEE_NAME_ROLES), "--column")
        names = [*PAYEE_NAME_ROLES, *options.show]
        flags |= dict.fromkeys(options.show, "--show")
        indices = {}
        for name, flag in flags.items():
            column = f"{SHOWN_COLUMN_PREFIX}{names.index(name)}"
            indices[column], shown_headers[column] = columns.get_column_index(name, flag), name
        return indices

    overall_study = _ContractStudy.model_construct(**dict(study)).model_copy(update={"by": []})
    with open_database() as database:
        applications = wrap_with_logging(load_applications)(
            database,
            open_tables(inputs, overall_study, progress),
            overall_study,
            make_geocoder=make_geocoder,
            select_text_columns=select_text_columns,
        )
        report = analyze_applications(applications, list, overall_study)
        gaps = select_adverse_gaps(report, options)
        read_contracts = partial(iterate_contracts, applications, gaps, study, options)
        fund = wrap_with_logging(compute_fund)(read_contracts(), gaps, options)
        warnings = [*format_issues(_check_contracts(fund, options)), *list_warnings(report)]
        source_names = [source.name for source in applications.sources]
        yield Remediation(
            fund=fund,
            paragraphs=describe_remediation(fund, study, options, warnings),
            payees=(
                list_payees(batch, gaps, options, source_names=source_names, shown_headers=shown_headers)
                for batch in read_contracts()
            ),
        )


def _validate_settings(study: Study) -> None:
    options = study.remediation
    required = {
        "--outcome COLUMN (the markup or rate whose gap is repaid)": study.outcomes,
        "--amount COLUMN (the amount financed)": options.amount,
        "--term COLUMN (in months)": options.term,
        "--rate COLUMN (the annual contract rate)": options.rate,
        "--rate-unit percent, basis_points or proportion": options.rate_unit,
    }
    if missing := [flag for flag, value in required.items() if not value]:
        raise InputError(f"remediate also needs: {'; '.join(missing)}.")
    if len(study.outcomes) > 1 or len(study.attributes) > 1:
        raise InputError("remediate repays one gap at a time. Give one --outcome and one --attribute.")
    if study.weight:
        raise InputError(
            "remediate needs one row per contract, so it takes no `weight`. Use the loan-level file."
        )


def _check_contracts(fund: Fund, options: RemediationOptions) -> list[Issue]:
    """Return the warnings. Raises InputError if no contract is usable, or the units cannot be right."""
    largest_gap = fund.gaps.rate_gaps[0].max(initial=0)
    return [
        *rules.NO_USABLE_CONTRACT.evaluate(usable_count=fund.contract_count - fund.incomplete_count),
        *rules.GAP_EXCEEDS_RATE.evaluate(column=options.rate, gap=largest_gap, mean_rate=fund.mean_rate),
        *rules.UNUSUAL_RATES.evaluate(column=options.rate, mean_rate=fund.mean_rate),
        *rules.SHORT_TERMS.evaluate(column=options.term, mean_term=fund.mean_term),
        *rules.INCOMPLETE_CONTRACTS.evaluate(count=fund.incomplete_count),
        *rules.UNGROUPED_CONTRACTS.evaluate(count=fund.ungrouped_count),
    ]
