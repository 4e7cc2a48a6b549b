"""HMDA's product flags, and the derived column `product`."""

import numpy as np
import pandas as pd
import pytest
from support import get_estimate_row

import proxygap
from proxygap.tasks.common.errors import InputError

HEADERS = ["lien_status", "open-end_line_of_credit", "Reverse Mortgage", "business_or_commercial_purpose"]
FIELDS = {
    "closed_end_first_lien": (1, 2, 2, 2),
    "closed_end_subordinate_lien": ("Secured by a subordinate lien", "Not an open-end line of credit", 2, 2),
    "open_end": (2, 1, 2, 2),
    "reverse_mortgage": (1, 1, 1, 2),
    "business_purpose": (1, 1, 2, 1),
    "unspecified_first_lien": (1, 1111, 1111, "Exempt"),
}
# In the product at `index`, 40 White applicants have 10 denials and 40 Black applicants have 10 + index.
LOANS = pd.DataFrame(
    [
        (*map(str, fields), race, 3 if number < 10 + index * (race == "black") else 1)
        for index, fields in enumerate(FIELDS.values())
        for race in ("white", "black")
        for number in range(40)
    ],
    columns=[*HEADERS, "race", "action_taken"],
)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_by_product(suffix, tmp_path):
    getattr(LOANS, f"to_{suffix}")(tmp_path / f"loans.{suffix}", index=False)
    gaps = proxygap.run(tmp_path / f"loans.{suffix}", by="product").disparities
    actual = [get_estimate_row(gaps, "reported", segment=f"product={product}")["gap"] for product in FIELDS]
    assert actual == pytest.approx(np.arange(len(FIELDS)) / 40)


def test_where_product_in_a_file_from_before_2018():
    loans = LOANS.drop(columns=HEADERS[1:])
    report = proxygap.run(loans, where={"product": "unspecified_subordinate_lien"})
    assert get_estimate_row(report.disparities, "reported")["gap"] == pytest.approx((1 + 2) / 80)


def test_an_existing_product_column_is_kept():
    gaps = proxygap.run(LOANS.assign(Product="auto"), by="product").disparities
    assert set(gaps["segment"]) == {"all", "product=auto"}


def test_an_unknown_flag_value_is_rejected():
    with pytest.raises(InputError, match="Reverse Mortgage"):
        proxygap.run(LOANS.assign(**{"Reverse Mortgage": "7"}), by="product")


def test_control_hmda_reads_the_flags():
    (source,) = proxygap.run(LOANS, controls="hmda").manifest["sources"]
    assert {header for role, header in source["columns"].items() if role.startswith("control")} == set(
        HEADERS
    )
