"""The declaration of an estimator, and its result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

from proxygap.tasks.common.arrays import Flags
from proxygap.tasks.domain.notes import Note
from proxygap.tasks.estimators.gaps import EstimateArrays
from proxygap.tasks.estimators.group_terms import GroupTerms
from proxygap.tasks.estimators.inputs import EstimatorInputs


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """One estimator's result for one outcome. Each mask broadcasts to (groups, segments)."""

    estimator: str  # the key in `ESTIMATORS`
    threshold: float | None = None
    figures: EstimateArrays
    notes: Sequence[tuple[Flags, Note]] = ()
    suppression_reasons: Sequence[tuple[Flags, Note]] = ()


class ErrorDecomposition(Enum):
    """How the table `bias` splits an estimator's backtest error."""

    assignment = auto()  # into dropped and misassigned applications
    weighting = auto()  # into within-area covariance and miscalibration


@dataclass(frozen=True, kw_only=True)
class Estimator:
    """An entry of the registry. Other code reads these properties, and does not test `name`."""

    name: str
    description: str
    assumption: str
    display_order: int  # ascending, on the page and in the workbook
    compute_estimates: Callable[[EstimatorInputs], list[Estimate]]
    needs_proxy: bool = True
    needs_reported: bool = False
    has_point_estimate: bool = True  # otherwise it gives only the limits of a range
    has_bounded_rates: bool = True  # its rates of a binary outcome are within [0, 1]
    error_decomposition: ErrorDecomposition | None = None
    regression_terms: GroupTerms | float | None = None  # its model in the table `regression`

    @property
    def is_ground_truth(self) -> bool:
        """Whether it uses reported groups alone, so that a backtest measures the other estimators against it."""
        return self.needs_reported and not self.needs_proxy

    @property
    def imputes_unreported(self) -> bool:
        """Whether it uses the proxy only for unreported groups, and so equals the ground truth if there are none."""
        return self.needs_reported and self.needs_proxy
