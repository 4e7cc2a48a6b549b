"""The page's maps: of market areas if the study has a market, and otherwise of approval rates."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from proxygap.tasks.common.checksums import describe_file
from proxygap.tasks.report.directory import Report
from proxygap.tasks.report.sections import Section


@dataclass(frozen=True, kw_only=True)
class ReportMaps:
    section: Section | None  # None if the report has no tracts
    files: list[dict[str, Any]]  # the supplied or fetched boundary files, as the manifest lists them


def build_maps(report: Report, boundaries: Path | None) -> ReportMaps:
    """The section of maps, with shapes from `boundaries`, or else from fetched files, or else bundled."""
    has_market = len(report.tables.get("market_tracts", ())) > 0
    if not has_market and not len(report.tables.get("tracts", ())):
        return ReportMaps(section=None, files=[])
    from proxygap.tasks.geography.tract_shapes import ShapeLoader
    from proxygap.tasks.rendering.approval_maps import build_approval_map_section
    from proxygap.tasks.rendering.market_maps import build_market_map_section

    loader = ShapeLoader(boundaries)
    section = (build_market_map_section if has_market else build_approval_map_section)(report, loader)
    return ReportMaps(section=section, files=[describe_file(path) for path in sorted(loader.used_files)])
