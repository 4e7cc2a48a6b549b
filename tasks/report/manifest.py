"""The manifest of a run. It has no timestamp or directory name, so a rerun gives the same bytes."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from proxygap.tasks.common.checksums import compute_sha256, describe_file
from proxygap.tasks.domain.applications import ScoredApplications
from proxygap.tasks.domain.column_spec import ColumnSpec
from proxygap.tasks.domain.options import StudyOptions
from proxygap.tasks.domain.proxy_method import ProxyMethod
from proxygap.tasks.domain.published_layouts import normalize_header
from proxygap.tasks.domain.source_profile import SourceProfile, list_unused_co_applicant_columns
from proxygap.tasks.report.schema import FORMAT_VERSION

METHOD_VERSION = 3  # incremented by a release that changes an estimate on the same inputs


class ManifestRecord(BaseModel):
    """A JSON object in the manifest. Unknown keys are kept, so that rendering a report again loses none."""

    model_config = ConfigDict(extra="allow", frozen=True, hide_input_in_errors=True, defer_build=True)

    def to_dict(self) -> dict[str, Any]:
        """The JSON object as stored: a field that was never set is omitted."""
        return self.model_dump(mode="json", exclude_unset=True)


class FileRecord(ManifestRecord):
    name: str
    bytes: int | None  # None for a DataFrame
    sha256: str


class ReferenceTable(FileRecord):
    """A census table, name list, boundary file, address file or file of calibration constants."""

    origin: str
    vintage: int | None = None


class CensusVintage(ManifestRecord):
    year: int | None  # of the applications; None for undated rows
    vintage: int | Literal["supplied"]


class CodeMapping(ManifestRecord):
    meaning: str
    origin: str


class ColumnMapping(ManifestRecord):
    header: str
    origin: str
    codes: dict[str, CodeMapping]


class SourceRecord(ManifestRecord):
    """One input table, and how it was read."""

    name: str
    published_layout: str | None = None
    mapping: dict[str, ColumnMapping] = {}  # by role; empty in format 1
    layout: str
    rows: int
    first_rows_sha256: str | None = None  # lets a later run recognize a file that was appended to
    columns: dict[str, str]  # headers by role
    control_roles: list[str] = []  # those of HMDA_CONTROLS that have a column; empty before proxygap 0.4.0
    address_matches: dict[str, int] = {}  # applications by kind of match; empty without an address index

    @classmethod
    def from_profile(cls, profile: SourceProfile) -> Self:
        return cls(
            name=profile.name,
            published_layout=profile.published_layout,
            mapping={role: ColumnMapping.model_validate(column) for role, column in profile.mapping.items()},
            layout=profile.layout,
            rows=profile.row_count,
            first_rows_sha256=profile.prefix_digest,
            columns=dict(profile.columns),
            control_roles=profile.control_roles,
            address_matches=profile.address_matches,
        )


class LenderRecord(ManifestRecord):
    """The lender that is compared with its market."""

    lei: str  # before 2018, the agency code and respondent id
    name: str | None = None  # None if the bundled list lacks `lei`


class RecordedSettings(StudyOptions, ManifestRecord):
    """The settings of a report. One that its version of proxygap lacked has its default value."""

    model_config = ManifestRecord.model_config

    # File names, without their directories.
    census: str | None = None  # type: ignore[assignment]
    boundaries: str | None = None  # type: ignore[assignment]
    constants: str | None = None  # type: ignore[assignment]
    branches: str | None = None  # type: ignore[assignment]
    market_tracts: str | None = None  # type: ignore[assignment]
    market: list[str] = []  # type: ignore[assignment]
    addresses: list[str] = []  # type: ignore[assignment]

    @classmethod
    def from_options(cls, options: StudyOptions) -> Self:
        return cls.model_validate(options.get_recorded_settings())


class Manifest(ManifestRecord):
    """The contents of manifest.json, in format 1 or 2."""

    product: Literal["proxygap"]
    product_version: str
    format_version: int
    method_version: int | None = None  # None before proxygap 0.3.0
    settings: RecordedSettings
    inputs: list[FileRecord]
    lender: LenderRecord | None = None  # None if the study has no market
    market_inputs: list[FileRecord] = []  # the files of the setting `market`
    sources: list[SourceRecord]
    column_specs: list[ColumnSpec] = []
    proxy: ProxyMethod
    vintages: list[CensusVintage]
    reference_tables: list[ReferenceTable]
    repeated_share: float = 0
    firm_share: float = 0  # of the decided applications, those from non-natural persons
    without_denials: list[str] = []  # format 1 only
    where_unmatched: list[str] = []
    where_left_out: list[str] = []
    overlooked_columns: dict[str, str] = {}  # format 1 only
    unused_co_applicant_columns: list[str] = []
    # If there are several attributes: each one's `reference`, and the JSON of the fields that differ for it.
    attributes: dict[str, dict[str, Any]] = {}
    period: str = ""  # of a scheduled or backfilled report
    is_simulated: bool = False
    map_boundaries: list[FileRecord] | None = None  # None if no page was rendered
    outputs: list[FileRecord] = []
    seal: str | None = None  # the SHA-256 of all other keys; None until the report is written

    @property
    def attribute(self) -> str:
        """The attribute of a single-attribute manifest, such as one from `split_by_attribute`."""
        return self.settings.attributes[0]

    @property
    def is_hmda(self) -> bool:
        """Whether an input has HMDA's action code, so that its other fields have HMDA's codes too."""
        headers = (header for source in self.sources for header in source.columns.values())
        return any(normalize_header(header).startswith("actiontaken") for header in headers)

    @property
    def is_earlier_format(self) -> bool:
        return self.format_version < FORMAT_VERSION

    @property
    def has_earlier_methods(self) -> bool:
        return (self.method_version or 0) < METHOD_VERSION

    def replace_fields(self, **fields: Any) -> "Manifest":
        """A validated copy, with new values for `fields`."""
        return Manifest.model_validate(self.to_dict() | fields)

    def split_by_attribute(self) -> dict[str, "Manifest"]:
        """For each attribute, the manifest that a study of that attribute alone would have."""
        if not self.attributes:
            return {self.attribute: self}
        shared_fields = self.to_dict()
        del shared_fields["attributes"]
        manifests = {}
        for attribute, overrides in self.attributes.items():
            fields = shared_fields | overrides
            reference = fields.pop("reference", None)
            fields["settings"] = fields["settings"] | {"attribute": attribute, "reference": reference}
            manifests[attribute] = Manifest.model_validate(fields)
        return manifests


def merge_manifests(manifests: Sequence[Manifest]) -> Manifest:
    """The inverse of `Manifest.split_by_attribute`.

    A top-level field is the first attribute's, except `reference_tables` and `vintages`, which are unions.
    """
    if len(manifests) == 1:
        return manifests[0]
    documents = [manifest.to_dict() for manifest in manifests]
    merged = dict(documents[0])
    for key in ("reference_tables", "vintages"):
        merged[key] = []
        for document in documents:
            merged[key] += [entry for entry in document[key] if entry not in merged[key]]
    attributes = {}
    for manifest, document in zip(manifests, documents, strict=True):
        overrides = {"proxy": document["proxy"], "reference": manifest.settings.reference}
        overrides |= {
            key: value for key, value in document.items() if key != "settings" and value != merged[key]
        }
        attributes[manifest.attribute] = overrides
    settings = merged["settings"] | {"attribute": list(attributes)}
    return Manifest.model_validate(merged | {"settings": settings, "attributes": attributes})


def build_manifest(
    scored: ScoredApplications,
    options: StudyOptions,
    *,
    inputs: Sequence[Mapping[str, Any]],
    constants_path: Path,
    repeated_share: float,
    non_natural_person_share: float,
) -> Manifest:
    """The manifest of one attribute's analysis. `inputs` holds the `describe_file` entry of each input file."""
    sources, provenance = scored.applications.sources, scored.provenance
    reference_tables = [
        *provenance.census.tables,
        *(describe_file(path) | {"origin": "bundled"} for path in provenance.name_tables),
        *(entry for source in sources for entry in source.boundaries),
        describe_file(constants_path) | {"origin": "supplied" if options.constants else "bundled"},
    ]
    market_fields: dict[str, Any] = {}
    if market := scored.applications.market:
        reference_tables += map(dict, market.reference_tables)
        if options.branches and options.branches.is_file():
            reference_tables.append(describe_file(options.branches) | {"origin": "supplied"})
        market_fields = {
            "lender": LenderRecord(lei=market.lender_id, name=market.lender_name),
            "market_inputs": [FileRecord.model_validate(entry) for entry in market.inputs],
        }
    unmatched_conditions = [
        condition
        for condition in sources[0].unmatched_conditions
        if all(condition in source.unmatched_conditions for source in sources)
    ]
    return Manifest(
        product="proxygap",
        product_version=version("proxygap"),
        format_version=FORMAT_VERSION,
        method_version=METHOD_VERSION,
        settings=RecordedSettings.from_options(options),
        inputs=[FileRecord.model_validate(entry) for entry in inputs],
        sources=[SourceRecord.from_profile(source) for source in sources],
        column_specs=scored.applications.column_specs,
        proxy=scored.proxy,
        vintages=[CensusVintage.model_validate(entry) for entry in provenance.census.vintages],
        reference_tables=[ReferenceTable.model_validate(entry) for entry in reference_tables],
        repeated_share=round(repeated_share, 3),
        firm_share=round(non_natural_person_share, 4),
        where_unmatched=unmatched_conditions,
        where_left_out=[source.name for source in sources if source.is_left_out],
        unused_co_applicant_columns=list_unused_co_applicant_columns(sources),
        **market_fields,
    )


def is_report_of(manifest: Manifest, options: StudyOptions, input_digests: Iterable[str]) -> bool:
    """Whether the report was made with `options`, the files that they name, and inputs with these SHA-256 digests."""
    reference_digests = {
        compute_sha256(path)
        for path in (options.census, options.constants, options.market_tracts, options.branches)
        if path and path.is_file()
    }
    return (
        manifest.settings.model_dump(mode="json") == options.get_recorded_settings()
        and {file.sha256 for file in manifest.inputs} == set(input_digests)
        and {file.sha256 for file in manifest.market_inputs}
        == {compute_sha256(path) for path in options.market if path.is_file()}
        and reference_digests <= {table.sha256 for table in manifest.reference_tables}
    )
