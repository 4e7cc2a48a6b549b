"""How often `flagged` is set for untouched lenders, and for lenders with an injected shortfall.

Usage: python benchmarks/accuracy_redlining.py [MARKET...]. Every lender in each default market area is tested on
the aggregated counts, with the false-discovery control of its own report.
"""

import sys
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pyarrow.parquet as pq
from real_files import REAL

from proxygap.tasks.analyses.redlining import statistics
from proxygap.tasks.common.database import open_database
from proxygap.tasks.domain.market import TRACT_CLASSES, MarketArea, flag_volume_peers
from proxygap.tasks.geography.geocoder_factory import make_geocoder
from proxygap.tasks.geography.market_areas import build_market
from proxygap.tasks.ingestion.loading import load_applications, open_tables
from proxygap.tasks.ingestion.market_loading import load_market_counts
from proxygap.tasks.study import Study, make_study

MARKETS = ("ny_2024", "ny_2022", "nj_2017")
REMOVED_SHARES = (0.7, 0.5, 0.3)
MEDIAN_PERCENTILES = (0.4, 0.6)  # the lenders near their peers' median
REPLICATE_COUNT = 5
MIN_CLASS_COUNT = 20  # power is also given for lenders with this many applications in the tract class
HEADLINE = (TRACT_CLASSES.index("majority_minority"), 0, 0)  # applications, against peers


@dataclass(frozen=True, kw_only=True)
class LenderMarket:
    area: MarketArea
    lender_index: int
    counts: list[statistics.LoanCounts]  # by measure


def load_areas(name: str) -> list[MarketArea]:
    """Every MSA/MD of a market with `min_area_applications` in all."""
    path = REAL / "markets" / f"{name}.parquet"
    rows = pq.read_table(path, columns=["lei", "msa"]).to_pandas()
    areas: dict[str, MarketArea] = {}
    msa_counts = rows["msa"].value_counts()
    remaining = set(msa_counts.index[msa_counts >= Study().min_area_applications])
    while remaining:  # an area is built only for a lender that lends in it
        lender = rows[rows["msa"].isin(remaining)].groupby("lei")["msa"].nunique().idxmax()
        study = make_study(lender=lender, min_area_applications=1)
        with open_database() as database:
            tables = open_tables([path], study, lambda byte_count: None)
            applications = load_applications(database, tables, study, make_geocoder=make_geocoder)
            counts = load_market_counts(applications, study, make_geocoder=make_geocoder)
        areas |= {area.code: area for area in build_market(counts, study).areas}
        remaining -= set(rows.loc[rows["lei"] == lender, "msa"])
    return list(areas.values())


def compare_lender_market(case: LenderMarket, study: Study) -> statistics.Columns:
    volumes = case.counts[0].totals.sum(axis=1)
    is_peer = flag_volume_peers(volumes, case.lender_index, study)
    is_ranked = statistics.choose_ranked_lenders(
        volumes, case.lender_index, is_peer, case.area.flag_identified_lenders(), study.min_peers
    )
    parts = [
        statistics.compare_lender(counts, case.lender_index, is_peer, is_ranked) for counts in case.counts
    ]
    return statistics.stack_columns(parts, axis=1)


def remove_applications(case: LenderMarket, share: float, random: np.random.Generator) -> LenderMarket:
    """Remove each of the lender's applications in majority-minority tracts with probability `share`.

    The result has only that tract class and measure.
    """
    totals, in_class = case.counts[0].totals.copy(), case.counts[0].in_class[[HEADLINE[0]]]
    removed = random.binomial(in_class[0, case.lender_index].astype(int), share)
    totals[case.lender_index] -= removed
    in_class[0, case.lender_index] -= removed
    return replace(case, counts=[statistics.LoanCounts(totals=totals, in_class=in_class)])


def measure_market(name: str, study: Study) -> dict[str, str]:
    cases_by_lender = defaultdict(list)
    for area in load_areas(name):
        counts = [statistics.count_loans(area, measure) for measure in statistics.MEASURES]
        for index in np.flatnonzero(counts[0].totals.sum(axis=1) >= study.min_area_applications):
            cases_by_lender[area.lender_ids[index]].append(
                LenderMarket(area=area, lender_index=index, counts=counts)
            )

    def flag_report(comparisons: list[statistics.Columns]) -> statistics.Columns:
        columns = statistics.stack_columns(comparisons, axis=0)
        return columns | statistics.flag_shortfalls(columns, study)

    random, results = np.random.default_rng(0), defaultdict(list)
    for cases in cases_by_lender.values():
        comparisons = [compare_lender_market(case, study) for case in cases]
        report = flag_report(comparisons)
        for index, case in enumerate(cases):
            headline = {column: values[index][HEADLINE] for column, values in report.items()}
            results["short by the proportion test"].append(
                headline["shortfall"] > 0 and headline["p_value"] < 0.05
            )
            results["flagged"].append(headline["flagged"])
            results["flagged in any row"].append(report["flagged"][index].any())
            if not (
                MEDIAN_PERCENTILES[0] <= headline["peer_percentile"] <= MEDIAN_PERCENTILES[1]
                and headline["lender_count"]
            ):
                continue
            others = [
                {column: values[:1, :1] for column, values in columns.items()} for columns in comparisons
            ]
            del others[index]
            for share in np.repeat(REMOVED_SHARES, REPLICATE_COUNT):
                altered = compare_lender_market(remove_applications(case, share, random), study)
                is_flagged = flag_report([altered, *others])["flagged"][0][HEADLINE]
                results[f"{share:.0%} removed"].append(is_flagged)
                if headline["lender_count"] >= MIN_CLASS_COUNT:
                    results[f"{share:.0%} removed, of {MIN_CLASS_COUNT} or more"].append(is_flagged)
    return {label: f"{np.mean(flags):.1%} of {len(flags):,}" for label, flags in results.items()}


if __name__ == "__main__":
    for market in sys.argv[1:] or MARKETS:
        print(market)
        for label, figure in measure_market(market, Study()).items():
            print(f"  {label:<36}{figure}")
