import shlex
from dataclasses import replace

import pandas as pd
import pytest
from support import get_cli_error, invoke_cli

from proxygap.flows import demo

SMALL_SCENARIO = replace(demo.SCENARIO, rows=5000, lenders=3, states=("DC",))
SMALL_SETTINGS = demo.SETTINGS | {"controls": ["credit_score"], "outcomes": [], "fields": {}}


@pytest.fixture(scope="module")
def demo_run(tmp_path_factory):
    """The working directory and the terminal output of a small demo."""
    directory = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(demo, "SCENARIO", SMALL_SCENARIO)
        patch.setattr(demo, "SETTINGS", SMALL_SETTINGS)
        patch.chdir(directory)
        return directory, invoke_cli("demo").stdout


@pytest.fixture
def skip_study(monkeypatch):
    """Write the demo's inputs without analyzing them."""
    monkeypatch.setattr(demo, "SCENARIO", replace(SMALL_SCENARIO, rows=500))
    monkeypatch.setattr(demo, "run_study", lambda *arguments, **keywords: None)


def test_true_gaps_equal_those_of_a_file_in_which_every_race_is_reported(demo_run, tmp_path):
    flags = ["--layout", "market", "--reported-share", 1, "--state", "DC"]
    for name in ("rows", "seed", "gap", "source", "lenders"):
        flags += [f"--{name}", getattr(SMALL_SCENARIO, name)]
    invoke_cli("simulate", *flags, "--out", tmp_path / "loans.csv")
    loans = pd.read_csv(tmp_path / "loans.csv").query("lei == 'SIMULATED00000000000'")
    loans["approval"] = loans["action_taken"].map({1: 1, 2: 1, 3: 0})
    means = loans.groupby("race")[["approval", "rate_spread"]].mean()
    expected = (means.loc["white"] - means.drop("white")).unstack().dropna()

    report_directory = demo_run[0] / "proxygap-demo"
    gaps = pd.read_parquet(report_directory / "true_gaps.parquet").set_index(["outcome", "applicant_group"])
    assert gaps["gap"].to_dict() == pytest.approx(expected.to_dict())
    assert "Known truth" in (report_directory / "report.html").read_text(encoding="utf-8")


def test_a_suggested_command_runs_as_printed(demo_run, monkeypatch):
    directory, output = demo_run
    monkeypatch.chdir(directory)
    command = next(line for line in output.splitlines() if line.strip().startswith("proxygap review"))
    assert invoke_cli(*shlex.split(command)[1:]).exit_code == 0
    assert (directory / "review.xlsx").is_file()


@pytest.mark.slow
def test_the_report_is_reproduced_from_its_inputs(demo_run, monkeypatch):
    monkeypatch.chdir(demo_run[0])
    result = invoke_cli(
        "verify", "proxygap-demo", "proxygap-demo-loans.csv", "--branches", "proxygap-demo-branches.csv"
    )
    assert "give the same tables" in result.stdout


@pytest.mark.parametrize("name", ["demo-loans.csv", "demo-branches.csv"])
def test_another_file_with_the_name_of_an_input_is_kept(name, skip_study, tmp_path):
    (tmp_path / name).write_text("the user's own")
    assert f"{name} already exists" in get_cli_error("demo", "--out", tmp_path / "demo")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {name: "the user's own"}


def test_inputs_that_outlive_their_report_are_replaced(skip_study, tmp_path):
    contents = [demo.run_demo(tmp_path / "demo").loan_file.read_bytes() for _ in range(2)]
    assert contents[0] == contents[1]
