"""What an analyst would write in place of proxygap. Run as: python baselines.py NAME ARGUMENT..."""

import sys
from pathlib import Path

DATA = Path(__file__).parents[1] / "data"
RACES = ["white", "black", "hispanic", "api", "aian", "multiracial"]


def compute_three_estimators(path: str) -> None:
    """Read the needed columns, merge with the census, and compute map, threshold and weighted."""
    import pandas as pd

    needed = ["census_tract", "action_taken", "applicant_race-1", "applicant_ethnicity-1"]
    loans = pd.read_csv(path, usecols=needed, dtype={"census_tract": str})
    loans = loans[loans["action_taken"].isin([1, 2, 3])]
    census = pd.read_parquet(DATA / "tract_2020.parquet").set_index("geoid")[RACES]
    loans = loans.merge(
        census.div(census.sum(axis=1), axis=0).dropna(), left_on="census_tract", right_index=True
    )
    approved, p = loans["action_taken"] < 3, loans[RACES]
    likeliest, top = p.idxmax(axis=1), p.max(axis=1)
    print(approved.groupby(likeliest).mean())
    for step in range(50, 100, 5):
        kept = top > step / 100
        print(approved[kept].groupby(likeliest[kept]).mean())
    print(p.mul(approved, axis=0).sum() / p.sum())


def stream_three_estimators(path: str) -> None:
    """The same from counts by tract, with Polars' streaming engine, while a thread hashes the input."""
    import hashlib
    import threading

    import polars as pl

    def print_digest() -> None:
        with Path(path).open("rb") as stream:
            print(hashlib.file_digest(stream, "sha256").hexdigest())

    threading.Thread(target=print_digest).start()
    action = pl.col("action_taken")
    decided = pl.scan_csv(path, infer_schema=False).filter(action.is_in(["1", "2", "3"]))
    counts = decided.group_by("census_tract", "applicant_race-1", "applicant_ethnicity-1").agg(
        n=pl.len(), approved=action.ne("3").sum()
    )
    census = pl.read_parquet(DATA / "tract_2020.parquet").rename({"geoid": "census_tract"})
    rows = counts.collect(engine="streaming").join(
        census.filter(pl.sum_horizontal(RACES) > 0), "census_tract"
    )
    shares, sums = rows[RACES].to_numpy().astype(float), rows["approved", "n"].to_numpy()
    shares /= shares.sum(axis=1, keepdims=True)
    is_top = shares == shares.max(axis=1, keepdims=True)
    for weights in (shares, is_top, *(shares > step / 10 for step in range(5, 10))):
        approved, n = sums.T @ weights.astype(float)
        print(approved / n.clip(1))


def fit_two_regressions(path: str) -> None:
    """BISG in Polars, then pyfixest's price regression and denial logit, with the controls as fixed effects."""
    import polars as pl
    import pyfixest

    amounts = ["credit_score", "income", "loan_to_value_ratio"]
    census = pl.scan_parquet(DATA / "tract_2020.parquet").select(
        "geoid", *((pl.col(race) + 0.5) / pl.sum(race) for race in RACES)
    )
    rows = pl.scan_parquet(path).filter(pl.col("decision").str.contains("^(Approved|Declined)"))
    rows = rows.join(census, left_on="census_tract", right_on="geoid").join(
        pl.scan_parquet(DATA / "surnames_2010.parquet"),
        how="left",
        left_on=pl.col("last_name").str.to_uppercase(),
        right_on="name",
    )
    rows = rows.with_columns(pl.col(race) * pl.col(f"pct_{race}").fill_null(1) for race in RACES).select(
        "rate_spread",
        "branch",
        pl.col(RACES) / pl.sum_horizontal(RACES),
        pl.col(amounts).qcut(20, allow_duplicates=True).to_physical(),
        denied=pl.col("decision").eq("Declined").cast(pl.Int8),
    )
    frame, terms = rows.collect().to_pandas(), f"{'+'.join(RACES[1:])} | {'+'.join(['branch', *amounts])}"
    prices = pyfixest.feols(f"rate_spread ~ {terms}", frame.dropna(subset="rate_spread"), "hetero", lean=True)
    denials = pyfixest.feglm(f"denied ~ {terms}", frame.drop(columns="rate_spread"), "logit", "hetero")
    print(prices.coef(), denials.coef())


def fit_logit(path: str) -> None:
    """The adjusted odds ratios, with eight controls. Amounts enter as they are, which is the quickest way."""
    import pandas as pd
    import statsmodels.api as sm

    amounts = ["income", "loan_amount", "loan_to_value_ratio"]
    codes = [
        "debt_to_income_ratio",
        "loan_type",
        "loan_purpose",
        "lien_status",
        "occupancy_type",
        "derived_race",
    ]
    loans = pd.read_csv(path, usecols=["action_taken", *amounts, *codes], dtype={codes[0]: str})
    loans = loans[loans["action_taken"] <= 3].dropna()
    terms = pd.get_dummies(loans[amounts + codes], columns=codes, drop_first=True, dtype=float)
    print(sm.Logit(loans["action_taken"] == 3, sm.add_constant(terms)).fit().params)


def score_with_surgeo(path: str, out: str) -> None:
    import pandas as pd
    from surgeo import SurgeoModel

    rows = pd.read_parquet(path)
    SurgeoModel().get_probabilities(rows["last_name"], rows["zip"]).to_parquet(out)


def join_spatially(path: str, boundaries: str) -> None:
    import geopandas as gpd
    import pandas as pd

    rows = pd.read_parquet(path)
    points = gpd.GeoDataFrame(geometry=gpd.points_from_xy(rows["longitude"], rows["latitude"]), crs=4326)
    print(len(gpd.sjoin(points, gpd.read_parquet(boundaries).to_crs(4326))))


def read_archive(path: str) -> None:
    import zipfile

    with zipfile.ZipFile(path) as archive, archive.open(archive.namelist()[0]) as stream:
        while stream.read(1 << 24):
            pass


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
