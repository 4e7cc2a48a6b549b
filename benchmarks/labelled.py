"""The loan files that have both reported race and denials."""

from functools import cache

import numpy as np
import pandas as pd
from real_files import REAL

import proxygap
from proxygap.flows.pipeline import ignore_progress
from proxygap.tasks.domain.groups import RACES
from proxygap.tasks.geography.geocoder_factory import make_geocoder
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.loading import open_tables
from proxygap.tasks.ingestion.normalization import BatchNormalizer
from proxygap.tasks.ingestion.segment_encoder import SegmentEncoder
from proxygap.tasks.study import Study

PROBABILITY_COLUMNS = [f"p_{race}" for race in RACES]
FILES = {
    "us": "us_2014-2017_80k.csv.gz",
    "ca_ny": "ca_ny_2021_46k.parquet",
    "submission": "submission_2017_14117.txt",  # CFPB's test file, whose origin is not stated
}
KEPT = ("lei", "income", "loan_amount", "loan_type", "loan_purpose", "rate_spread")


@cache
def load_labeled_loans(name: str) -> pd.DataFrame:
    """A file's decided applications that have a reported race and a vector."""
    path = REAL / "hmda" / FILES.get(name, name)
    (table,) = open_tables([path], Study(), ignore_progress)
    narrower, columns = (
        BatchNormalizer(table, 0, Study(), SegmentEncoder([]), make_geocoder=make_geocoder),
        ColumnMapping(table, {}),
    )
    narrow = pd.concat(
        [
            narrower.normalize_batch(chunk.rows).to_pandas()
            for chunk in table.read_chunks(narrower.column_indices)
        ],
        ignore_index=True,
    )
    scored = proxygap.score(path)
    loans = pd.DataFrame(
        {
            "activity_year": narrow["year"],
            "state": narrow["county"] // 1000,
            "census_tract": np.where(
                narrow["tract"] > 0, narrow["tract"], narrow["county"].astype(np.int64) * 10**6
            ),
            "group": narrow["reported"].astype(int),
            "approved": narrow["status"] < 3,
            **{role: scored.iloc[:, columns.get_role_index(role)] for role in KEPT if role in columns},
            **scored[PROBABILITY_COLUMNS],
        }
    )
    usable = narrow["status"].between(1, 3) & (loans["group"] >= 0) & loans["p_white"].notna()
    return loans[usable].reset_index(drop=True)
