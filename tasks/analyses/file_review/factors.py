"""Each factor of a file review: its amounts, its direction and its caliper."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import pyarrow as pa

from proxygap.tasks.analyses.file_review.distributions import Distribution
from proxygap.tasks.analyses.file_review.matching import Calipers, MatchSpace
from proxygap.tasks.common.arrays import Floats, Integers
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.column_spec import MAX_CATEGORY_CODE, ColumnSpec
from proxygap.tasks.domain.options import ReviewOptions
from proxygap.tasks.domain.roles import get_column_key
from proxygap.tasks.domain.worksheet import FactorRule
from proxygap.tasks.outcomes.external_sort import Columns
from proxygap.tasks.stats.normal import CRITICAL_Z

Setting = TypeVar("Setting")

SIGNS = {"higher": 1, "lower": -1, "none": 0}
# By role. A direction applies only if none is declared and the model shows no trend.
CONVENTIONAL_SIGNS = {"credit_score": 1, "income": 1, "loan_to_value_ratio": -1, "debt_to_income_ratio": -1}
DEFAULT_CALIPERS = {
    "credit_score": "20",
    "loan_to_value_ratio": "5",
    "debt_to_income_ratio": "3",
    "income": "20%",
    "loan_amount": "20%",
}
COMPARISONS = {
    1: "Higher is better: the comparator's is no higher",
    -1: "Lower is better: the comparator's is no lower",
    0: "No direction: the comparator's may be higher or lower",
}
_NUMBER = r"\$?(\d+(?:\.\d+)?)%?"
CLOSED_BAND = re.compile(rf"{_NUMBER}(?:-|\u2013|to)<?{_NUMBER}")
OPEN_BAND = re.compile(rf"([<>])=?{_NUMBER}|{_NUMBER}\+")


@dataclass(frozen=True, kw_only=True)
class Factor:
    spec: ColumnSpec
    distribution: Distribution
    category_labels: Mapping[float, str]
    sign: int = 0  # 1 if a higher amount is better, -1 if a lower one is, and 0 for no direction
    direction_source: str = ""
    caliper: str | None = None
    is_caliper_declared: bool = False

    @property
    def is_numeric(self) -> bool:
        return bool(len(self.distribution.sampled_amounts))

    def compute_amounts(self, columns: Columns) -> Floats:
        return compute_amounts(self.spec, self.category_labels, columns)

    def describe_rule(self) -> FactorRule:
        if not self.is_numeric:
            return FactorRule(column=self.spec.name, comparison="Equal (a category)")
        caliper = "none"
        if self.caliper:
            unit = " of the target's value" if self.caliper.endswith("%") else ""
            caliper = f"{self.caliper}{unit} ({'required' if self.is_caliper_declared else 'preferred'})"
        return FactorRule(
            column=self.spec.name,
            comparison=COMPARISONS[self.sign],
            direction_source=self.direction_source,
            caliper=caliper,
        )


def parse_band(label: str) -> float:
    """The midpoint of a band such as 20%-<30%, the number just past the limit of one such as >60%, or NaN."""
    text = label.replace(" ", "").lower()
    if match := CLOSED_BAND.fullmatch(text):
        low, high = map(float, match.groups())
        return (low + high) / 2 if low < high else np.nan
    if match := OPEN_BAND.fullmatch(text):
        return float(np.nextafter(float(match[2] or match[3]), -np.inf if match[1] == "<" else np.inf))
    return np.nan


def compute_amounts(spec: ColumnSpec, category_labels: Mapping[float, str], columns: Columns) -> Floats:
    """The values of `spec`, with each band replaced by its number, and each other category by NaN."""
    values = columns[spec.column]
    is_category = values <= MAX_CATEGORY_CODE
    amounts = np.where(is_category, np.nan, values)
    if spec.type not in ("category", "yes_no"):
        codes, indices = np.unique(values[is_category], return_inverse=True)
        band_amounts = np.array([parse_band(category_labels[code]) for code in codes.tolist()])
        amounts[is_category] = spec.scale * band_amounts[indices]
    return amounts


def _get_setting(settings: Mapping[str, Setting], spec: ColumnSpec) -> Setting | None:
    keys = {get_column_key(spec.name), get_column_key(spec.header), spec.role}
    return next((value for name, value in settings.items() if get_column_key(name) in keys), None)


def define_factor(factor: Factor, trend: float | None, options: ReviewOptions) -> Factor:
    """Choose the direction and the caliper. `trend` is the model's z statistic, or None if it lacks the factor."""
    spec = factor.spec
    direction, caliper = _get_setting(options.directions, spec), _get_setting(options.calipers, spec)
    if not factor.is_numeric:
        if (direction or caliper) and factor.distribution.has_values:
            raise InputError(
                f"{spec.name} holds categories, which are matched exactly, so it takes no --caliper or --direction. "
                "Remove that setting, or code the categories as numbers."
            )
        return factor
    conventional_sign = CONVENTIONAL_SIGNS.get(spec.role or "", 0)
    reason = "not in a fitted model" if trend is None else f"no fitted trend, z = {trend:.1f}"
    if direction:
        sign, source = SIGNS[direction], "declared"
    elif trend is not None and abs(trend) >= CRITICAL_Z:
        sign, source = int(np.sign(trend)), f"fitted (z = {trend:.1f})"
        if sign == -conventional_sign:
            source += ", against the convention: check it"
    elif conventional_sign:
        sign, source = conventional_sign, f"conventional ({reason})"
    else:
        sign, source = 0, reason
    return replace(
        factor,
        sign=sign,
        direction_source=source,
        caliper=None if caliper == "none" else caliper or DEFAULT_CALIPERS.get(spec.role or ""),
        is_caliper_declared=caliper is not None,
    )


def build_calipers(factors: Sequence[Factor], *, declared_only: bool) -> Calipers:
    """The calipers of the numeric `factors`."""
    widths, shares = [], []
    for factor in factors:
        if factor.is_numeric:
            caliper = factor.caliper if factor.is_caliper_declared or not declared_only else None
            is_share = bool(caliper and caliper.endswith("%"))
            size = float(caliper.removesuffix("%")) if caliper else np.inf
            widths.append(0 if is_share else size)
            shares.append(size / 100 if is_share else 0)
    return Calipers(widths=np.array(widths, float), shares=np.array(shares, float))


def build_match_space(factors: Sequence[Factor], rows: Columns) -> MatchSpace:
    """A stratum is a `match_code` of `rows` with, for each factor, one category, a missing value, or any amount."""
    strata, coordinates = rows["match_code"].astype(np.int64), []
    for factor in factors:
        amounts = factor.compute_amounts(rows)
        if (lacks_amount := np.isnan(amounts)).any():
            codes = _encode_values(np.where(lacks_amount, np.nan_to_num(rows[factor.spec.column], nan=1), 0))
            strata = _encode_values(strata * (codes.max() + 1) + codes)
        if factor.is_numeric:
            coordinates.append(np.nan_to_num(amounts) * (factor.sign or 1))
    numeric_factors = [factor for factor in factors if factor.is_numeric]
    return MatchSpace(
        strata=strata,
        points=np.column_stack([np.empty((len(strata), 0)), *coordinates]),
        is_directed=np.array([factor.sign != 0 for factor in numeric_factors], bool),
        scales=np.array([factor.distribution.scale for factor in numeric_factors]),
    )


def _encode_values(values: Floats | Integers) -> Integers:
    """Consecutive codes for the distinct `values`."""
    return pa.array(values).dictionary_encode().indices.to_numpy().astype(np.int64)
