"""The samples of one outcome, and the segments in which missingness differs by outcome."""

from dataclasses import dataclass

from proxygap.tasks.common.arrays import Flags, Floats
from proxygap.tasks.estimators.sample import Sample


@dataclass(frozen=True, kw_only=True)
class DifferentialMissingness:
    """Per segment, whether the two values of a binary outcome differ in the share of missing inputs."""

    in_names: Flags
    in_proxy: Flags
    is_proxy_coverage_insufficient: Flags
    is_report_coverage_insufficient: Flags


@dataclass(frozen=True, kw_only=True)
class OutcomeSamples:
    """One outcome's rows, under each weighting. Samples that need no separate weights are the same object."""

    unweighted: Sample
    reweighted: Sample  # with nonresponse weights, and probabilities conditioned on the subset
    for_combined: Sample  # as `reweighted`, with nonresponse weights among the unreported rows only
    for_backtest: Sample  # as `reweighted`, with nonresponse weights among the labeled rows only
    missingness: DifferentialMissingness
    design_effect: Floats | float  # of repeat customers on a reported group's mean; (groups, segments)
    is_adjusted_binary: bool
