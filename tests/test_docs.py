"""The manual's examples, run as a reader would run them."""

import re
import shutil
from contextlib import chdir
from functools import cache
from pathlib import Path

import pytest
from manual import ROOT, list_anchors, list_code_blocks, parse_commands
from support import invoke_cli

from proxygap.cli import main
from proxygap.tasks.study import Study, make_study
from proxygap.tasks.validation.registry import load_rules

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in (ROOT / "docs").glob("*.md"))]
# test_packaging.py runs `demo`. The others need a server, and test_fetch.py, test_addresses.py and
# test_operations_page.py run them on loopback.
SUBCOMMANDS_TESTED_ELSEWHERE = ("demo", "fetch", "serve", "deploy", "backfill")
OTHER_PROGRAMS = ("make", "pip", "python", "prefect", "dask")


def run_command(arguments):
    result = invoke_cli(*arguments)
    assert result.exit_code == 0, (arguments, result.output)
    return result.output


@pytest.fixture(scope="module")
def write_simulated_input(tmp_path_factory):
    """A function that runs each distinct `simulate` command once, and copies its file to the working directory."""

    @cache
    def simulate_once(arguments):
        with chdir(tmp_path_factory.mktemp("simulated")):
            run_command(arguments)
            return Path.cwd()

    return lambda arguments: shutil.copytree(simulate_once(tuple(arguments)), ".", dirs_exist_ok=True)


def list_commands_to_run(block):
    """The arguments of each `proxygap` command in `block` that no other test file runs."""
    commands = [command for command in parse_commands(block) if command[0] not in OTHER_PROGRAMS]
    assert all(command[0] == "proxygap" for command in commands)
    return [command[1:] for command in commands if command[1] not in SUBCOMMANDS_TESTED_ELSEWHERE]


def assert_output_contains(output, quotation):
    """`quotation` has "..." for each omission. Line wrapping is ignored."""
    for excerpt in quotation.split("..."):
        assert " ".join(excerpt.split()) in " ".join(output.split()), output


@pytest.mark.parametrize("page", [page for page in PAGES if list_code_blocks(page)])
def test_examples_run_and_print_the_quoted_output(page, write_simulated_input, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    last_output = ""
    for language, block in list_code_blocks(page):
        if language == "toml":
            Path("study.toml").write_text(block)
            assert make_study("study.toml").out
        elif language == "csv":
            Path("applicants.csv").write_text(block)
        elif language == "python":
            exec(block, {})
        elif language == "text":
            assert_output_contains(last_output, block)
        elif language != "sh":
            assert not re.search(r"^proxygap ", block, re.MULTILINE), "a command must be in an sh block"
        else:
            for arguments in list_commands_to_run(block):
                if arguments[0] == "simulate":
                    write_simulated_input(arguments)
                else:
                    last_output = run_command(arguments)


def test_every_link_has_a_target_and_its_anchor():
    links = [
        (page, (ROOT / page).parent / (file_name or Path(page).name), anchor)
        for page in [*PAGES, "CHANGELOG.md"]
        for file_name, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", (ROOT / page).read_text())
    ]
    broken_links = [
        (page, target.name, anchor)
        for page, target, anchor in links
        if not target.exists() or (anchor and anchor not in list_anchors(target))
    ]
    assert links and broken_links == []


def test_readme_links_to_every_page():
    text = (ROOT / "README.md").read_text()
    assert [page for page in PAGES[1:] if f"]({page})" not in text] == []


def test_every_command_setting_and_simulation_flag_is_documented():
    text = (ROOT / "docs" / "settings.md").read_text()
    flags = [flag for parameter in main.commands["simulate"].params for flag in parameter.opts]
    assert [name for name in (*main.commands, *Study.model_fields, *flags) if f"`{name}`" not in text] == []


def test_report_page_lists_the_warnings_that_the_executive_summary_omits():
    rules = load_rules()
    documented_codes = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "report.md").read_text())) & rules.keys()
    assert documented_codes == {code for code, rule in rules.items() if not rule.affects_findings}
