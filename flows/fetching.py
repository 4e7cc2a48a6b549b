"""The downloads as Prefect tasks, for flows of your own. Each returns the cached files' paths."""

from pathlib import Path

from prefect import get_run_logger, task
from prefect.cache_policies import NO_CACHE

from proxygap.flows.task_wrappers import make_retrying_task
from proxygap.tasks.fetching import addresses, census, hmda
from proxygap.tasks.study import Study

# proxygap's cache verifies checksums. Prefect's would treat the path of a deleted file as a cache hit.
fetch_hmda = task(cache_policy=NO_CACHE)(hmda.fetch_hmda)
fetch_census = task(cache_policy=NO_CACHE)(census.fetch_census)
fetch_boundaries = task(cache_policy=NO_CACHE)(census.fetch_boundaries)
fetch_addresses = task(cache_policy=NO_CACHE)(addresses.fetch_addresses)


def fetch_study_hmda(study: Study) -> list[Path]:
    """Fetch the files that `study.hmda` names, with a task for each year, and return their paths."""
    selection = study.hmda
    if selection is None:
        return []
    fetch = make_retrying_task(hmda.fetch_hmda)
    return [
        path
        for year in selection.years
        for path in fetch(year, states=selection.states, lender=selection.lender, edition=selection.edition)
    ]


def fetch_study_market(study: Study, current_year: int) -> Study:
    """`study` with the files of `study.public_market` added to `market`. An unpublished year gives an earlier one."""
    selection = study.public_market
    if selection is None:
        return study
    paths = list(study.market)
    for requested_year in selection.years or [current_year - 1]:
        year, year_paths = make_retrying_task(hmda.fetch_latest_hmda)(requested_year, selection.states)
        remark = "" if year == requested_year else f", since that for {requested_year} is not published"
        get_run_logger().info("The market is the public HMDA for %s%s.", year, remark)
        paths += year_paths
    return study.model_copy(update={"market": list(dict.fromkeys(paths)), "allow_earlier_market": True})
