"""Rules on the contracts of a remediation."""

from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.validation.rule import Rule, Stage


def check_usable_contracts(*, usable_count: int) -> Parameters | None:
    """No originated contract has the outcome, a positive amount, a term of a month or more, and a rate."""
    return None if usable_count else {}


NO_USABLE_CONTRACT = Rule(
    code="no_usable_contract",
    stage=Stage.remediation,
    severity=Severity.error,
    check=check_usable_contracts,
    message="No originated contract has the outcome, an amount, a term and a rate. Check --amount, --term and --rate.",
)


def check_gap_against_rate(*, column: str, gap: float, mean_rate: float) -> Parameters | None:
    """In the declared units, an adverse gap exceeds the mean contract rate."""
    return {"column": column, "gap": gap, "mean_rate": mean_rate} if gap > mean_rate else None


GAP_EXCEEDS_RATE = Rule(
    code="gap_exceeds_rate",
    stage=Stage.remediation,
    severity=Severity.error,
    check=check_gap_against_rate,
    message="The gap, {gap:.2%}, is larger than the mean of {column}, {mean_rate:.2%}. Check --rate, or give the "
    "outcome's own unit with --outcome-unit.",
)


def check_mean_rate(*, column: str, mean_rate: float, min_rate: float, max_rate: float) -> Parameters | None:
    """In the declared unit, the mean annual rate is a proportion under `min_rate` or over `max_rate`."""
    return None if min_rate <= mean_rate <= max_rate else {"column": column, "mean_rate": mean_rate}


UNUSUAL_RATES = Rule(
    code="unusual_rates",
    stage=Stage.remediation,
    severity=Severity.warning,
    thresholds={"min_rate": 0.005, "max_rate": 1},
    check=check_mean_rate,
    message="The mean of {column} is {mean_rate:.2%} a year. Check --rate-unit.",
)


def check_mean_term(*, column: str, mean_term: float, min_term: float) -> Parameters | None:
    """The mean term is under `min_term`, so it may be in years."""
    return {"column": column, "mean_term": mean_term} if mean_term < min_term else None


SHORT_TERMS = Rule(
    code="short_terms",
    stage=Stage.remediation,
    severity=Severity.warning,
    thresholds={"min_term": 12},
    check=check_mean_term,
    message="The mean of {column} is {mean_term:.1f} months. If it is in years, add --field {column}:scale=12.",
)


def check_incomplete_contracts(*, count: int) -> Parameters | None:
    """A contract has the outcome, and lacks a positive amount, a term of a month or more, or a rate of 0 or more."""
    return {"count": count} if count else None


INCOMPLETE_CONTRACTS = Rule(
    code="incomplete_contracts",
    stage=Stage.remediation,
    severity=Severity.warning,
    check=check_incomplete_contracts,
    message="The fund leaves out {count:,} contracts that lack a usable amount, term or rate. Any payee among them "
    "is listed with a blank overcharge.",
)


def check_ungrouped_contracts(*, count: int) -> Parameters | None:
    """A contract has neither a reported group nor a proxy."""
    return {"count": count} if count else None


UNGROUPED_CONTRACTS = Rule(
    code="ungrouped_contracts",
    stage=Stage.remediation,
    severity=Severity.warning,
    check=check_ungrouped_contracts,
    message="The fund leaves out {count:,} contracts that have neither a reported group nor a proxy.",
)
