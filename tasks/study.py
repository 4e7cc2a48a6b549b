"""The one settings model behind the flags, study.toml, the flow's parameters and the Python API."""

import glob
import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.common.paths import expand_user_path, find_matching_files
from proxygap.tasks.domain.filters import split_filters
from proxygap.tasks.domain.groups import GROUPS
from proxygap.tasks.domain.market import PRICE_COLUMN
from proxygap.tasks.domain.options import (
    FILE_LIST_SETTINGS,
    FILE_SETTINGS,
    FieldSettings,
    Location,
    RemediationOptions,
    ReviewOptions,
    Settings,
    StudyOptions,
    Text,
    Texts,
    convert_to_list,
)
from proxygap.tasks.domain.published_layouts import normalize_header
from proxygap.tasks.domain.roles import ALIASES, HMDA_CONTROLS, ROLE_BY_HEADER, get_column_key

Pattern = Annotated[Text, AfterValidator(lambda text: str(expand_user_path(text)))]


class Hmda(Settings):
    """Public files to fetch, instead of `inputs` or in addition to them."""

    years: Annotated[list[int], BeforeValidator(convert_to_list), Field(min_length=1)]
    states: Texts = []
    lender: Text | None = None
    edition: Literal["snapshot", "one-year", "three-year"] | None = None


class PublicMarket(Settings):
    """Public files to fetch as the market, in addition to those of `market`."""

    states: Annotated[Texts, Field(min_length=1)]
    years: Annotated[list[int], BeforeValidator(convert_to_list)] = []  # by default, the latest published


class Schedule(Settings):
    cron: str
    timezone: str = "UTC"
    settle_seconds: Annotated[float, Field(ge=0, le=3600)] = 10  # for which a file must be unchanged


class Alerts(Settings):
    tolerance: Annotated[float, Field(ge=0, lt=1)] = 0.05
    webhook: SecretStr | None = None  # a webhook URL often contains a secret token


class Backfill(Settings):
    period: Literal["year", "file"] = "year"
    runner: Literal["threads", "dask"] = "threads"
    workers: Annotated[int, Field(ge=1, le=256)] = 2
    dask_address: str | None = None


class Dask(Settings):
    """The cluster on which `run`, `study_flow` and `backfill` process the rows."""

    workers: Annotated[int, Field(ge=1, le=256)] = (
        2  # of the local cluster, which starts if there is no `address`
    )
    address: Text | None = None  # of the scheduler
    shared_directory: Location | None = None  # for temporary rows
    prefect_host: Text | None = (
        None  # the address on which a private Prefect server listens, instead of loopback
    )


class Study(StudyOptions):
    """Every setting of a run. A step is annotated with the one base class that it needs."""

    inputs: Annotated[list[Pattern], BeforeValidator(convert_to_list)] = []
    out: Location | None = None
    overwrite: bool = False
    page: bool = True
    excel: bool = False
    csv: bool = False

    review: ReviewOptions = Field(default_factory=ReviewOptions)
    hmda: Hmda | None = None
    public_market: PublicMarket | None = None
    schedule: Schedule | None = None
    alerts: Alerts = Field(default_factory=Alerts)
    backfill: Backfill = Field(default_factory=Backfill)
    dask: Dask | None = None
    remediation: RemediationOptions = Field(default_factory=RemediationOptions)

    @field_validator("columns")
    @classmethod
    def _normalize_roles(cls, columns: dict[str, str]) -> dict[str, str]:
        for role in columns:
            if normalize_header(role) not in ROLE_BY_HEADER:
                nearest = get_close_matches(role.lower(), ALIASES, n=3, cutoff=0.3)
                raise ValueError(f"{role!r} is not a role. The nearest are {', '.join(nearest) or 'none'}")
        # application_date is a role, and also a name of `date`.
        return {
            role if role in ALIASES and header else ROLE_BY_HEADER[normalize_header(role)]: header.strip()
            for role, header in columns.items()
        }

    @field_validator("by", "controls", "outcomes", "higher_is_better", "model_inputs")
    @classmethod
    def _drop_duplicates(cls, names: list[str]) -> list[str]:
        return list(dict.fromkeys(names))

    @field_validator("derive")
    @classmethod
    def _validate_derived_names(cls, expressions: dict[str, str]) -> dict[str, str]:
        for name in expressions:
            if not re.fullmatch(r"[^\W\d][\w ]*", name):
                raise ValueError(
                    f"{name!r} is not a column name. Write NAME=EXPRESSION, with letters, digits and _"
                )
        return expressions

    @field_validator("attribute", mode="before")
    @classmethod
    def _normalize_attribute(cls, value: Any) -> Any:
        names = list(dict.fromkeys(map(str, convert_to_list(value))))
        if not names or not set(names) <= GROUPS.keys():
            raise ValueError("give 'race', 'sex' or 'age', or a list of them")
        return names if len(names) > 1 else names[0]

    @field_validator("model_score", mode="before")
    @classmethod
    def _normalize_model_score(cls, value: Any) -> Any:
        names = [name for name in convert_to_list(value) if name not in (None, "")]
        if len({get_column_key(str(name)) for name in names}) < len(names):
            raise ValueError("a column is named twice. Name the champion, and then each challenger once")
        return names if len(names) > 1 else next(iter(names), None)

    @field_validator("bands")
    @classmethod
    def _sort_band_edges(cls, bands: dict[str, list[float]]) -> dict[str, list[float]]:
        if len(set(map(get_column_key, bands))) < len(bands):
            raise ValueError("two keys name the same column. Give each control one list of edges")
        return {name: sorted(set(edges)) for name, edges in bands.items()}

    @model_validator(mode="after")
    def _validate_column_references(self) -> Self:
        controls = [*self.controls, *(HMDA_CONTROLS if "hmda" in map(str.lower, self.controls) else ())]
        for flag, names, declaring_flag, declared in (
            ("--bands", self.bands, "--control", [name for name in controls if name.lower() != "hmda"]),
            ("--outcome-tolerance", self.outcome_tolerances, "--outcome", self.outcomes),
            ("--higher-is-better", self.higher_is_better, "--outcome", [*self.outcomes, *self.model_scores]),
        ):
            for name in names:
                if get_column_key(name) not in map(get_column_key, declared):
                    raise ValueError(
                        f"{flag} names {name!r}, which no {declaring_flag} names. Add {declaring_flag} {name}, "
                        "or check the spelling"
                    )
        return self

    @model_validator(mode="after")
    def _validate_field_names(self) -> Self:
        names = [
            *self.controls,
            *self.outcomes,
            *self.model_inputs,
            *self.model_scores,
            self.repaid,
            self.defaulted,
            *self.remediation.columns_by_flag.values(),
        ]
        names += HMDA_CONTROLS if "hmda" in map(str.lower, self.controls) else ()
        names += [PRICE_COLUMN] if self.has_market and any(names) else []
        used_keys = {get_column_key(name) for name in names if name}
        used_keys.update(map(get_column_key, self.derive))
        expressions = normalize_header(" ".join([*self.derive.values(), *self.conditions]))
        for name in self.fields:
            if (
                used_keys
                and normalize_header(name) not in expressions
                and get_column_key(name) not in used_keys
            ):
                raise ValueError(
                    f"--field names {name!r}, which is no control, outcome or model column. Check the spelling"
                )
        return self

    @model_validator(mode="after")
    def _validate_combinations(self) -> Self:
        groups = [group for attribute in self.attributes for group in GROUPS[attribute]]
        if self.reference_group not in groups:
            raise ValueError(
                f"The reference {self.reference!r} is not a group. Use one of {', '.join(groups)}"
            )
        if self.cfpb and self.co_applicants != "primary":
            raise ValueError("CFPB's method has its own rule for a co-applicant. Leave out --co-applicants")
        if self.cfpb and (self.attribute != "race" or self.name_list != 2010):
            raise ValueError(
                "CFPB's method is for race, with the 2010 surnames. Leave out --attribute and --name-list"
            )
        cutoffs = [cutoff for cutoff in (self.approve_above, self.approve_below) if cutoff is not None]
        if len(cutoffs) + bool(self.model_decision) > 1 or (self.repaid and self.defaulted):
            raise ValueError(
                "Give one of --model-decision, --approve-above and --approve-below, and one of --repaid and --defaulted"
            )
        if cutoffs and not self.model_score:
            raise ValueError("A cutoff needs the score that it applies to. Name it with --model-score")
        if self.model_score and not (cutoffs or self.repaid or self.defaulted):
            raise ValueError(
                "To audit a score, give its cutoff (--approve-above) or the loan performance (--defaulted)"
            )
        return self

    @model_validator(mode="after")
    def _validate_cluster_settings(self) -> Self:
        if self.dask and self.backfill.dask_address:
            raise ValueError("[dask] replaces dask_address under [backfill]. Move it there, as `address`")
        return self

    @model_validator(mode="after")
    def _validate_market_settings(self) -> Self:
        if self.public_market and not self.lender:
            raise ValueError("[public_market] needs `lender`, whose rows are dropped from the public files")
        dependent_flags = {
            "--market-area": self.market_areas,
            "--market-tracts": self.market_tracts,
            "--peer": self.peers,
            "--branches": self.branches,
        }
        for flag, value in dependent_flags.items():
            if value and not self.has_market:
                raise ValueError(
                    f"{flag} needs a market. Add --lender if the input holds every lender, or else --market FILE"
                )
        return self

    def list_input_files(self) -> list[Path]:
        """The files that `inputs` names. A name that exists is never taken as a pattern."""
        if not self.inputs:
            hint = " Only `serve` and `backfill` fetch [hmda]." if self.hmda else ""
            raise InputError(f"No input. Name a loan file, or set `inputs` in the study file.{hint}")
        files: list[Path] = []
        for pattern in self.inputs:
            if Path(pattern).exists() or not glob.has_magic(pattern):
                files.append(Path(pattern))
            elif matches := find_matching_files(pattern):
                files += [path for path in matches if path not in files]
            else:
                raise InputError(f"No file matches {pattern}. Check the path.")
        return files


SECTIONS: dict[str, type[Settings]] = {
    section.__name__.lower(): section for section in (Hmda, Schedule, Alerts, Backfill, Dask)
}
SECTIONS |= {"fields": FieldSettings, "public_market": PublicMarket, "review": ReviewOptions}
SECTIONS["remediation"] = RemediationOptions


def nest_settings(section: str, settings: Mapping[str, Any]) -> dict[str, Any]:
    """`settings`, with the keys of the study file's table `section` moved into that table."""
    keys = SECTIONS[section].model_fields
    nested = {key: settings[key] for key in keys if settings.get(key) is not None}
    other_settings = {key: value for key, value in settings.items() if key not in keys}
    return other_settings | {section: {**(settings.get(section) or {}), **nested}}


def make_study(file: str | PathLike[str] | None = None, /, **settings: Any) -> Study:
    """Settings from a study file, if there is one, overridden by the `settings` that are not None."""
    merged = _split_where(_read_study_file(expand_user_path(file))) if file else {}
    for key, value in _split_where(settings).items():
        if key == "conditions" and value:  # they add to the file's, as the columns of `where` do
            merged[key] = convert_to_list(merged.get(key, [])) + convert_to_list(value)
        elif value is not None:
            merged[key] = _merge_tables(merged.get(key), value, depth=2 if key in ("fields", "review") else 1)
    try:
        return Study(**merged)
    except ValidationError as error:
        problem = error.errors()[0]
        setting = ".".join(part for part in problem["loc"] if isinstance(part, str))
        if problem["type"] == "extra_forbidden":
            section_model = SECTIONS.get(setting.partition(".")[0], Study)
            nearest = get_close_matches(str(problem["loc"][-1]), section_model.model_fields, n=1)
            hint = f"Did you mean {nearest[0]!r}?" if nearest else "Remove it."
            raise InputError(f"There is no setting {setting!r}. {hint}") from None
        reason = problem["msg"].removeprefix("Value error, ")
        raise InputError(f"Setting {setting!r}: {reason}." if setting else f"{reason}.") from None


def _split_where(settings: dict[str, Any]) -> dict[str, Any]:
    """`settings`, with a `where` that is written as the arguments of --where split into `where` and `conditions`."""
    if not isinstance(settings.get("where"), str | list | tuple):
        return settings
    where, conditions = split_filters(map(str, convert_to_list(settings["where"])))
    conditions = convert_to_list(settings.get("conditions") or []) + conditions
    return settings | {"where": where} | ({"conditions": conditions} if conditions else {})


def _merge_tables(base: Any, override: Any, *, depth: int) -> Any:
    """`override`, with the keys of `base` that it lacks, down to `depth` levels of tables."""
    if not (depth and isinstance(base, Mapping) and isinstance(override, Mapping)):
        return override
    return {**base, **{key: _merge_tables(base.get(key), override[key], depth=depth - 1) for key in override}}


def _read_study_file(file: Path) -> dict[str, Any]:
    """Parse a study.toml, and resolve its paths against the file's directory."""
    try:
        settings = tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the study file {file}: {error.strerror}.") from None
    except UnicodeError:
        raise InputError(f"{file} is not UTF-8, as TOML must be. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{file} is not valid TOML: {error}. Text goes in straight quotes, and a path with backslashes "
            "in single ones."
        ) from None
    directory = file.absolute().parent
    for key in ("out", *FILE_SETTINGS):
        if isinstance(settings.get(key), str):
            settings[key] = directory / expand_user_path(settings[key])
    for key in settings.keys() & FILE_LIST_SETTINGS:
        settings[key] = [directory / expand_user_path(str(path)) for path in convert_to_list(settings[key])]
    if isinstance(dask := settings.get("dask"), dict) and isinstance(dask.get("shared_directory"), str):
        dask["shared_directory"] = directory / expand_user_path(dask["shared_directory"])
    if "inputs" in settings:
        paths = [expand_user_path(str(pattern)) for pattern in convert_to_list(settings["inputs"])]
        settings["inputs"] = [
            (directory if (directory / path).exists() else Path(glob.escape(str(directory)))) / path
            for path in paths
        ]
    return settings
