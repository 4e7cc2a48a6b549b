"""The codes in the column `note_code`. Logic reads these, and `report/notes.py` renders them in English."""

from enum import StrEnum, auto


class Note(StrEnum):
    # Why a figure is suppressed.
    too_few = auto()
    too_few_in_reference = auto()
    too_few_reported = auto()
    too_few_reported_in_reference = auto()
    ruled_out = auto()
    ruled_out_in_reference = auto()
    impossible_rate = auto()
    impossible_gap = auto()
    undetermined = auto()
    unidentified = auto()
    unfitted_threshold = auto()
    one_sided_proxy = auto()
    one_sided_reports_suppressed = auto()
    # How to read a figure.
    weak_proxy = auto()
    no_proxy_odds_ratio = auto()
    impossible_ratio = auto()
    exact_test = auto()
    welch_test = auto()
    reweighted = auto()
    one_sided_names = auto()
    one_sided_reports = auto()
    one_sided_reports_fallback = auto()
    one_group_reports = auto()
    few_reports = auto()
    unlike_reports = auto()
    # On a model's term or input.
    base_level = auto()
    separated = auto()
    jointly_separated = auto()
    collinear = auto()
    proxy_input = auto()


# The note on a gap, by the note on its reference group's rate.
REFERENCE_NOTES = {
    Note.too_few: Note.too_few_in_reference,
    Note.too_few_reported: Note.too_few_reported_in_reference,
    Note.ruled_out: Note.ruled_out_in_reference,
}
SMALL_COUNT_NOTES = (
    Note.too_few,
    Note.too_few_in_reference,
    Note.too_few_reported,
    Note.too_few_reported_in_reference,
)
ONE_SIDED_REPORT_NOTES = (
    Note.one_sided_reports,
    Note.one_sided_reports_suppressed,
    Note.one_sided_reports_fallback,
)
