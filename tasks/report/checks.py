"""Evaluate the rules whose inputs are one attribute's report tables and manifest, in either format."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from proxygap.tasks.domain.issue import Issue
from proxygap.tasks.domain.notes import ONE_SIDED_REPORT_NOTES, Note
from proxygap.tasks.domain.proxy_method import ProxyMethod
from proxygap.tasks.report.manifest import Manifest, RecordedSettings
from proxygap.tasks.report.selection import filter_rows, select_overall_rows
from proxygap.tasks.validation import (
    decision_coverage,
    differential_missingness,
    duplicates,
    model_results,
    proxy_coverage,
    reported_groups,
    unused_input,
)

Tables = Mapping[str, pa.Table]

CHECKED_TABLES = ("outcomes", "rates", "disparities", "proxy_basis", "accounting", "tracts")
# These rules were evaluated during estimation, and their failures are recorded as notes.
MISSINGNESS_RULES = {
    Note.one_sided_proxy: differential_missingness.ONE_SIDED_PLACES,
    Note.one_sided_names: differential_missingness.ONE_SIDED_NAMES,
    Note.reweighted: differential_missingness.UNEVEN_PLACES,
} | dict.fromkeys(ONE_SIDED_REPORT_NOTES, differential_missingness.ONE_SIDED_REPORTS)
REPORTING_RULES = (
    reported_groups.ONE_GROUP_REPORTS,
    reported_groups.UNLIKE_REPORTS,
    reported_groups.FEW_REPORTS,
)
CATEGORY_MODEL_NOTE = "A control is left out, or determines the category on some rows. See outcomes.parquet."
# A finding does not repeat these, since each is also a warning.
WARNED_NOTES = (*MISSINGNESS_RULES, Note.one_group_reports, Note.unlike_reports, Note.few_reports)


def check_report(
    tables: Tables, manifest: Manifest, *, control_roles: Sequence[str | None]
) -> Iterator[Issue]:
    """`tables` holds `findings`, and those of `CHECKED_TABLES` that the report has."""
    outcomes = {row["outcome"]: row for row in tables["outcomes"].to_pylist() if row["deviation"] is not None}
    rates = select_overall_rows(tables["rates"])
    yield from _check_notes(rates)
    yield from _list_outcome_notes(tables["outcomes"].to_pylist())
    yield from _check_adjusted_outcomes(tables, outcomes, control_roles)
    yield from _check_audit(outcomes, manifest.settings)
    yield from _check_input(tables, manifest)
    yield from _check_proxy(tables, manifest.proxy)

    main_outcome = next(iter(outcomes.values()))
    reported_rates = [row for row in rates if row["estimator"] == "reported"]
    if manifest.proxy == ProxyMethod.none:
        yield from reported_groups.UNREPORTED_EXCLUDED.evaluate(
            attribute=manifest.attribute,
            reported_count=sum(
                row["applications"] or 0
                for row in reported_rates
                if row["outcome"] == main_outcome["outcome"]
            ),
            total_count=main_outcome["applications"],
        )
    yield from reported_groups.NO_REPORTED_HISPANIC.evaluate(
        hispanic_counts=[
            row["applications"] for row in reported_rates if row["applicant_group"] == "hispanic"
        ]
    )


def _check_notes(rates: list[dict[str, Any]]) -> Iterator[Issue]:
    """One issue per rule, which lists the outcomes that fail it."""
    issues: dict[str, Issue] = {}
    outcomes_by_code: dict[str, dict[str, None]] = {}
    for outcome, note in dict.fromkeys((row["outcome"], row["note_code"]) for row in rates):
        failures = [issue for rule in REPORTING_RULES for issue in rule.evaluate(note_codes=[note])]
        if rule := MISSINGNESS_RULES.get(note):
            failures.append(Issue(code=rule.code, severity=rule.severity))
        for issue in failures:
            issues[issue.code] = issue
            outcomes_by_code.setdefault(issue.code, {})[outcome] = None
    for code, issue in issues.items():
        yield replace(issue, parameters={"affected_outcomes": list(outcomes_by_code[code])})


def _list_outcome_notes(outcomes: list[dict[str, Any]]) -> Iterator[Issue]:
    """The notes on the models of a column's categories are many, so they are given as one reference."""
    outcomes = [
        row | {"note": CATEGORY_MODEL_NOTE}
        if row["note"] and row["kind"] == "category" and row["controls"]
        else row
        for row in outcomes
    ]
    for note in dict.fromkeys(row["note"] for row in outcomes if row["note"]):
        names = [row["outcome"] for row in outcomes if row["note"] == note]
        yield from model_results.OUTCOME_NOTE.evaluate(outcomes=names, note=note)


def _check_adjusted_outcomes(
    tables: Tables, outcomes: Mapping[str, Any], control_roles: Sequence[str | None]
) -> Iterator[Issue]:
    adjusted_outcomes = [row for row in outcomes.values() if row["adjusts"]]
    for row in adjusted_outcomes:
        weak_findings = select_overall_rows(
            tables["findings"], outcome=row["outcome"], note_code=Note.weak_proxy
        )
        raw_weak_gaps = select_overall_rows(
            tables["disparities"], outcome=row["adjusts"], note_code=Note.weak_proxy
        )
        yield from model_results.CONTROLS_ABSORB_PROXY.evaluate(
            outcome=row["outcome"],
            weak_groups=[finding["applicant_group"] for finding in weak_findings],
            raw_weak_groups=[gap["applicant_group"] for gap in raw_weak_gaps],
        )
    if adjusted_outcomes:
        yield from model_results.NO_CREDIT_SCORE.evaluate(control_roles=control_roles)


def _check_audit(outcomes: Mapping[str, Any], settings: RecordedSettings) -> Iterator[Issue]:
    for cutoff in (settings.approve_above, settings.approve_below):
        if cutoff is not None:
            yield from model_results.CUTOFF_OUTSIDE_SCORES.evaluate(
                cutoff=cutoff, has_both_decisions="model_approval" in outcomes
            )
    repaid, defaulted = outcomes.get("true_positive_rate"), outcomes.get("false_positive_rate")
    if repaid and defaulted:
        variance = sum(row["deviation"] ** 2 / row["applications"] for row in (repaid, defaulted))
        yield from model_results.INVERTED_MODEL.evaluate(
            repaid_rate=repaid["mean"], defaulted_rate=defaulted["mean"], standard_error=math.sqrt(variance)
        )


def _check_input(tables: Tables, manifest: Manifest) -> Iterator[Issue]:
    yield from duplicates.REPEATED_ROWS.evaluate(share=manifest.repeated_share)
    yield from unused_input.WHERE_UNMATCHED.evaluate(unmatched_conditions=manifest.where_unmatched)
    yield from unused_input.WHERE_EXCLUDES_FILE.evaluate(excluded_names=manifest.where_left_out)
    yield from unused_input.CO_APPLICANT_UNUSED.evaluate(unused_headers=manifest.unused_co_applicant_columns)
    yield from decision_coverage.COMPANIES_EXCLUDED.evaluate(
        company_count=sum(filter_rows(tables["accounting"], status="non_natural_person")["rows"].to_pylist()),
        share=manifest.firm_share,
    )


def _check_proxy(tables: Tables, proxy: ProxyMethod) -> Iterator[Issue]:
    bases = tables["proxy_basis"].to_pylist()
    decided_count = sum(row["rows"] for row in bases)
    unlisted_bases = [row for row in bases if row["names_used"] == "none"]
    if proxy in (ProxyMethod.bisg, ProxyMethod.bifsg):
        yield from proxy_coverage.UNLISTED_NAMES.evaluate(
            unlisted_count=sum(row["rows"] for row in unlisted_bases), decided_count=decided_count
        )
    if proxy.uses_census:
        yield from proxy_coverage.COARSE_PLACES.evaluate(
            coarse_count=sum(
                row["rows"] for row in unlisted_bases if row["place_level"] in ("county", "none")
            ),
            decided_count=decided_count,
        )
    if (tracts := tables.get("tracts")) is not None:
        yield from proxy_coverage.CONCENTRATED_TRACTS.evaluate(
            tract_count=len(tracts),
            pooled_count=len(filter_rows(tracts, is_pooled=True)),
            empty_count=len(filter_rows(tracts, applications=0)),
        )
