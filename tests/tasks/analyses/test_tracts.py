"""The table behind the maps, against pandas."""

import numpy as np
import pandas as pd
from support import compute_shares, load_census, make_loans

import proxygap


def test_a_tract_has_an_individual_pooled_or_null_rate():
    dispersed_loans = make_loans(1500)
    single_tract_loans = make_loans(200, seed=1).assign(census_tract=dispersed_loans["census_tract"][0])
    loans = pd.concat([dispersed_loans, single_tract_loans, make_loans(12, county="17043")])
    tracts = proxygap.run(loans).tracts.set_index("census_tract")

    decided = loans[loans["action_taken"] != 4]
    approved, tract = decided["action_taken"] == 1, decided["census_tract"]
    size = tract.map(tract.value_counts())
    is_minority = tract.map(compute_shares(load_census().loc[tract.unique()])["white"] < 0.5)
    pool = tract.where(size >= 30, tract.str[:5] + is_minority.astype(str)).to_numpy()
    rate = approved.groupby(pool).transform(
        lambda approvals: approvals.mean() if len(approvals) >= 30 else np.nan
    )
    np.testing.assert_allclose(tracts.loc[tract, "rate"], rate)
    assert tracts.loc[tract, "is_pooled"].tolist() == (size < 30).tolist()
    assert tracts.loc[tract, "note"].notna().tolist() == rate.isna().tolist()
    assert (size >= 30).any() and rate.isna().any()

    unserved = tracts.drop(tract.unique())
    assert len(unserved) > 100 and (unserved["applications"] == 0).all()
    assert unserved[["rate", "note"]].isna().all(axis=None)


def test_applications_concentrated_in_few_tracts_give_a_warning(loans):
    branches = np.resize(loans["census_tract"].unique()[:20], len(loans))
    assert "crowd into 20 of their counties'" in str(proxygap.run(loans.assign(census_tract=branches)))
    assert "crowd into" not in str(proxygap.run(loans))
