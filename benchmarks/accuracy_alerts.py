"""How often a monitored study raises an alert, on simulated loans."""

import numpy as np
import pandas as pd
from accuracy_tables import print_table

from proxygap.flows.pipeline import run_study
from proxygap.tasks.monitoring.alerts import compute_alerts
from proxygap.tasks.report.directory import Report
from proxygap.tasks.simulation.applicants import Market, Scenario
from proxygap.tasks.simulation.files import build_lender_export
from proxygap.tasks.study import Study

APPLICATIONS = 20_000
USUAL_GAP, JUMP = 0.03, 0.10
SHOWN = {"reported race": ["race"], "geography alone": [], "geography and names": ["first_name", "last_name"]}


def simulate_period(number: int, gap: float, shown: list[str]) -> Report:
    scenario = Scenario(rows=APPLICATIONS, seed=number, gap=gap, source="person", names="last_name" in shown)
    loans = build_lender_export(Market(scenario).draw_applicants(0), scenario).to_pandas()
    results = run_study(Study(), [loans[["application_date", "census_tract", "decision", *shown]]])
    return results.replace_manifest_fields(period=f"{number:04}")


def alert_rates(shown: list[str], periods: int) -> dict[str, float]:
    """Of periods after a stable one, the share with an alert: if nothing changed, and if the gap jumped."""

    def list_new_alerts(now: Report, last: Report) -> list[dict]:
        return [alert for alert in compute_alerts(now, [last], Study().alerts.tolerance) if alert["is_new"]]

    last, false, caught = simulate_period(0, USUAL_GAP, shown), [], []
    for number in range(1, periods + 1):
        stable, jumped = (
            simulate_period(number, USUAL_GAP, shown),
            simulate_period(periods + number, USUAL_GAP + JUMP, shown),
        )
        false.append(bool(list_new_alerts(stable, last)))
        caught.append(any(alert.get("applicant_group") == "black" for alert in list_new_alerts(jumped, last)))
        last = stable
    return {"false alerts": np.mean(false), "jumps caught": np.mean(caught)}


def measure_alerts() -> None:
    rates = {name: alert_rates(shown, 50) for name, shown in SHOWN.items()}
    print_table("Periods with an alert, %", 100 * pd.DataFrame(rates).T)
