"""Stream the originated contracts with their probabilities and overcharges."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from proxygap.tasks.analyses.remediation.adverse_gaps import AdverseGaps
from proxygap.tasks.analyses.remediation.amortization import compute_overcharge
from proxygap.tasks.common.arrays import Flags, Floats
from proxygap.tasks.domain.applications import Applications
from proxygap.tasks.domain.column_spec import select_specs
from proxygap.tasks.domain.options import RATE_UNITS, AttributeOptions, RemediationOptions
from proxygap.tasks.domain.roles import PROBABILITY_COLUMN_BY_GROUP
from proxygap.tasks.domain.statuses import ApplicationStatus
from proxygap.tasks.report.selection import to_floats

CONTRACT_BATCH_ROWS = 1 << 16


@dataclass(frozen=True, kw_only=True)
class ContractBatch:
    """The last axis of each array is contracts. The groups are those with an adverse finding."""

    rows: pa.Table  # of select_contracts.sql
    amount: Floats
    term: Floats  # in months
    rate: Floats  # in the column's unit
    is_complete: Flags  # whether the amount, term and rate are usable
    has_group: Flags  # whether there is a reported group or a proxy
    probabilities: Floats  # (groups, contracts); 0 or 1 for a reported group, and 0 without `has_group`
    overcharges: Floats  # (3, groups, contracts), at `AdverseGaps.rate_gaps`; NaN without `is_complete`


def iterate_contracts(
    applications: Applications, gaps: AdverseGaps, attribute: AttributeOptions, options: RemediationOptions
) -> Iterator[ContractBatch]:
    """At least one batch of the contracts that have the outcome, in input order. The view `scored` must exist."""
    (outcome_spec,) = select_specs(applications.column_specs, "outcome")
    term_columns = [spec.column for spec in select_specs(applications.column_specs, "contract")]
    probability_columns = [PROBABILITY_COLUMN_BY_GROUP[group] for group in attribute.groups]
    group_indices = np.array([attribute.groups.index(group) for group in gaps.groups], int)
    assert options.rate_unit is not None
    rate_scale = RATE_UNITS[options.rate_unit]

    def build_batch(rows: pa.Table) -> ContractBatch:
        rows = rows.filter(~np.isnan(to_floats(rows[outcome_spec.column])))
        amount, term, rate = (to_floats(rows[name]) for name in term_columns)
        is_complete = (amount > 0) & (term >= 1) & (rate >= 0)
        proxy = np.array(
            [
                to_floats(rows[name]) if name in rows.column_names else np.full(len(rows), np.nan)
                for name in probability_columns
            ]
        )
        reported = rows["reported"].to_numpy()
        probabilities = np.where(reported >= 0, reported == group_indices[:, None], proxy[group_indices])
        return ContractBatch(
            rows=rows,
            amount=amount,
            term=term,
            rate=rate,
            is_complete=is_complete,
            has_group=(reported >= 0) | ~np.isnan(proxy[0]),
            probabilities=np.nan_to_num(probabilities),
            overcharges=compute_overcharge(
                amount=amount,
                term=np.where(is_complete, term, np.nan),
                rate=rate * rate_scale,
                gap=gaps.rate_gaps[:, :, None],
                expected_life=options.expected_life,
            ),
        )

    reader = applications.database.stream_query(
        "analyses/select_contracts",
        CONTRACT_BATCH_ROWS,
        originated=int(ApplicationStatus.originated),
        output_columns=[outcome_spec.column, *term_columns, *probability_columns],
    )
    yield build_batch(reader.schema.empty_table())
    for batch in reader:
        yield build_batch(pa.table(batch))
