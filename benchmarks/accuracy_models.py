"""How often a simulated challenger is named, and its ranges' coverage. Run as: python accuracy_models.py [RUNS]"""

import sys

import numpy as np
import pandas as pd

import proxygap
from proxygap import data

POPULATION_SIZE, SAMPLE_SIZE, CUTOFF = 2_000_000, 5_000, -0.6
GROUPS = ["white", "black", "hispanic", "api"]
SCORES = ["champion", "equivalent", "fairer"]


def simulate_population() -> pd.DataFrame:
    """Cook County applicants. `equivalent` is `champion` with other noise, and `fairer` lacks its group penalty."""
    generator = np.random.default_rng(0)
    tracts = pd.read_parquet(data.FOLDER / "tract_2010.parquet").set_index("geoid")[GROUPS]
    counts = tracts[tracts.index.str.startswith("17031")].stack()
    drawn = counts.index[generator.choice(len(counts), POPULATION_SIZE, p=counts / counts.sum())]
    race = drawn.get_level_values(1)
    penalty = 0.3 * race.isin(["black", "hispanic"])
    quality = generator.normal(size=POPULATION_SIZE) - penalty
    champion, equivalent, fairer = quality + generator.normal(0, 0.4, (3, POPULATION_SIZE))
    return pd.DataFrame(
        {
            "activity_year": 2017,
            "census_tract": drawn.get_level_values(0),
            "race": race,
            "champion": champion - penalty,
            "equivalent": equivalent - penalty,
            "fairer": fairer,
            "repaid": quality + generator.logistic(size=POPULATION_SIZE) > -2,
        }
    )


def compute_true_ratios(population: pd.DataFrame, approval_rate: float) -> pd.DataFrame:
    is_approved = population[SCORES] >= population[SCORES].quantile(1 - approval_rate)
    rates = is_approved.groupby(population["race"]).mean()
    ratios = (rates / rates.loc["white"]).rename_axis(index="applicant_group", columns="model_score")
    differences = ratios.sub(ratios["champion"], axis=0)
    return pd.DataFrame({"true_ratio": ratios.stack(), "true_difference": differences.stack()})


def main(run_count: int = 100) -> None:
    population = simulate_population()
    truth = compute_true_ratios(population, (population["champion"] >= CUTOFF).mean())
    print(
        "| Groups from | Challenger | Named | AUC uncertain | Ratio `better` | Ratio covered | Difference covered |"
    )
    print("|---|---|---|---|---|---|---|")
    for basis, dropped_column in (("Reported race", "census_tract"), ("Tract", "race")):
        tables = []
        for run in range(run_count):
            loans = population[run * SAMPLE_SIZE : (run + 1) * SAMPLE_SIZE].drop(columns=dropped_column)
            report = proxygap.run(
                loans, model_score=SCORES, approve_above=CUTOFF, repaid="repaid", approval_rates=0.5
            )
            tables.append(
                report.model_comparison.query("is_champion_rate and not is_champion").assign(run=run)
            )
        results = pd.concat(tables).join(truth, on=truth.index.names, how="inner")
        for score, rows in results.groupby("model_score"):
            shares = [
                rows["conclusion"].eq("less_discriminatory").mean(),
                rows["conclusion"].eq("accuracy_uncertain").mean(),
                rows["ratio_change"].eq("better").groupby(rows["run"]).any().mean(),
                rows.eval("approval_ratio_low <= true_ratio <= approval_ratio_high").mean(),
                rows.eval(
                    "approval_ratio_difference_low <= true_difference <= approval_ratio_difference_high"
                ).mean(),
            ]
            print(f"| {basis} | {score} | {' | '.join(f'{share:.0%}' for share in shares)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
