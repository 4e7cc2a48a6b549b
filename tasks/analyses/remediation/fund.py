"""Sum the contracts' overcharges into the fund, and list the payees."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from proxygap.tasks.analyses.remediation.adverse_gaps import AdverseGaps
from proxygap.tasks.analyses.remediation.contracts import ContractBatch
from proxygap.tasks.common.arrays import Flags, Floats, Integers
from proxygap.tasks.domain.column_spec import ID_TEXT_COLUMN, ROW_NUMBER_COLUMN
from proxygap.tasks.domain.options import RATE_UNITS, RemediationOptions
from proxygap.tasks.domain.roles import PROBABILITY_COLUMN_BY_GROUP
from proxygap.tasks.estimators.gaps import INTERVAL_SUFFIXES

CENTS = 100
PROBABILITY_SCALE = 10**9  # sums are of integers, so that they do not depend on the batch sizes
BASIS_POINT = RATE_UNITS["basis_points"]


@dataclass(frozen=True, kw_only=True)
class Fund:
    gaps: AdverseGaps
    amounts: Floats  # (3, groups), at `AdverseGaps.rate_gaps`
    expected_contracts: Floats  # (groups,)
    contract_count: int
    payee_count: int
    payee_total: float
    incomplete_count: int  # contracts without a usable amount, term or rate
    ungrouped_count: int  # contracts with neither a reported group nor a proxy
    mean_rate: float  # an annual proportion
    mean_term: float


def compute_fund(batches: Iterable[ContractBatch], gaps: AdverseGaps, options: RemediationOptions) -> Fund:
    """Each overcharge times its group's probability, rounded to cents and summed."""
    assert options.rate_unit is not None
    amounts, expected_counts = np.zeros(gaps.rate_gaps.shape, np.int64), np.zeros(len(gaps.groups), np.int64)
    counts: Counter[str] = Counter()
    term_sums = np.zeros(2)
    for batch in batches:
        amounts += _convert_to_cents(batch.probabilities * batch.overcharges).sum(axis=2)
        scaled_probabilities = (batch.probabilities * batch.is_complete * PROBABILITY_SCALE).round()
        expected_counts += scaled_probabilities.astype(np.int64).sum(axis=1)
        is_payee = _flag_payees(batch, options.cutoff)
        rates = batch.rate[batch.is_complete] * RATE_UNITS[options.rate_unit]
        counts.update(
            contracts=len(batch.rows),
            incomplete=int((~batch.is_complete).sum()),
            ungrouped=int((~batch.has_group).sum()),
            payees=int(is_payee.sum()),
            payee_cents=int(_convert_to_cents(_select_likeliest(batch, is_payee)[1][0]).sum()),
        )
        term_sums += rates.sum(), batch.term[batch.is_complete].sum()
    mean_rate, mean_term = term_sums / max(counts["contracts"] - counts["incomplete"], 1)
    return Fund(
        gaps=gaps,
        amounts=amounts / CENTS,
        expected_contracts=expected_counts / PROBABILITY_SCALE,
        contract_count=counts["contracts"],
        payee_count=counts["payees"],
        payee_total=counts["payee_cents"] / CENTS,
        incomplete_count=counts["incomplete"],
        ungrouped_count=counts["ungrouped"],
        mean_rate=mean_rate,
        mean_term=mean_term,
    )


def _convert_to_cents(amounts: Floats) -> Integers:
    return np.nan_to_num(amounts * CENTS).round().astype(np.int64)


def _flag_payees(batch: ContractBatch, cutoff: float) -> Flags:
    probability = batch.probabilities.sum(axis=0).round(12)
    return (probability >= cutoff) & (probability > 0)


def _select_likeliest(batch: ContractBatch, is_payee: Flags) -> tuple[Integers, Floats]:
    """Each payee's likeliest group among those with an adverse finding, and its overcharges as (3, payees)."""
    (row_indices,) = np.nonzero(is_payee)
    group_indices = batch.probabilities[:, is_payee].argmax(axis=0) if len(row_indices) else row_indices
    return group_indices, batch.overcharges[:, group_indices, row_indices]


def list_payees(
    batch: ContractBatch,
    gaps: AdverseGaps,
    options: RemediationOptions,
    *,
    source_names: Sequence[str],
    shown_headers: Mapping[str, str],
) -> pa.Table:
    """The payees of `batch`. `shown_headers` has the header of each text column to copy, by its name in the batch."""
    is_payee = _flag_payees(batch, options.cutoff)
    rows, probabilities = batch.rows.filter(is_payee), batch.probabilities[:, is_payee]
    group_indices, overcharges = _select_likeliest(batch, is_payee)
    keys = {"source": pa.array(source_names).take(rows["source"]), "input_row": rows[ROW_NUMBER_COLUMN]}
    if ID_TEXT_COLUMN in rows.column_names:
        keys["application_id"] = rows[ID_TEXT_COLUMN]
    weighted_cents = _convert_to_cents(probabilities * batch.overcharges[0][:, is_payee]).sum(axis=0)
    figures = {
        "applicant_group": pa.array(gaps.groups, pa.string()).take(group_indices),
        "basis": np.where(rows["reported"].to_numpy() >= 0, "reported", "proxy"),
        "probability": probabilities.sum(axis=0).clip(max=1),
        **{
            PROBABILITY_COLUMN_BY_GROUP[group]: values
            for group, values in zip(gaps.groups, probabilities, strict=True)
        },
        "amount": batch.amount[is_payee],
        "term": batch.term[is_payee],
        "rate": batch.rate[is_payee],
        "gap_basis_points": gaps.rate_gaps[0, group_indices] / BASIS_POINT,
        **{
            f"overcharge{suffix}": (values * CENTS).round() / CENTS
            for suffix, values in zip(INTERVAL_SUFFIXES, overcharges, strict=True)
        },
        "expected_overcharge": np.where(batch.is_complete[is_payee], weighted_cents / CENTS, np.nan),
    }
    shown = {
        f"input_{header}" if header in keys | figures else header: rows[name]
        for name, header in shown_headers.items()
        if name in rows.column_names
    }
    return pa.table(
        keys | shown | {name: pa.array(values, from_pandas=True) for name, values in figures.items()}
    )
