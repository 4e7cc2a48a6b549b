"""The text that explains a file review worksheet, on its first sheet and on the terminal."""

from importlib.metadata import version
from typing import NamedTuple

import pyarrow.compute as pc

from proxygap.tasks.domain.groups import GROUP_LABELS
from proxygap.tasks.domain.options import ReviewOptions, StudyOptions
from proxygap.tasks.domain.worksheet import Section, Worksheet

PURPOSE = (
    "This worksheet lists loan files to pull and compare. A pair is a question for the reviewer, not a finding: the "
    "files may differ in ways that the data do not show. It holds applicant-level data, so keep it confidential."
)


class SectionText(NamedTuple):
    title: str
    meaning: str


SECTION_TEXTS = {
    Section.pair: SectionText(
        "Pairs",
        "A protected-group denial (target), above a control-group approval that is no better qualified.",
    ),
    Section.unmatched_outlier: SectionText(
        "Unmatched outliers",
        "Protected-group denials that the model expects to be approved, with no comparator.",
    ),
    Section.reverse_pair: SectionText(
        "Reverse pairs",
        "A control-group denial, above a protected-group approval that is no better qualified: a check against "
        "cherry-picking.",
    ),
    Section.unassigned_outlier: SectionText(
        "Unassigned outliers",
        "Denials that the model expects to be approved, of applicants assigned to no group.",
    ),
    Section.price_outlier: SectionText(
        "Price outliers", "Protected-group loans priced worse than predicted."
    ),
    Section.other_price_outlier: SectionText(
        "Other price outliers", "Every other loan priced far from its prediction, in either direction."
    ),
}


def describe_section_size(worksheet: Worksheet, section: Section) -> str:
    """The numbers of targets and pairs in `section`, and whether the limit cut it."""
    rows = worksheet.rows.filter((pc.field("section") == section.value) & (pc.field("role") == "target"))
    size = f"{len(rows):,} listed"
    if len(rows) > rows["pair_id"].null_count:
        size = f"{pc.count_distinct(rows['rank']).as_py():,} denials in {len(rows):,} pairs"
    return f"{size} (limit reached)" if section in worksheet.truncated_sections else size


def list_rules(worksheet: Worksheet, study: StudyOptions, review: ReviewOptions) -> dict[str, str]:
    """Each rule that was applied, by its subject."""
    scope = [", ".join(worksheet.source_names)]
    scope += [f"lender {study.lender}"] if study.lender else []
    scope += [f"{name}={','.join(values)}" for name, values in study.where.items()] + study.conditions
    protected_labels = [GROUP_LABELS[group] for group in review.list_protected_groups(study)]
    assignment = "As reported. No proxy is used."
    if worksheet.has_proxy:
        assignment = (
            f"As reported or, with no report, by a proxy probability of at least {review.cutoff:g} (--cutoff). A proxy "
            "can be wrong about any one applicant, so each probability is printed."
        )
    return {
        "Input": f"{'; '.join(scope)}. Written by proxygap {version('proxygap')}.",
        "Application ids": "As in the input."
        if worksheet.has_ids
        else "The input has no id, so these are row numbers: 1 is the first row after the header, before any "
        "filter. To print an id, add --column application_id=HEADER.",
        "Groups": f"Control: {GROUP_LABELS[study.reference_group]}. Protected: {', '.join(protected_labels)}.",
        "Group assignment": assignment,
        "Comparators": f"Up to {review.comparators} for each denial, nearest first, that obey the rule of every "
        "factor. One approval may serve in several pairs.",
        "Calipers": "A required caliper always holds. If no comparator is within the preferred ones too, the nearest "
        "beyond them are listed, and marked as not within calipers.",
        "Missing values": "A blank is paired only with a blank, and a code such as Exempt only with the same code. "
        "Such factors are named under missing factors: compare them in the files.",
        "Banded values": "A band such as 20%-<30% counts as its midpoint, and one such as >60% as just past its limit. "
        "Two values in one band count as equal.",
        "Ranking": "Rank 1 is hardest to explain: the lowest predicted probability of denial, from a logit on the "
        "controls with no group term. Ties go to the stronger factors.",
        "Outliers": f"A denial with a predicted probability under {review.outlier_probability:g}, or a price more than "
        f"{review.outlier_deviations:g} standard deviations from its prediction."
        + ("" if study.outcomes else " No price was reviewed: name one with --outcome."),
        "Limit": f"The first {review.limit:,} targets of each section (--limit). Unmatched outliers are listed down to "
        "the rank at which the pairs reach the limit.",
    }


def format_review_summary(worksheet: Worksheet, study: StudyOptions, review: ReviewOptions) -> str:
    """The sections' sizes, the rules and the notes, with no applicant-level value."""
    lines = [
        f"{SECTION_TEXTS[section].title}: {describe_section_size(worksheet, section)}"
        for section in worksheet.sections
    ]
    lines.append("\nFactors")
    for rule in worksheet.factor_rules:
        details = f". Direction: {rule.direction_source}. Caliper: {rule.caliper}" if rule.caliper else ""
        lines.append(f"  {rule.column}: {rule.comparison}{details}.")
    lines += ["", *(f"{subject}: {text}" for subject, text in list_rules(worksheet, study, review).items())]
    return "\n".join([*lines, *(f"Note: {note}" for note in worksheet.notes)])
