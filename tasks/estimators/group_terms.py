"""How groups enter an estimator's regression on the controls."""

from enum import Enum, auto


class GroupTerms(Enum):
    """Where one of these is expected, a number is a threshold: an indicator of a more probable group than that."""

    reported = auto()  # an indicator of the reported group
    weights = auto()  # an indicator per group, with the row repeated for each at the group's probability
    regressors = auto()  # the probabilities themselves


PROBABILITY_TERMS = (GroupTerms.regressors, GroupTerms.weights)
