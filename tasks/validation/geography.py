"""Rules on the geography of an input, and on a supplied census table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxygap.tasks.domain.issue import Parameters, Severity
from proxygap.tasks.validation.rule import Rule, Stage


def check_zip_prefixes(*, max_digit_count: int, is_puerto_rico: bool) -> Parameters | None:
    """No ZIP code has over three digits, and no state column says that they are Puerto Rico's, without their zeros."""
    return {} if max_digit_count == 3 and not is_puerto_rico else None


ZIP_PREFIXES = Rule(
    code="zip_prefixes",
    stage=Stage.reading,
    severity=Severity.error,
    check=check_zip_prefixes,
    message="The ZIP codes have only three digits. A prefix identifies no area, so ignore them with --column zip= "
    "or, if they are Puerto Rico's without their leading zeros, add a state column.",
)


def check_coordinates(
    *, name: str, files: Sequence[str], outside_count: int, row_count: int, min_count: int, max_share: float
) -> Parameters | None:
    """Over `max_share` of a file's rows, and over `min_count`, have coordinates outside every boundary."""
    parameters = {"name": name, "files": files, "outside_count": outside_count, "row_count": row_count}
    return parameters if outside_count > max(max_share * row_count, min_count) else None


COORDINATES_OUTSIDE = Rule(
    code="coordinates_outside_boundaries",
    stage=Stage.reading,
    severity=Severity.error,
    thresholds={"min_count": 20, "max_share": 0.5},
    check=check_coordinates,
    message="{outside_count:,} of the {row_count:,} rows of {name} have coordinates outside every area of "
    "{files:list}. Check that they are in degrees, that latitude and longitude are not swapped, and that the "
    "boundaries are those of the loans' tracts. To use other columns, add --column latitude=",
)


def check_tract_format(
    *, name: str, number_count: int, code_count: int, ambiguous_count: int
) -> Parameters | None:
    """A file has tracts such as 100, which is tract 100.00 or the code 000100, and neither format is the only one
    under which they exist.
    """
    is_ambiguous = (number_count and code_count) or (ambiguous_count and not (number_count or code_count))
    return {"name": name} if is_ambiguous else None


AMBIGUOUS_TRACT_FORMAT = Rule(
    code="ambiguous_tract_format",
    stage=Stage.census,
    severity=Severity.error,
    check=check_tract_format,
    message="The tracts of {name} have no decimals or leading zeros, and can be read in two ways. Add "
    "--tract-format number if 100 is tract 100.00, or --tract-format code if it is 000100 (tract 1.00).",
)


def check_unusable_tracts(
    *, name: str, unusable_count: int, tract_count: int, min_count: int, max_share: float
) -> Parameters | None:
    """Over `max_share` of a file's tracts, and over `min_count`, are unreadable, rounded or in no census. Their rows
    would fall back to counties, which hide most of a gap.
    """
    parameters = {"name": name, "unusable_count": unusable_count, "tract_count": tract_count}
    return parameters if unusable_count > max(max_share * tract_count, min_count) else None


UNUSABLE_TRACTS = Rule(
    code="unusable_tracts",
    stage=Stage.census,
    severity=Severity.error,
    thresholds={"min_count": 20, "max_share": 0.25},
    check=check_unusable_tracts,
    message="{unusable_count:,} of the {tract_count:,} tracts in {name} are not tracts of any census. A tract needs "
    "all 11 digits, as in 17031825000 (1.70318E+10 has lost digits), or a state and a county beside it. Name those, "
    "or a block_group, with --column, or add --column census_tract= to use ZIP codes or counties.",
)


def check_vintage(
    *,
    alternative_count: int,
    expected_count: int,
    tract_count: int,
    min_ratio: float,
    min_excess_count: int,
    min_excess_share: float,
    **labels: Any,
) -> Parameters | None:
    """The rows whose tract is only in another census outnumber those whose tract is only in the year's census, or
    the `--census` table, by all three thresholds. `--vintage` disables the rule.
    """
    min_excess = max(min_excess_count, min_excess_share * tract_count)
    is_mismatch = (
        alternative_count > min_ratio * expected_count and alternative_count - expected_count >= min_excess
    )
    return (
        {"alternative_count": alternative_count, "tract_count": tract_count, **labels}
        if is_mismatch
        else None
    )


VINTAGE_MISMATCH = Rule(
    code="vintage_mismatch",
    stage=Stage.census,
    severity=Severity.error,
    thresholds={"min_ratio": 2, "min_excess_count": 3, "min_excess_share": 0.01},
    check=check_vintage,
    message="{name} fits the {alternative} census better: {alternative_count:,} of {tract_count:,} rows have tracts "
    "that are in it but not in {expected}. Correct the year or the --census table, or declare the census, as in "
    "--vintage {alternative}.",
)


def check_cfpb_zip_vintage(*, row_count: int) -> Parameters | None:
    """Under `--cfpb`, a row from before 2022 has no usable tract and would take its ZIP code's 2020 counts."""
    return {"row_count": row_count} if row_count else None


CFPB_ZIP_VINTAGE = Rule(
    code="cfpb_zip_vintage",
    stage=Stage.census,
    severity=Severity.error,
    check=check_cfpb_zip_vintage,
    message="--cfpb uses one census throughout, but {row_count:,} rows of an earlier census have only a ZIP code, "
    "and the bundled ZIP codes are from 2020. Ignore them with --column zip= or give that census's counts with "
    "--census. For a file with no tracts, --vintage 2020 follows CFPB's 2024 update.",
)


def check_census_shares(*, name: str, totals: NDArray[Any], tolerance: float) -> Parameters | None:
    """No area of a `--census` table totals over 1, or the largest and the median total are both 100, within the
    relative `tolerance`.
    """
    totals = totals[totals > 0]
    if len(totals) < 2:
        return None
    is_percent = np.allclose([totals.max(), np.median(totals)], 100, rtol=tolerance)
    return {"name": name} if is_percent or totals.max() <= 1 + tolerance else None


CENSUS_SHARES = Rule(
    code="census_shares",
    stage=Stage.census,
    severity=Severity.error,
    thresholds={"tolerance": 0.05},
    check=check_census_shares,
    message="The columns white, black, hispanic, api, aian and multiracial of {name} hold shares, but --census needs "
    "counts of persons. Multiply each share by its area's population.",
)


def check_census_totals(*, name: str, table_id: str, differences: NDArray[Any]) -> Parameters | None:
    """The groups of a Census Bureau table do not sum to its line 1. The Bureau reuses table ids for other subjects."""
    return {"name": name, "table_id": table_id} if np.nan_to_num(differences).round().any() else None


CENSUS_TOTALS = Rule(
    code="census_totals",
    stage=Stage.census,
    severity=Severity.error,
    check=check_census_totals,
    message="In {name}, the lines of table {table_id} do not add up as race counts do. Give table P2, P4 or B03002.",
)


def check_census_duplicates(*, name: str, areas: Sequence[object]) -> Parameters | None:
    """A `--census` table has several rows for one area."""
    return {"name": name} if len(set(areas)) < len(areas) else None


CENSUS_DUPLICATES = Rule(
    code="census_duplicates",
    stage=Stage.census,
    severity=Severity.error,
    check=check_census_duplicates,
    message="{name} lists an area more than once. Keep one row for each, from one year.",
)
