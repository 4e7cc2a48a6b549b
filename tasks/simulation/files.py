"""Simulated applicants in each layout of `proxygap simulate`."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from proxygap.tasks.domain.groups import RACES
from proxygap.tasks.domain.states import STATES
from proxygap.tasks.domain.statuses import ApplicationStatus
from proxygap.tasks.formats.export import validate_output_file, write_rows
from proxygap.tasks.formats.layouts import LAYOUTS
from proxygap.tasks.simulation.applicants import Applicants, Scenario, generate_chunks
from proxygap.tasks.simulation.auto_contracts import (
    DEALERS_WITH_GAP,
    MARKUP_GAP,
    format_dealer_ids,
    generate_contracts,
)
from proxygap.tasks.simulation.columns import decode_labels, format_leis, format_padded
from proxygap.tasks.simulation.metropolitan_market import PRICE_GAP_RATIO, SUBJECT_LEI, MetropolitanMarket
from proxygap.tasks.simulation.names import draw_names
from proxygap.tasks.simulation.population import HISPANIC

BRANCHES = ("Main", "North", "South", "East", "West", "Online")
DECISIONS = ("", "Approved", "Approved not accepted", "Declined", "Withdrawn", "Incomplete", "Purchased")

# The fields of the Data Browser layout that are equal on every row. A field with no value in this module is blank.
CONSTANT_FIELDS = {
    "derived_msa_md": "99999",
    "conforming_loan_limit": "C",
    "derived_dwelling_category": "Single Family (1-4 Units):Site-Built",
    **dict.fromkeys(("lien_status", "construction_method", "occupancy_type", "total_units", "aus_1"), "1"),
    **dict.fromkeys(("submission_of_application", "initially_payable_to_institution"), "1"),
    **dict.fromkeys(("preapproval", "reverse_mortgage", "open_end_line_of_credit", "hoepa_status"), "2"),
    **dict.fromkeys(("business_or_commercial_purpose", "negative_amortization", "balloon_payment"), "2"),
    **dict.fromkeys(("interest_only_payment", "other_nonamortizing_features"), "2"),
    **dict.fromkeys((f"applicant_{field}_observed" for field in ("ethnicity", "race", "sex")), "2"),
    **dict.fromkeys((f"co_applicant_{field}_observed" for field in ("ethnicity", "race", "sex")), "4"),
    **dict.fromkeys(("total_points_and_fees", "prepayment_penalty_term", "intro_rate_period"), "NA"),
    **dict.fromkeys(("multifamily_affordable_units", "co_applicant_age_above_62"), "NA"),
    "purchaser_type": "0",
    "loan_term": "360",
    "manufactured_home_secured_property_type": "3",
    "manufactured_home_land_property_interest": "5",
    "applicant_credit_score_type": "1",
    "co_applicant_credit_score_type": "10",
    "co_applicant_ethnicity_1": "5",
    "co_applicant_race_1": "8",
    "co_applicant_sex": "5",
    "co_applicant_age": "9999",
    "tract_population": "4200",
    "ffiec_msa_md_median_family_income": "100000",
    "tract_to_msa_income_percentage": "100.0",
    "tract_owner_occupied_units": "1100",
    "tract_one_to_four_family_homes": "1500",
    "tract_median_age_of_housing_units": "40",
}


def write_simulated(scenario: Scenario, out: Path, *, layout: str, overwrite: bool = False) -> None:
    """Write the scenario's applicants to `out`, in the `layout` "hmda", "lender", "market" or "auto"."""
    validate_output_file(out, overwrite=overwrite)
    if layout == "auto":
        chunks = generate_contracts(scenario)
    elif layout == "market":
        chunks = generate_chunks(scenario, build_market_export, MetropolitanMarket)
    else:
        chunks = generate_chunks(scenario, build_browser_export if layout == "hmda" else build_lender_export)
    write_rows(chunks, out, unquoted=True)


def describe_injected_gaps(scenario: Scenario, layout: str) -> str:
    """What an analysis of the `layout` "market" or "auto" should find. It is empty for the other layouts."""
    if layout == "auto":
        return (
            f"The dealers {', '.join(format_dealer_ids(DEALERS_WITH_GAP).to_pylist())} add {100 * MARKUP_GAP:.0f} "
            "basis points to the markup of Black and Hispanic buyers, up to a cap."
        )
    if layout == "market":
        return (
            f"The lender {SUBJECT_LEI} has too few applications in majority-minority tracts. Beyond their credit "
            "factors, it denies Black and Hispanic applicants more often, charges them "
            f"{100 * PRICE_GAP_RATIO * scenario.gap:.0f} basis points more, and gives them more FHA loans."
            if scenario.gap
            else f"The lender {SUBJECT_LEI} has too few applications in majority-minority tracts."
        )
    return ""


def build_lender_export(applicants: Applicants, scenario: Scenario) -> pa.Table:
    not_originated = applicants.status != ApplicationStatus.originated
    return pa.table(
        {
            "application_id": format_padded(applicants.number, 8, "SIM"),
            **(
                draw_names(applicants.race, applicants.is_female, applicants.random) if scenario.names else {}
            ),
            "application_date": np.datetime64(f"{scenario.year}-01-01") + applicants.day,
            "branch": decode_labels(BRANCHES, applicants.branch),
            "census_tract": format_padded(applicants.tract, 11),
            "decision": decode_labels(DECISIONS, applicants.status),
            "race": decode_labels(("", *RACES), (applicants.race + 1) * applicants.is_reported),
            "sex": decode_labels(("male", "female"), applicants.is_female),
            "age": applicants.age,
            "income": applicants.credit.income.astype(int),
            "loan_amount": applicants.credit.loan_amount.astype(int),
            "credit_score": applicants.credit.credit_score,
            "debt_to_income_ratio": applicants.credit.debt_to_income,
            "loan_to_value_ratio": applicants.credit.loan_to_value,
            "rate_spread": pa.array(applicants.credit.rate_spread, mask=not_originated),
            "model_score": applicants.credit.approval_probability.round(3),
            "defaulted": pa.array(applicants.defaulted.astype(int), mask=not_originated),
        }
    )


def build_market_export(applicants: Applicants, scenario: Scenario) -> pa.Table:
    """A lender's export under HMDA's field names and codes, with each row's lender and product."""
    export = build_lender_export(applicants, scenario)
    export = export.drop_columns(["branch", "decision", "model_score", "defaulted"])
    return pa.table(
        {
            "activity_year": np.full(len(export), scenario.year),
            "lei": format_leis(applicants.lender),
            **dict(zip(export.column_names, export.columns, strict=True)),
            "income": (applicants.credit.income // 1000).astype(int),  # HMDA's unit
            "loan_type": applicants.credit.loan_type,
            "loan_purpose": applicants.credit.loan_purpose,
            "action_taken": applicants.status,
        }
    )


def build_browser_export(applicants: Applicants, scenario: Scenario) -> pa.Table:
    def mask_unoriginated(values: Any) -> pa.Array:
        return pc.if_else(
            applicants.status == ApplicationStatus.originated, pa.array(values).cast(pa.string()), "NA"
        )

    def round_to_midpoint(dollars: Any) -> Any:
        return (dollars // 10_000 * 10_000 + 5_000).astype(int)

    race = (applicants.race + 1) * applicants.is_reported  # 0 is not reported
    ethnicity = applicants.is_reported * (1 + (applicants.race == HISPANIC))
    black = "Black or African American"
    debt_bands = (
        ["<20%"] * 20 + ["20%-<30%"] * 10 + ["30%-<36%"] * 6 + [*map(str, range(36, 50))] + ["50%-60%"] * 11
    )
    columns = {
        "activity_year": np.full(len(race), scenario.year),
        "lei": format_leis(applicants.lender),
        "state_code": decode_labels(
            [STATES[fips].postal if fips in STATES else "" for fips in range(73)], applicants.tract // 10**9
        ),
        "county_code": format_padded(applicants.tract // 10**6, 5),
        "census_tract": format_padded(applicants.tract, 11),
        "derived_loan_product_type": decode_labels(
            [f"{kind}:First Lien" for kind in ("Conventional", "FHA", "VA")], applicants.credit.loan_type - 1
        ),
        "derived_ethnicity": decode_labels(
            ("Ethnicity Not Available", "Not Hispanic or Latino", "Hispanic or Latino"), ethnicity
        ),
        "derived_race": decode_labels(
            (
                "Race Not Available",
                "White",
                black,
                "White",
                "Asian",
                "American Indian or Alaska Native",
                black,
            ),
            race,
        ),
        "derived_sex": decode_labels(("Male", "Female"), applicants.is_female),
        "action_taken": applicants.status,
        "loan_type": applicants.credit.loan_type,
        "loan_purpose": applicants.credit.loan_purpose,
        "loan_amount": pc.binary_join_element_wise(
            format_padded(round_to_midpoint(applicants.credit.loan_amount), 0), ".0", ""
        ),
        "combined_loan_to_value_ratio": applicants.credit.loan_to_value,
        "interest_rate": mask_unoriginated((6.5 + applicants.credit.rate_spread).round(3)),
        "rate_spread": mask_unoriginated(applicants.credit.rate_spread),
        "total_loan_costs": mask_unoriginated((applicants.credit.loan_amount * 0.01873).round(2)),
        "origination_charges": mask_unoriginated((applicants.credit.loan_amount * 0.00731).round(2)),
        "property_value": round_to_midpoint(
            applicants.credit.loan_amount * 100 / applicants.credit.loan_to_value
        ),
        "income": (applicants.credit.income // 1000).astype(int),
        "debt_to_income_ratio": decode_labels(
            [*debt_bands, ">60%"], applicants.credit.debt_to_income.clip(max=61)
        ),
        "applicant_ethnicity_1": decode_labels(("3", "2", "1"), ethnicity),
        "applicant_race_1": decode_labels(("6", "5", "3", "5", "2", "1", "3"), race),
        "applicant_race_2": decode_labels(("",) * 6 + ("5",), race),
        "applicant_sex": 1 + applicants.is_female,
        "applicant_age": decode_labels(
            ("<25", "25-34", "35-44", "45-54", "55-64", "65-74", ">74"),
            ((applicants.age - 15) // 10).clip(0, 6),
        ),
        "applicant_age_above_62": decode_labels(("No", "Yes"), applicants.age >= 62),
        "denial_reason_1": np.where(applicants.status == ApplicationStatus.denied, 3, 10),
        "tract_minority_population_percent": (100 * applicants.minority_share).round(2),
    }
    return pa.table(
        {
            _get_browser_header(name): columns[name]
            if name in columns
            else pa.repeat(CONSTANT_FIELDS.get(name, ""), len(race))
            for name in LAYOUTS["national"].columns
        }
    )


def _get_browser_header(name: str) -> str:
    return re.sub(r"(?<=^co)_|(?<=^open)_|(?<=^derived_msa)_|_(?=\d$)", "-", name.removeprefix("combined_"))
