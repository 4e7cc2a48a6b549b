"""`combined`, under nonignorable nonresponse."""

from functools import cache

import numpy as np
import pytest
from support import get_estimate_row, make_loans

import proxygap


@pytest.fixture(scope="module")
def loans():
    return make_loans(40_000, county="17").query("action_taken != 4 and race != ''")


def mask_race(loans, denied_missing_share=0.6):
    """Remove the race of `denied_missing_share` of denied minority applicants, and of a fifth of the rest."""
    probability = np.where(
        (loans["race"] != "white") & (loans["action_taken"] == 3), denied_missing_share, 0.2
    )
    return loans.assign(race=loans["race"].mask(np.random.default_rng(8).random(len(loans)) < probability))


@pytest.fixture(scope="module")
def run_masked(loans):
    """Returns the report on `mask_race(loans)` for one missing share and reference group, computed once."""
    return cache(lambda share, reference: proxygap.run(mask_race(loans, share), reference=reference))


@pytest.mark.parametrize(("reference", "group"), [("white", "black"), ("black", "white")])
def test_a_gap_cannot_be_hidden_by_not_recording_the_race_of_those_denied(
    loans, run_masked, reference, group
):
    truth = get_estimate_row(proxygap.run(loans, reference=reference).disparities, "reported", group)["gap"]
    gaps = run_masked(0.6, reference).disparities
    estimate = get_estimate_row(gaps, "combined", group)
    assert abs(get_estimate_row(gaps, "reported", group)["gap"]) < 0.02 < 0.13 < abs(truth)
    assert estimate["gap_low"] < truth < estimate["gap_high"]
    assert estimate["gap"] == pytest.approx(truth, abs=0.02) and estimate["p_value"] < 0.05


@pytest.mark.parametrize("denied_missing_share", [0.2, 0.6])
def test_the_summary_warns_only_if_race_is_not_missing_at_random(run_masked, denied_missing_share):
    summary = " ".join(repr(run_masked(denied_missing_share, "white")).split())
    assert ("a different gap among those who do not" in summary) == (denied_missing_share > 0.2)


def test_unreported_denials_do_not_create_a_reverse_gap(loans):
    is_denied = np.arange(len(loans)) % 4 == 0
    loans = loans.assign(action_taken=np.where(is_denied, 3, 1))
    gaps = proxygap.run(mask_race(loans)).disparities
    for group in ("black", "hispanic", "api"):
        assert get_estimate_row(gaps, "reported", group)["gap_high"] < -0.05
        assert (
            get_estimate_row(gaps, "combined", group)["gap_low"]
            < 0
            < get_estimate_row(gaps, "combined", group)["gap_high"]
        )
