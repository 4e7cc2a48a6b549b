"""Which figures are suppressed, and the note that gives the reason. Masks broadcast to (groups, segments)."""

from collections.abc import Sequence

import numpy as np

from proxygap.tasks.common.arrays import Flags, Floats
from proxygap.tasks.domain.minimum_counts import MIN_PROXY_APPLICATIONS, MIN_REPORTED_APPLICATIONS
from proxygap.tasks.domain.notes import REFERENCE_NOTES, Note
from proxygap.tasks.estimators.gaps import INTERVAL_SUFFIXES, EstimateArrays

Notes = list[tuple[Flags, Note]]

ROUNDING_TOLERANCE = 1e-9
RATIOS = ("approval_ratio", "denial_odds_ratio")


def check_minimum_counts(applications: Floats, *, uses_proxy: Flags, is_ruled_out: Flags) -> Notes:
    """The reasons to suppress a group's rate. `uses_proxy` has one element per segment."""
    return [
        (
            ~uses_proxy & (applications < MIN_REPORTED_APPLICATIONS - ROUNDING_TOLERANCE),
            Note.too_few_reported,
        ),
        (uses_proxy & (applications < MIN_PROXY_APPLICATIONS - ROUNDING_TOLERANCE), Note.too_few),
        (uses_proxy & is_ruled_out, Note.ruled_out),
    ]


def add_reference_reasons(reasons: Notes, reference: int) -> Notes:
    """The reasons to suppress a gap, which needs the rates of both groups."""
    return [*reasons, *((mask[reference], REFERENCE_NOTES[note]) for mask, note in reasons)]


def flag_ruled_out_groups(reported_count: Floats, unreported_count: Floats, is_reportable: Flags) -> Flags:
    """True where a group would be under the proxy minimum even if every unreported application belonged to it.

    A group that the inputs cannot report is ruled out only in segments with no unreported application.
    """
    is_under_minimum = reported_count + unreported_count < MIN_PROXY_APPLICATIONS
    return is_under_minimum & (is_reportable | (unreported_count == 0))


def restrict_rates(figures: EstimateArrays, *, is_adjusted: bool) -> tuple[EstimateArrays, Notes]:
    """The rates of a binary outcome within their possible range, and the reason to suppress the others."""
    clipped, is_impossible = _clip_to_range(figures, "rate", -1 if is_adjusted else 0)
    return clipped, [(is_impossible, Note.impossible_rate)]


def restrict_gaps(figures: EstimateArrays) -> tuple[EstimateArrays, Notes]:
    """The gaps of a binary outcome within their possible range, and the reason to suppress the others."""
    clipped, is_impossible = _clip_to_range(figures, "gap", -1)
    for name in figures.keys() & {"prediction_low", "prediction_high"}:
        clipped[name] = figures[name].clip(-1, 1)
    return clipped, [(is_impossible, Note.impossible_gap)]


def restrict_ratios(figures: EstimateArrays, reference: int) -> tuple[EstimateArrays, Notes]:
    """Remove the ratios of a raw binary outcome that rest on an impossible rate. The gap itself stays."""
    is_impossible = _flag_out_of_range(figures, "rate", 0)
    if not is_impossible.any():
        return figures, []
    is_impossible = is_impossible | is_impossible[reference]
    names = [f"{ratio}{suffix}" for ratio in RATIOS for suffix in INTERVAL_SUFFIXES]
    return figures | _mask_figures(figures, names, is_impossible), [(is_impossible, Note.impossible_ratio)]


def suppress_figures(figures: EstimateArrays, names: Sequence[str], reasons: Notes) -> EstimateArrays:
    """The figures in `names`, with NaN wherever one of `reasons` applies. Counts are never suppressed."""
    is_suppressed = np.zeros(figures["applications"].shape, bool)
    for mask, _ in reasons:
        is_suppressed |= mask
    return _mask_figures(figures, names, is_suppressed) | {"applications": figures["applications"]}


def _mask_figures(figures: EstimateArrays, names: Sequence[str], mask: Flags) -> EstimateArrays:
    factor = np.where(mask, np.nan, 1)
    return {name: figures[name] * factor for name in names if name in figures}


def _flag_out_of_range(figures: EstimateArrays, name: str, minimum: float) -> Flags:
    if name not in figures:  # `bounds` has no point estimate
        return np.zeros(figures["applications"].shape, bool)
    return (figures[name] < minimum - ROUNDING_TOLERANCE) | (figures[name] > 1 + ROUNDING_TOLERANCE)


def _clip_to_range(figures: EstimateArrays, name: str, minimum: float) -> tuple[EstimateArrays, Flags]:
    """Clip `name` and its interval to [`minimum`, 1], and flag the points that exceed it by more than rounding."""
    columns = [name + suffix for suffix in INTERVAL_SUFFIXES if name + suffix in figures]
    clipped = {column: figures[column].clip(minimum, 1) for column in columns}
    return figures | clipped, _flag_out_of_range(figures, name, minimum)
