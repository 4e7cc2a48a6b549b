"""The flags of `run`, most of which map to study settings. The other commands share some of them."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from typing import Any

import click

from proxygap.option_parsing import (
    PATH,
    combine_options,
    parse_band_edges,
    parse_field_settings,
    parse_mapping,
    parse_value_meanings,
)
from proxygap.tasks.common.logs import enable_verbose_logging


def verbose_option(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add --verbose to a command, which does not receive it as an argument."""

    @click.option("--verbose", is_flag=True, help="Log each step and query, with its time and row count.")
    @wraps(command)
    def run_command(*, verbose: bool, **arguments: Any) -> Any:
        with enable_verbose_logging() if verbose else nullcontext():
            return command(**arguments)

    return run_command


overwrite_option = click.option("--overwrite", is_flag=True, default=None, help="Replace an earlier output.")
sheet_option = click.option("--sheet", metavar="NAME", help="The sheet to read from a workbook.")
attribute_option = click.option(
    "--attribute",
    type=click.Choice(["race", "sex", "age"], case_sensitive=False),
    multiple=True,
    help="What defines the groups. Repeat it to cover several in one run.  [default: race]",
)
value_option = click.option(
    "--value",
    "values",
    multiple=True,
    metavar="ROLE:VALUE=MEANING",
    callback=parse_value_meanings,
    help="What one of your codes means, as in decision:D=denied.",
)
where_option = click.option(
    "--where",
    multiple=True,
    metavar="CONDITION",
    help='Keep only these rows: COLUMN=VALUE[,VALUE], or a comparison such as "term<=60".',
)
reference_option = click.option(
    "--reference", metavar="GROUP", help="The group to compare with.  [default: white, male or under_62]"
)
control_option = click.option(
    "--control",
    "controls",
    multiple=True,
    metavar="COLUMN",
    help="A credit factor to adjust for. `hmda` stands for HMDA's usual ones.",
)
bands_option = click.option(
    "--bands",
    multiple=True,
    metavar="COLUMN=EDGE[,EDGE]",
    callback=parse_band_edges,
    help="Your own bands for a control, as on a rate sheet. Each edge starts a band.",
)
field_option = click.option(
    "--field",
    "fields",
    multiple=True,
    metavar="COLUMN:KEY=VALUE",
    callback=parse_field_settings,
    help="Declare a column's type, unit, missing-value codes or rows, as in doc_fee:rows=originated.",
)
higher_is_better_option = click.option(
    "--higher-is-better",
    multiple=True,
    metavar="COLUMN",
    help="An --outcome in which a higher value favors the applicant. Otherwise it is adverse, as a price is. "
    "Or a --model-score whose higher values are approved.",
)

input_options = combine_options(
    click.option("--study", type=PATH, metavar="FILE", help="A study.toml. Flags override it."),
    click.option("--year", type=int, help="The year of rows that have none."),
    click.option(
        "--vintage", type=click.Choice([2000, 2010, 2020]), help="Use this census whatever the year."
    ),
    click.option(
        "--tract-format",
        type=click.Choice(["number", "code"]),
        help="Whether a bare tract 100 is the number 100.00 or the code 000100.",
    ),
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="ROLE=HEADER",
        callback=parse_mapping,
        help="The column for a role. With no header, ignore the role.",
    ),
    click.option(
        "--derive",
        multiple=True,
        metavar="NAME=EXPRESSION",
        callback=parse_mapping,
        help='A column to compute from others, as in "markup=contract_rate - buy_rate".',
    ),
    sheet_option,
    click.option("--census", type=PATH, metavar="FILE", help="Your own demographics."),
    click.option(
        "--boundaries",
        type=PATH,
        metavar="FILE",
        help="Tract shapes, to assign tracts to coordinates and draw maps.",
    ),
    click.option(
        "--addresses",
        type=PATH,
        multiple=True,
        metavar="FILE",
        help="TIGER/Line address ranges and faces, or their directory, to assign tracts to street addresses.",
    ),
    attribute_option,
    click.option(
        "--co-applicants",
        type=click.Choice(["primary", "either"], case_sensitive=False),
        help="Whose race counts: the primary applicant's, or a minority group of either applicant.  "
        "[default: primary]",
    ),
    click.option(
        "--name-list", type=click.Choice([2010, 2020]), help="The census of the name lists.  [default: 2010]"
    ),
    click.option("--cfpb", is_flag=True, default=None, help="Follow CFPB's BISG exactly, quirks included."),
)

selection_options = combine_options(
    value_option,
    where_option,
    click.option(
        "--weight", metavar="COLUMN", help='The number of applications in each row, or "" for no such column.'
    ),
    click.option("--by", multiple=True, metavar="COLUMN", help="Also report each value of a column."),
)

comparison_options = combine_options(
    reference_option,
    click.option(
        "--threshold",
        "thresholds",
        type=float,
        multiple=True,
        metavar="Q",
        help="A threshold in addition to 0.50, 0.55 ... 0.95.",
    ),
    click.option(
        "--tolerance",
        type=float,
        metavar="PROPORTION",
        help="The largest gap in a yes/no outcome that is not material.  [default: 0.02]",
    ),
    click.option("--constants", type=PATH, metavar="FILE", help="Your own, from `proxygap calibrate`."),
)

outcome_options = combine_options(
    control_option,
    bands_option,
    click.option(
        "--outcome",
        "outcomes",
        multiple=True,
        metavar="COLUMN",
        help="A numeric, yes/no or categorical column to compare, or `withdrawal`.",
    ),
    field_option,
    click.option(
        "--outcome-tolerance",
        "outcome_tolerances",
        multiple=True,
        metavar="COLUMN=AMOUNT",
        callback=parse_mapping,
        help="The largest gap in an --outcome that is not material, in the column's units.",
    ),
    higher_is_better_option,
    click.option("--repaid", metavar="COLUMN", help="Audit the decisions against this yes/no column."),
    click.option("--defaulted", metavar="COLUMN", help="The same, where yes means a default."),
    click.option(
        "--model-decision", metavar="COLUMN", help="A model's decision, to audit instead of the lender's."
    ),
    click.option(
        "--model-score",
        multiple=True,
        metavar="COLUMN",
        help="A model's score, to check band by band. Repeat it to compare challengers with the first.",
    ),
    click.option(
        "--approval-rate",
        "approval_rates",
        type=float,
        multiple=True,
        metavar="RATE",
        help="An overall approval rate at which to compare the scores, such as 0.6, instead of the default sweep.",
    ),
    click.option(
        "--auc-tolerance",
        type=float,
        metavar="AUC",
        help="The largest loss in AUC that a less discriminatory challenger may have: 0.01 by default.",
    ),
    click.option(
        "--ratio-tolerance",
        type=float,
        metavar="RATIO",
        help="The largest immaterial change in a challenger's adverse impact ratio: 0.02 by default.",
    ),
    click.option(
        "--approve-above", type=float, metavar="SCORE", help="The model approves at this score or above."
    ),
    click.option(
        "--approve-below", type=float, metavar="SCORE", help="The model approves at this score or below."
    ),
    click.option(
        "--model-input",
        "model_inputs",
        multiple=True,
        metavar="COLUMN",
        help="An input to test as a proxy variable for the group.",
    ),
)

market_options = combine_options(
    click.option(
        "--lender", metavar="LEI", help="The lender to study, by LEI or name. The other rows are its market."
    ),
    click.option(
        "--market",
        type=PATH,
        multiple=True,
        metavar="FILE",
        help="Public HMDA for the market, if the input holds only the lender's own rows.",
    ),
    click.option(
        "--market-area",
        "market_areas",
        multiple=True,
        metavar="MSA",
        help="An MSA/MD or county, or NAME=CODE,CODE for one area of several MSAs, counties or tracts.  "
        "[default: each MSA/MD with enough applications]",
    ),
    click.option("--market-tracts", type=PATH, metavar="FILE", help="A list of tracts, as one market area."),
    click.option(
        "--peer", "peers", multiple=True, metavar="LEI", help="A peer, by LEI or name.  [default: by volume]"
    ),
    click.option(
        "--branches", type=PATH, metavar="FILE", help="The FDIC's Summary of Deposits, or branch coordinates."
    ),
)

heading_options = combine_options(
    click.option("--institution", metavar="NAME", help="The institution, for the report's heading."),
    click.option("--preparer", metavar="NAME", help="Who prepared the report, for its heading."),
)

rendering_options = combine_options(
    click.option("--excel", is_flag=True, default=None, help="Also write report.xlsx."),
    click.option("--csv", is_flag=True, default=None, help="Also write each table as CSV."),
    click.option("--page/--no-page", default=None, help="Whether to write report.html.  [default: page]"),
)
