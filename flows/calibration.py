"""`proxygap calibrate`: fit the constants of `calibrated` to loans with reported race."""

from collections.abc import Sequence
from pathlib import Path

from proxygap.flows.pipeline import attach_proxy, ignore_progress, list_input_issues, validate_applications
from proxygap.flows.steps import wrap_with_logging
from proxygap.tasks.analyses.calibration.fitting import fit_constants
from proxygap.tasks.common.database import open_database
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.common.paths import validate_overwrite
from proxygap.tasks.common.temporary_files import write_file_atomically
from proxygap.tasks.domain.applications import ScoredApplications
from proxygap.tasks.domain.proxy_method import ProxyMethod
from proxygap.tasks.estimators.calibration.constants import BUNDLED_CONSTANTS, Constants
from proxygap.tasks.geography.geocoder_factory import make_geocoder
from proxygap.tasks.ingestion.input_checksums import InputChecksums
from proxygap.tasks.ingestion.loading import Progress, load_applications, open_tables
from proxygap.tasks.outcomes.batch_reader import BatchReader
from proxygap.tasks.proxies.selection import (
    choose_proxy,
    summarize_decided_inputs,
)
from proxygap.tasks.study import Study
from proxygap.tasks.validation.registry import format_issues


def run_calibration(
    study: Study, inputs: Sequence[Path], output_path: Path, progress: Progress = ignore_progress
) -> tuple[Constants, list[str]]:
    """Write the fitted constants to `output_path` as JSON. Return them, and the warnings about the inputs."""
    if study.attribute != "race":
        raise InputError("The constants are fitted on race. Leave out --attribute.")
    validate_overwrite(output_path, overwrite=study.overwrite)
    checksums = InputChecksums(inputs)
    step = wrap_with_logging
    with open_database() as database:
        tables = open_tables(inputs, study, progress)
        applications = step(load_applications)(database, tables, study, make_geocoder=make_geocoder)
        validated = step(validate_applications)(applications, study, needs_both_decisions=True)
        proxy = choose_proxy(validated.applications, study)
        if proxy is ProxyMethod.geography and not summarize_decided_inputs(applications).has_geography:
            raise InputError(
                "The constants correct a proxy, and no decided application has a geography. Name the column "
                "with --column census_tract=HEADER."
            )
        scored = attach_proxy(validated.applications, proxy, study)
        constants, gap_count = step(fit_scored_applications)(scored, study)
    provenance = {"fitted_on": checksums.wait_for_entries(), "slices": study.by, "gaps": gap_count}
    with write_file_atomically(output_path) as temporary_path:
        temporary_path.write_text(constants.format_json(provenance))
    return constants, format_issues([*validated.issues, *list_input_issues(scored)])


def fit_scored_applications(scored: ScoredApplications, study: Study) -> tuple[Constants, int]:
    """Return the fitted constants, and the number of gaps that they are based on."""
    return fit_constants(
        BatchReader(scored, study), Constants.read_json(study.constants or BUNDLED_CONSTANTS)
    )
