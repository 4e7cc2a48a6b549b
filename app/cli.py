"""The command line. Each command imports what it needs, so that the others and --help start at once."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from proxygap import command_options, options
from proxygap.console import ErrorReportingGroup, show_progress_bar
from proxygap.option_parsing import PATH, UserPath, drop_unset_flags
from proxygap.tasks.common.checksums import prefetch_checksum
from proxygap.tasks.common.errors import InputError


@click.group(
    cls=ErrorReportingGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="proxygap")
def main() -> None:
    """Estimate lending disparities by race when race is missing from the records."""


def _sum_file_sizes(files: Sequence[Path]) -> int:
    return sum(path.stat().st_size for path in files if path.is_file())


@main.command()
@click.argument("inputs", nargs=-1, metavar="FILE...")
@click.option("--out", type=PATH, metavar="DIR", help="The report directory to write.")
@options.input_options
@options.selection_options
@options.comparison_options
@options.outcome_options
@options.market_options
@options.heading_options
@options.rendering_options
@options.overwrite_option
@click.option("--prefect", is_flag=True, help="Run as a Prefect flow.")
@options.verbose_option
def run(study: Path | None, prefect: bool, **flags: Any) -> None:
    """Estimate the gaps in loan files and write a report."""
    if flags["inputs"]:  # the imports leave a core idle
        prefetch_checksum(Path(flags["inputs"][0]))
    from proxygap.flows.pipeline import run_study
    from proxygap.flows.summary import render_summary, restore_file_paths
    from proxygap.tasks.study import make_study

    settings = make_study(study, **drop_unset_flags(flags))
    files = settings.list_input_files()
    if settings.out is None:
        raise InputError("Name the report directory with --out DIR.")
    if prefect or settings.dask:
        from proxygap.flows.study_flow import run_on_server

        report = run_on_server(settings)
    else:
        with show_progress_bar("Reading", _sum_file_sizes(files)) as progress:
            report = run_study(settings, files, progress=progress)
    click.echo(render_summary(restore_file_paths(report, files, settings)))


@main.command()
@click.argument("file", type=PATH)
@click.option("--out", type=PATH, default="study.toml", metavar="FILE", show_default=True)
@options.sheet_option
@options.attribute_option
@options.overwrite_option
def init(file: Path, out: Path, **flags: Any) -> None:
    """Write a study file with the proposed mapping of a loan file's columns, and the open questions."""
    from proxygap.flows.study_template import write_study_template
    from proxygap.tasks.study import make_study

    question_count = write_study_template(make_study(**drop_unset_flags(flags)), file, out)
    click.echo(
        f"Wrote {out}. Open questions to answer in it: {question_count}. Then: proxygap run --study {out}"
    )


@main.command()
@click.argument("directory", type=PATH, metavar="DIR")
@click.option("--out", type=PATH, metavar="DIR", help="Write a copy here, and leave the directory as it is.")
@click.option("--boundaries", type=PATH, metavar="FILE", help="Exact tract shapes for the maps.")
@options.rendering_options
def render(directory: Path, out: Path | None, **flags: Any) -> None:
    """Render the page, workbook or CSV of a finished report again."""
    from proxygap.flows.report_writing import rerender_report

    report = rerender_report(directory, output_directory=out, **drop_unset_flags(flags))
    click.echo(f"Report: {report.directory}")


@main.command()
@click.argument("directory", type=PATH, metavar="DIR")
@click.argument("inputs", nargs=-1, type=PATH, metavar="[FILE]...")
@command_options.reference_file_options
@options.verbose_option
def verify(directory: Path, inputs: Sequence[Path], **files: Path | None) -> None:
    """Check a report against its manifest. Given its loan files, also run it again and compare the tables."""
    from proxygap.flows.verification import verify_report

    result = verify_report(directory, inputs, drop_unset_flags(files))
    click.echo("\n".join(result.lines))
    sys.exit(0 if result.passed else 1)


@main.command()
@click.argument("file", type=PATH)
@click.option(
    "--out", type=PATH, required=True, metavar="FILE", help="A .csv, .tsv, .parquet or .xlsx to write."
)
@options.input_options
@options.overwrite_option
@options.verbose_option
def score(file: Path, out: Path, study: Path | None, **flags: Any) -> None:
    """Write each row with its race probabilities."""
    from proxygap.flows.scoring import score_to_file
    from proxygap.tasks.study import make_study

    with show_progress_bar("Scoring", 2 * _sum_file_sizes([file])) as progress:  # the file is read twice
        summary = score_to_file(make_study(study, **drop_unset_flags(flags)), file, out, progress)
    click.echo(
        f"{summary}\nWrote {out}. The probabilities are for testing groups, never for credit decisions."
    )


@main.command()
@click.argument("inputs", nargs=-1, metavar="FILE...")
@click.option("--out", type=PATH, required=True, metavar="FILE", help="A .xlsx, .csv or .parquet to write.")
@command_options.review_options
@options.input_options
@options.overwrite_option
@options.verbose_option
def review(out: Path, study: Path | None, **flags: Any) -> None:
    """Write a comparative file review worksheet: matched pairs of denials and approvals, and outliers."""
    from proxygap.flows.file_review import run_review
    from proxygap.tasks.rendering.review_wording import format_review_summary
    from proxygap.tasks.study import make_study, nest_settings

    settings = make_study(study, **nest_settings("review", drop_unset_flags(flags)))
    files = settings.list_input_files()
    with show_progress_bar("Reading", _sum_file_sizes(files)) as progress:
        worksheet = run_review(settings, files, out, progress)
    click.echo(format_review_summary(worksheet, settings, settings.review))
    click.echo(f"\nWrote {out}. It holds applicant-level data, so only you can read it.")


@main.command()
@click.argument("inputs", nargs=-1, metavar="FILE...")
@click.option("--out", type=PATH, required=True, metavar="FILE", help="The .json file of constants to write.")
@options.input_options
@options.selection_options
@options.overwrite_option
@options.verbose_option
def calibrate(out: Path, study: Path | None, **flags: Any) -> None:
    """Fit the constants of `calibrated` to loans with reported race. Each --by segment is a further case."""
    from proxygap.flows.calibration import run_calibration
    from proxygap.tasks.estimators.calibration.constants import Constants
    from proxygap.tasks.study import make_study

    settings = make_study(study, **drop_unset_flags(flags))
    files = settings.list_input_files()
    with show_progress_bar("Reading", _sum_file_sizes(files)) as progress:
        constants, warnings = run_calibration(settings, files, out, progress)
    bundled = Constants.read_json().fitted
    for name, value in constants.fitted:
        click.echo(f"{name}: {value} (bundled: {getattr(bundled, name)})")
    click.echo("\n".join([*warnings, f"Wrote {out}. Use it with: proxygap run --constants {out}"]))


@main.command()
@click.argument("inputs", nargs=-1, metavar="FILE...")
@click.option("--out", type=PATH, required=True, metavar="FILE", help="A .xlsx, .csv or .parquet to write.")
@command_options.remediation_options
@options.input_options
@options.overwrite_option
@options.verbose_option
def remediate(out: Path, study: Path | None, **flags: Any) -> None:
    """Estimate the fund that would repay an adverse gap in a rate, and write the payee list."""
    from proxygap.flows.remediation import open_remediation, write_payees
    from proxygap.tasks.study import make_study, nest_settings

    settings = make_study(study, **nest_settings("remediation", drop_unset_flags(flags)))
    files = settings.list_input_files()
    with (
        show_progress_bar("Reading", _sum_file_sizes(files)) as progress,
        open_remediation(settings, files, out, progress) as remediation,
    ):
        write_payees(remediation.payees, remediation, out)
    click.echo(
        f"{remediation.summary}\n\nWrote {out}. It holds applicant-level data, so only you can read it."
    )


@main.command(context_settings={"show_default": True})
@click.option("--out", type=PATH, required=True, metavar="FILE", help="A .csv, .csv.gz or .parquet to write.")
@click.option("--rows", type=click.IntRange(1), default=50_000)
@click.option("--seed", type=click.IntRange(0), default=0)
@click.option("--gap", type=click.FloatRange(0, 1), default=0.10, help="The White-Black approval gap.")
@click.option(
    "--source",
    type=click.Choice(["person", "place", "both"]),
    default="both",
    help="Whether the gap follows the applicant's race or the tract's composition.",
)
@click.option(
    "--layout",
    type=click.Choice(["hmda", "lender", "market", "auto"]),
    default="hmda",
    help="A Data Browser download, a lender's export, a metropolitan area's lenders, or indirect auto contracts.",
)
@click.option("--year", type=int, default=2024)
@click.option(
    "--state",
    "states",
    multiple=True,
    help="Draw from these states, not the nation. A market is their largest metropolitan area, or Chicago.",
)
@click.option("--reported-share", type=click.FloatRange(0, 1), default=0.85, help="Rows that report race.")
@click.option("--lenders", type=click.IntRange(1), help="[default: 1, or 36 in a market]")
@click.option(
    "--names/--no-names", default=True, help="Draw names by race and sex, except in the hmda layout."
)
@options.overwrite_option
def simulate(out: Path, layout: str, overwrite: bool | None, **settings: Any) -> None:
    """Write simulated applicants on real tracts or ZIP codes, with a known gap."""
    from proxygap.tasks.simulation.applicants import Scenario
    from proxygap.tasks.simulation.files import describe_injected_gaps, write_simulated

    scenario = Scenario(**settings)
    write_simulated(scenario, out, layout=layout, overwrite=bool(overwrite))
    click.echo(f"Wrote {scenario.rows:,} simulated applications to {out}")
    if description := describe_injected_gaps(scenario, layout):
        click.echo(click.wrap_text(description, 110))


@main.command()
@click.argument("study", type=PATH, metavar="STUDY.toml")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=4200,
    show_default=True,
    help="The port of the Prefect server that proxygap starts, if it is free.",
)
@options.verbose_option
def serve(study: Path, port: int) -> None:
    """Run a study on its schedule, until stopped."""
    from proxygap.flows.serving import serve_study

    serve_study(study, port, click.echo)


@main.command()
@click.argument("study", type=PATH, metavar="STUDY.toml")
@click.option("--pool", required=True, metavar="NAME", help="A work pool on the server at PREFECT_API_URL.")
def deploy(study: Path, pool: str) -> None:
    """Deploy a study's schedule to a Prefect work pool."""
    from proxygap.flows.serving import deploy_study

    click.echo(f"Deployed {deploy_study(study, pool)}")


@main.command()
@click.argument("study", type=PATH, metavar="STUDY.toml")
@options.overwrite_option
@options.verbose_option
def backfill(study: Path, overwrite: bool | None) -> None:
    """Report on each period of a study's files, and on all of them pooled. Run it again to resume."""
    from proxygap.flows.backfill import run_backfill
    from proxygap.flows.summary import render_summary

    click.echo(render_summary(run_backfill(study, overwrite=bool(overwrite))))


@main.command()
@click.argument("out", type=UserPath(exists=True, file_okay=False, path_type=Path), metavar="DIR")
def history(out: Path) -> None:
    """Rebuild history.parquet and history.html from the reports under a study's directory."""
    from proxygap.flows.history import rebuild_history
    from proxygap.tasks.monitoring.history import HISTORY_FILE, read_period_reports

    if not read_period_reports(out):
        raise InputError(
            f"{out} holds no report from `serve` or `backfill`. Name the study's `out` directory."
        )
    click.echo(f"Wrote {out / HISTORY_FILE} from {len(rebuild_history(out)):,} reports.")


@main.group()
def fetch() -> None:
    """Download public files into the cache, and print their paths."""


def _fetch_and_print_paths(download: Callable[..., Sequence[Path]], **arguments: Any) -> None:
    from proxygap.tasks.fetching.download import Downloader

    downloader = Downloader(
        mirror=arguments.pop("mirror"), refresh=arguments.pop("refresh"), progress_bar=show_progress_bar
    )
    for path in download(downloader=downloader, **arguments):
        click.echo(path)


@fetch.command()
@click.option("--year", type=int, required=True)
@click.option("--state", "states", multiple=True, help="A state, instead of the nation.")
@click.option("--lender", metavar="LEI", help="One lender (for 2017, its RSSD id).")
@click.option(
    "--edition",
    type=click.Choice(["snapshot", "one-year", "three-year"]),
    help="By default, the snapshot for the nation, and the publisher's current edition for a state or lender.",
)
@command_options.fetch_options
def hmda(**arguments: Any) -> None:
    """Loan records for the nation, a state or a lender."""
    from proxygap.tasks.fetching.hmda import fetch_hmda

    _fetch_and_print_paths(fetch_hmda, **arguments)


@fetch.command()
@command_options.census_area_options
@command_options.fetch_options
def census(**arguments: Any) -> None:
    """Adults by race for tracts and block groups. Later runs use them instead of the bundled tables."""
    from proxygap.tasks.fetching.census import fetch_census

    _fetch_and_print_paths(fetch_census, **arguments)


@fetch.command()
@command_options.census_area_options
@command_options.fetch_options
def boundaries(**arguments: Any) -> None:
    """Tract shapes. Later runs use them to assign tracts to coordinates and draw maps."""
    from proxygap.tasks.fetching.census import fetch_boundaries

    _fetch_and_print_paths(fetch_boundaries, **arguments)


@fetch.command()
@click.option("--state", "states", multiple=True, help="A state.")
@click.option(
    "--county", "counties", multiple=True, help="A county's name or code.  [default: all of the state]"
)
@click.option(
    "--vintage",
    type=click.Choice([2010, 2020]),
    default=2020,
    show_default=True,
    help="The census of the tracts.",
)
@command_options.fetch_options
def addresses(**arguments: Any) -> None:
    """Address ranges. Later runs use them to assign tracts to street addresses."""
    from proxygap.tasks.fetching.addresses import fetch_addresses

    _fetch_and_print_paths(fetch_addresses, **arguments)


@main.command()
@click.option("--out", type=PATH, default="proxygap-demo", metavar="DIR", show_default=True)
@options.verbose_option
def demo(out: Path) -> None:
    """Run a study on a simulated lender in a simulated market. Its inputs are written beside DIR."""
    from proxygap.flows.demo import SCENARIO, run_demo
    from proxygap.flows.report_writing import PAGE_FILE
    from proxygap.flows.summary import render_summary, restore_file_paths
    from proxygap.tasks.simulation.files import describe_injected_gaps

    result = run_demo(out)
    introduction = "These lenders and applicants are simulated, on real census tracts."
    click.echo(click.wrap_text(f"{introduction} {describe_injected_gaps(SCENARIO, 'market')}", 110))
    key_findings = render_summary(restore_file_paths(result.report, [result.loan_file])).partition("\n\n")[0]
    click.echo(f"\n{key_findings}\n\nReport: {out / PAGE_FILE}")
    click.echo(f"Simulated inputs: {result.loan_file} and {result.branch_file}")
