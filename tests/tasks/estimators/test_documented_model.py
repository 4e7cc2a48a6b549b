"""The equations of docs/methods.md in plain numpy, against the product."""

import json

import numpy as np
import pandas as pd
import pytest
from documented_model import compute_gaps
from support import PROBABILITY_COLUMNS, RACES, get_estimate_row, make_loans

import proxygap
from proxygap import data
from proxygap.tasks.simulation.names import draw_names

COLUMNS = ["gap", "gap_low", "gap_high", "prediction_low", "prediction_high", "p_value"]


@pytest.fixture(scope="module")
def loans():
    loans = make_loans(6000).query("action_taken != 4 and race != ''")
    race, random = loans["race"].map(RACES.index).to_numpy(), np.random.default_rng(0)
    return loans.assign(
        last_name=draw_names(race, 0 * race, random)["last_name"].to_pylist(),
        race=loans["race"].where(random.random(len(loans)) < np.where(loans["action_taken"] == 3, 0.55, 0.7)),
    )


@pytest.mark.parametrize("proxy", ["geography", "supplied"])
@pytest.mark.parametrize("estimator", ["calibrated", "combined"])
def test_the_documented_equations_give_the_reported_figures(loans, proxy, estimator):
    constants = json.loads((data.FOLDER / "calibration.json").read_text())
    if proxy == "geography":
        loans = loans.drop(columns="last_name")
        shares = probabilities = proxygap.score(loans)[PROBABILITY_COLUMNS]
    else:
        loans = proxygap.score(loans)[[*loans.columns.drop("last_name"), *PROBABILITY_COLUMNS]]
        probabilities = loans[PROBABILITY_COLUMNS]
        shares = probabilities.groupby(loans["census_tract"]).transform("mean")
    reported = loans["race"].map(RACES.index, na_action="ignore").fillna(-1).to_numpy(int)
    expected = compute_gaps(
        y=(loans["action_taken"] == 1).to_numpy(float),
        tract=pd.factorize(loans["census_tract"])[0],
        shares=shares.to_numpy(),
        proxy=None if proxy == "geography" else probabilities.to_numpy(),
        reported=reported if estimator == "combined" else np.full(len(loans), -1),
        parameters=constants["fitted"] | constants["assumptions"],
        is_census=proxy == "geography",
    )
    gaps = proxygap.run(loans).disparities
    for index, group in enumerate(RACES[1:4]):
        actual = get_estimate_row(gaps, estimator, group)[COLUMNS].tolist()
        assert actual == pytest.approx(expected[:, index], abs=1e-8)
