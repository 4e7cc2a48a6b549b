"""Each step's options. `Study` combines them, validates them together, and adds where reports go."""

import re
from collections.abc import Iterable, Mapping
from io import IOBase
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    StringConstraints,
)

from proxygap.tasks.common.paths import expand_user_path
from proxygap.tasks.domain.column_spec import ColumnType, Population, Timing
from proxygap.tasks.domain.groups import GROUPS
from proxygap.tasks.domain.roles import get_column_key

STANDARD_THRESHOLDS = tuple(step / 100 for step in range(50, 100, 5))
FILE_SETTINGS = ("census", "boundaries", "constants", "branches", "market_tracts")
RATE_UNITS = {"percent": 0.01, "basis_points": 0.0001, "proportion": 1.0}  # each as a proportion
FILE_LIST_SETTINGS = ("market", "addresses")


def convert_to_list(value: Any) -> Any:
    """Return a collection as a list, and any other value, such as a string, as a list of one item."""
    is_collection = isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping | IOBase)
    return list(value) if is_collection else [value]


def _convert_to_text(value: Any) -> Any:
    return str(value) if isinstance(value, Real | Path) else value


Text = Annotated[str, BeforeValidator(_convert_to_text)]
Texts = Annotated[list[Text], BeforeValidator(convert_to_list)]
Attribute = Literal["race", "sex", "age"]
RateUnit = Literal["percent", "basis_points", "proportion"]
Location = Annotated[Path, AfterValidator(expand_user_path)]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)


class FieldSettings(Settings):
    """One column's declarations. A key that is None is left to the layout, or to the default in `ColumnSpec`."""

    type: ColumnType | None = None
    unit: Annotated[str, StringConstraints(min_length=1)] | None = None
    scale: Annotated[FiniteFloat, Field(gt=0)] | None = None
    missing: Texts | None = None
    yes: Texts | None = None
    no: Texts | None = None
    blank_is_zero: bool | None = None
    rows: Population | None = None
    known: Timing | None = None
    higher_is_better: bool | None = None
    credit_factor: bool | None = None
    adverse: Texts | None = None
    separator: Annotated[str, StringConstraints(min_length=1)] | None = None


class RemediationOptions(Settings):
    """How `remediate` amortizes a gap, and whom it lists."""

    amount: Text | None = None
    term: Text | None = None
    rate: Text | None = None
    rate_unit: RateUnit | None = None
    outcome_unit: RateUnit | None = None  # None: the outcome's declared unit, or else `rate_unit`
    expected_life: Annotated[FiniteFloat, Field(ge=1)] | None = None  # in months
    cutoff: Annotated[float, Field(ge=0, le=1)] = 0.8
    show: Texts = []

    @property
    def columns_by_flag(self) -> dict[str, str]:
        columns = {"--amount": self.amount, "--term": self.term, "--rate": self.rate}
        return {flag: name for flag, name in columns.items() if name}


class AttributeOptions(Settings):
    """Which groups are compared."""

    attribute: Attribute | list[Attribute] = "race"  # a list only if there are several
    co_applicants: Literal["primary", "either"] = "primary"
    reference: Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)] | None = None

    @property
    def attributes(self) -> list[Attribute]:
        return self.attribute if isinstance(self.attribute, list) else [self.attribute]

    def split_by_attribute(self) -> dict[str, Self]:
        """A single-attribute study for each attribute. `reference` applies to the attribute that has that group."""
        return {
            attribute: self.model_copy(
                update={
                    "attribute": attribute,
                    "reference": self.reference if self.reference in GROUPS[attribute] else None,
                }
            )
            for attribute in self.attributes
        }

    @property
    def groups(self) -> tuple[str, ...]:
        """The groups of the first attribute. An analysis always receives a single-attribute study."""
        return GROUPS[self.attributes[0]]

    @property
    def reference_group(self) -> str:
        return self.reference or self.groups[0]


class GeographyOptions(Settings):
    """How an application is matched to a census area."""

    year: int | None = None
    vintage: Literal[2000, 2010, 2020] | None = None
    tract_format: Literal["number", "code"] | None = None
    census: Location | None = None
    boundaries: Location | None = None
    addresses: Annotated[list[Location], BeforeValidator(convert_to_list)] = []
    cfpb: bool = False


class ProxyOptions(AttributeOptions, GeographyOptions):
    """How group probabilities are computed."""

    name_list: Literal[2010, 2020] = 2010


class OutcomeOptions(AttributeOptions):
    """Which outcomes are compared, after which controls, and in which segments."""

    controls: Texts = []
    bands: dict[str, Annotated[list[FiniteFloat], BeforeValidator(convert_to_list), Field(min_length=1)]] = {}
    outcomes: Texts = []
    fields: dict[str, FieldSettings] = {}
    higher_is_better: Texts = []
    repaid: Text | None = None
    defaulted: Text | None = None
    model_decision: Text | None = None
    model_score: Text | list[Text] | None = None  # a list only if there are several
    approve_above: FiniteFloat | None = None
    approve_below: FiniteFloat | None = None
    model_inputs: Texts = []
    by: Texts = []

    @property
    def model_scores(self) -> list[str]:
        """The champion, which is the score that is audited, and then its challengers."""
        return convert_to_list(self.model_score or [])

    @property
    def has_other_outcomes(self) -> bool:
        return bool(self.outcomes or self.model_decision or self.model_score or self.repaid or self.defaulted)

    def get_band_edges(self, control_name: str) -> list[float] | None:
        """The ascending edges that `bands` gives a control. Each edge starts a band, so bands are [low, high)."""
        return {get_column_key(name): edges for name, edges in self.bands.items()}.get(
            get_column_key(control_name)
        )

    def get_field_settings(self, *names: str) -> dict[str, Any]:
        """The keys that `fields` declares for a column, under any of its `names`."""
        settings: dict[str, Any] = {}
        for name, field in self.fields.items():
            if get_column_key(name) in map(get_column_key, names):
                settings |= field.model_dump(exclude_none=True)
        return settings

    def is_higher_better(self, outcome_name: str) -> bool:
        return get_column_key(outcome_name) in map(get_column_key, self.higher_is_better)


class MarketOptions(Settings):
    """Which lender is compared with which market, and the conventions of that comparison."""

    lender: Annotated[Text, StringConstraints(strip_whitespace=True, min_length=1)] | None = None
    market: Annotated[list[Location], BeforeValidator(convert_to_list)] = []
    market_areas: Texts = []
    market_tracts: Location | None = None
    peers: Texts = []
    branches: Location | None = None
    min_area_applications: Annotated[int, Field(ge=1)] = 100
    min_peer_volume: Annotated[FiniteFloat, Field(ge=0, le=1)] = 0.5
    max_peer_volume: Annotated[FiniteFloat, Field(ge=1)] = 2.0
    min_peers: Annotated[int, Field(ge=1)] = 5
    majority_share: Annotated[float, Field(gt=0, lt=1)] = 0.5
    high_minority_share: Annotated[float, Field(gt=0, lt=1)] = 0.8
    low_income_ratio: Annotated[float, Field(gt=0, le=2)] = 0.8
    unusual_percentile: Annotated[float, Field(gt=0, le=1)] = 0.1
    include_purchases: bool = False
    allow_earlier_market: bool = False

    @property
    def has_market(self) -> bool:
        return bool(self.lender or self.market)


class IngestionOptions(OutcomeOptions, GeographyOptions, MarketOptions):
    """Which rows and columns are read, and what they mean."""

    sheet: str | None = None
    columns: dict[str, Text] = {}
    values: dict[Literal["decision", "race", "ethnicity", "sex", "age"], dict[Text, Text]] = {}
    weight: Text | None = None  # "" says that no column is a weight
    derive: dict[str, Text] = {}  # expressions by column name
    where: dict[str, Texts] = {}
    conditions: Texts = []  # the expressions of --where
    only_year: int | None = None

    @property
    def contract_columns(self) -> dict[str, str]:
        """The amount, term and rate, by flag. Only `remediate` reads them."""
        return {}

    @property
    def has_filters(self) -> bool:
        return bool(self.where or self.conditions)


class AnalysisOptions(OutcomeOptions, GeographyOptions, MarketOptions):
    """How the estimators are run."""

    thresholds: Annotated[list[Annotated[float, Field(ge=0, lt=1)]], BeforeValidator(convert_to_list)] = []
    constants: Location | None = None
    approval_rates: Annotated[
        list[Annotated[float, Field(gt=0, lt=1)]], BeforeValidator(convert_to_list)
    ] = []
    auc_tolerance: Annotated[float, Field(ge=0, lt=0.5)] = 0.01
    ratio_tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.02

    @property
    def threshold_grid(self) -> list[float]:
        return sorted({*STANDARD_THRESHOLDS, *self.thresholds})


def _normalize_caliper(text: str) -> str:
    caliper = text.replace(" ", "").lower()
    if not re.fullmatch(r"none|(\d+\.?\d*|\.\d+)%?", caliper):
        raise ValueError(f"{text!r} is not a caliper. Give a width such as 20, a share such as 20%, or none")
    return caliper


class ReviewOptions(Settings):
    """How `review` pairs and lists applications."""

    match: Texts | None = None  # None stands for the default columns
    calipers: dict[str, Annotated[Text, AfterValidator(_normalize_caliper)]] = {}
    directions: dict[str, Literal["higher", "lower", "none"]] = {}
    show: Texts = []
    groups: Texts = []
    cutoff: Annotated[float, Field(gt=0.5, le=1)] = 0.8
    comparators: Annotated[int, Field(ge=1)] = 3
    limit: Annotated[int, Field(ge=1)] = 500
    outlier_probability: Annotated[float, Field(ge=0, le=1)] = 0.5
    outlier_deviations: Annotated[FiniteFloat, Field(gt=0)] = 2

    def list_protected_groups(self, options: AttributeOptions) -> list[str]:
        """`groups`, or else every group but the reference group and joint applications."""
        return self.groups or [
            group for group in options.groups if group not in (options.reference_group, "joint")
        ]


class StudyOptions(IngestionOptions, ProxyOptions, AnalysisOptions):
    """Every setting that affects a report's tables or names its authors. The manifest records these, and no others."""

    institution: Text | None = None
    preparer: Text | None = None
    tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.02
    outcome_tolerances: dict[str, Annotated[FiniteFloat, Field(ge=0)]] = {}

    def get_outcome_tolerance(self, outcome_name: str) -> float | None:
        """The tolerance that `outcome_tolerances` gives an outcome column, in the column's units."""
        tolerances = {get_column_key(name): amount for name, amount in self.outcome_tolerances.items()}
        return tolerances.get(get_column_key(outcome_name))

    def get_recorded_settings(self) -> dict[str, Any]:
        """These settings as JSON values, with the reference group resolved and no directory names."""
        settings = self.model_dump(mode="json", include=set(StudyOptions.model_fields))
        file_names = {key: Path(settings[key]).name for key in FILE_SETTINGS if settings[key]}
        name_lists = {key: [Path(path).name for path in settings[key]] for key in FILE_LIST_SETTINGS}
        return settings | file_names | name_lists | {"reference": self.reference_group}
