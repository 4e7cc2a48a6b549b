"""The codes of the findings table. Logic reads these, and `sentences` renders them in English."""

from enum import StrEnum

# The values of `kind` for one category of a column. Only the second has an adverse direction.
CATEGORY_KINDS = ("category", "adverse_category")


class FindingStatus(StrEnum):
    adverse = "adverse"
    favorable = "favorable"
    within_tolerance = "within_tolerance"
    inconclusive = "inconclusive"
    insufficient_data = "insufficient_data"


class Reason(StrEnum):
    single_estimator = "single_estimator"
    both_agree = "both_agree"
    leading_only = "leading_only"
    second_only = "second_only"
    unconfirmed = "unconfirmed"
    wide_interval = "wide_interval"
    not_flagged = "not_flagged"
    descriptive = "descriptive"
    too_few_applications = "too_few_applications"
    too_few_in_reference = "too_few_in_reference"
    suppressed = "suppressed"


class Direction(StrEnum):
    """The side of the reference group's value on which a group's value is adverse."""

    below = "lower"
    above = "higher"


class Unit(StrEnum):
    """The units that are converted for display. A study may declare any other."""

    proportion = "proportion"
    percent = "percent"
    basis_points = "basis_points"
    dollars = "dollars"
    thousands_of_dollars = "thousands_of_dollars"


class Area(StrEnum):
    """The parts of a fair-lending review, by title and in display order."""

    underwriting = "Underwriting"
    pricing = "Pricing and terms"
    steering = "Steering"
    redlining = "Redlining"
    models = "Models"
