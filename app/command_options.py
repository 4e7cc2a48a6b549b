"""The flags of `review`, `remediate`, `verify` and `fetch`."""

import click

from proxygap.option_parsing import (
    PATH,
    combine_options,
    parse_mapping,
)
from proxygap.options import (
    bands_option,
    control_option,
    field_option,
    higher_is_better_option,
    reference_option,
    value_option,
    where_option,
)

review_options = combine_options(
    control_option,
    click.option(
        "--match",
        multiple=True,
        metavar="COLUMN",
        help="A column on which a pair must be equal.  [default: HMDA's product fields and MSA, where present]",
    ),
    click.option(
        "--caliper",
        "calipers",
        multiple=True,
        metavar="COLUMN=WIDTH",
        callback=parse_mapping,
        help="The largest difference within a pair, as in credit_score=20 or income=20%.",
    ),
    click.option(
        "--direction",
        "directions",
        multiple=True,
        metavar="COLUMN=higher|lower|none",
        callback=parse_mapping,
        help="Which values of a factor are better qualified.  [default: from the fitted model]",
    ),
    click.option(
        "--outcome", "outcomes", multiple=True, metavar="COLUMN", help="A price to search for outliers."
    ),
    click.option("--show", multiple=True, metavar="COLUMN", help="Another column to print."),
    click.option(
        "--group", "groups", multiple=True, metavar="GROUP", help="A protected group.  [default: all]"
    ),
    reference_option,
    click.option(
        "--cutoff",
        type=float,
        metavar="PROBABILITY",
        help="The proxy probability from which an applicant counts as in a group.  [default: 0.8]",
    ),
    click.option(
        "--comparators", type=int, metavar="N", help="The most approvals for one denial.  [default: 3]"
    ),
    click.option("--limit", type=int, metavar="N", help="The most targets in each section.  [default: 500]"),
    click.option("--lender", metavar="LEI", help="The lender to review, by LEI or name, in a file of many."),
    where_option,
    value_option,
    field_option,
    bands_option,
    higher_is_better_option,
)

RATE_UNIT = click.Choice(["percent", "basis_points", "proportion"])

remediation_options = combine_options(
    click.option(
        "--outcome",
        "outcomes",
        multiple=True,
        metavar="COLUMN",
        help="The markup or rate whose gap is repaid.",
    ),
    click.option("--amount", metavar="COLUMN", help="The amount financed."),
    click.option("--term", metavar="COLUMN", help="The term, in months."),
    click.option("--rate", metavar="COLUMN", help="The annual contract rate."),
    click.option("--rate-unit", type=RATE_UNIT, help="Whether 6.5% is written as 6.5, 650 or 0.065."),
    click.option("--outcome-unit", type=RATE_UNIT, help="The same for the outcome.  [default: as the rate]"),
    click.option(
        "--expected-life", type=float, metavar="MONTHS", help="The payments to count.  [default: the term]"
    ),
    click.option(
        "--cutoff",
        type=float,
        metavar="PROBABILITY",
        help="The least probability for a payee.  [default: 0.8]",
    ),
    click.option("--show", multiple=True, metavar="COLUMN", help="Another column to copy to the payee list."),
    control_option,
    bands_option,
    reference_option,
    where_option,
    value_option,
    field_option,
    higher_is_better_option,
)

reference_file_options = combine_options(
    click.option(
        "--census", type=PATH, metavar="FILE", help="The demographics that the report was made with."
    ),
    click.option("--boundaries", type=PATH, metavar="FILE", help="The tract shapes that it was made with."),
    click.option("--addresses", type=PATH, multiple=True, metavar="FILE", help="Its address files."),
    click.option("--constants", type=PATH, metavar="FILE", help="The constants that it was made with."),
    click.option("--market", type=PATH, multiple=True, metavar="FILE", help="Its market files."),
    click.option("--market-tracts", type=PATH, metavar="FILE", help="Its list of tracts."),
    click.option("--branches", type=PATH, metavar="FILE", help="Its branch file."),
)

census_area_options = combine_options(
    click.option(
        "--vintage", "--year", type=click.Choice([2000, 2010, 2020]), required=True, help="The census."
    ),
    click.option("--state", "states", multiple=True, help="A state. With none, all of them."),
)

fetch_options = combine_options(
    click.option("--mirror", metavar="URL", help="Replaces the publisher's host.  [env: PROXYGAP_MIRROR]"),
    click.option("--refresh", is_flag=True, help="Download again what is already in the cache."),
)
