"""Rules on the results of adjusted models and of a model audit."""

from collections.abc import Collection

from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.validation.rule import Rule, Stage


def check_weak_groups(
    *, outcome: str, weak_groups: Collection[str], raw_weak_groups: Collection[str]
) -> Parameters | None:
    """The proxy identifies a group's raw gap, and only bounds its adjusted gap."""
    return {"outcome": outcome} if set(weak_groups) - set(raw_weak_groups) else None


CONTROLS_ABSORB_PROXY = Rule(
    code="controls_absorb_proxy",
    stage=Stage.report,
    severity=Severity.warning,
    check=check_weak_groups,
    message="{outcome}: the controls take out most of what the proxy says of some groups, so their ranges are "
    "very wide. Leave out any control that describes the geography.",
)


def check_credit_score_control(*, control_roles: Collection[str]) -> Parameters | None:
    """A gap is adjusted, and no control has the role `credit_score`."""
    return None if "credit_score" in control_roles else {}


NO_CREDIT_SCORE = Rule(
    code="no_credit_score",
    stage=Stage.report,
    severity=Severity.warning,
    check=check_credit_score_control,
    message="No credit score is among the controls (public HMDA has none), so part of an adjusted gap may be "
    "due to it. If a control is a credit score, declare it with --column credit_score=HEADER.",
)


def check_cutoff(*, cutoff: float, has_both_decisions: bool) -> Parameters | None:
    """The audited cut-off approves every score or none."""
    return None if has_both_decisions else {"cutoff": cutoff}


CUTOFF_OUTSIDE_SCORES = Rule(
    code="cutoff_outside_scores",
    stage=Stage.report,
    severity=Severity.warning,
    check=check_cutoff,
    message="The cut-off, {cutoff:g}, approves every score or none. Check that it is on their scale.",
)


def check_model_direction(
    *, repaid_rate: float, defaulted_rate: float, standard_error: float, z_threshold: float
) -> Parameters | None:
    """The model approves defaulters more often than repayers, by over `z_threshold` standard errors."""
    if defaulted_rate - repaid_rate <= z_threshold * standard_error:
        return None
    return {"repaid_rate": repaid_rate, "defaulted_rate": defaulted_rate}


INVERTED_MODEL = Rule(
    code="inverted_model",
    stage=Stage.report,
    severity=Severity.warning,
    thresholds={"z_threshold": 3},
    check=check_model_direction,
    message="The model approves {defaulted_rate:.0%} of those who defaulted, and only {repaid_rate:.0%} of those "
    "who repaid. Check for --approve-above swapped with --approve-below, or --repaid with --defaulted.",
)


def check_challenger_direction(
    *, column: str, correlation: float, row_count: float, z_threshold: float
) -> Parameters | None:
    """A challenger declares no direction, and its rank correlation with the champion is significantly negative."""
    is_reversed = correlation * row_count**0.5 < -z_threshold
    return {"column": column, "correlation": correlation} if is_reversed else None


REVERSED_CHALLENGER = Rule(
    code="reversed_challenger",
    stage=Stage.outcomes,
    severity=Severity.error,
    thresholds={"z_threshold": 3},
    check=check_challenger_direction,
    message="The score {column!r} runs opposite to the champion (rank correlation {correlation:.2f}). Declare its "
    "direction: --field {column}:higher_is_better=true if a higher score is approved, or false if a lower one is.",
)


def check_outcome_note(*, outcomes: Collection[str], note: str | None) -> Parameters | None:
    """An outcome was not compared, or a control was left out of its model, adds nothing or determines it."""
    return {"outcomes": ", ".join(outcomes), "note": note} if note else None


OUTCOME_NOTE = Rule(
    code="outcome_note",
    stage=Stage.report,
    severity=Severity.warning,
    affects_findings=False,
    check=check_outcome_note,
    message="{outcomes}: {note}",
)
