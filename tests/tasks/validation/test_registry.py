"""Every rule has a failing and a passing example in tests/rule_examples, and is documented."""

import json
import re
import runpy

import pytest
from manual import ROOT

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.issue import Severity
from proxygap.tasks.validation.registry import format_issue, load_rules, render_rules_markdown

RULES = load_rules()
EXAMPLES = {
    code: arguments
    for path in sorted((ROOT / "tests" / "rule_examples").glob("*.py"))
    for code, arguments in runpy.run_path(str(path))["EXAMPLES"].items()
}


def test_every_rule_has_examples_and_a_documented_condition():
    assert sorted(EXAMPLES) == sorted(RULES)
    assert [code for code, rule in RULES.items() if not rule.check.__doc__] == []


@pytest.mark.parametrize("code", RULES)
def test_failing_example_gives_the_rules_code(code):
    rule, (failing_arguments, _) = RULES[code], EXAMPLES[code]
    if rule.severity is Severity.error:
        with pytest.raises(InputError) as raised:
            rule.evaluate(**failing_arguments)
        assert raised.value.code == code
    else:
        (issue,) = rule.evaluate(**failing_arguments)
        stored_parameters = json.loads(json.dumps(issue.parameters))
        assert issue.code == code
        assert format_issue(issue) == rule.format_message(stored_parameters)


@pytest.mark.parametrize("code", RULES)
def test_passing_example_gives_no_issue(code):
    assert RULES[code].evaluate(**EXAMPLES[code][1]) == []


def test_validation_page_is_current():
    assert (ROOT / "docs" / "validation.md").read_text() == render_rules_markdown()


def test_rules_import_only_domain_stats_and_common_modules():
    source = "".join(path.read_text() for path in (ROOT / "tasks" / "validation").glob("*.py"))
    imported = set(re.findall(r"from proxygap\.tasks\.(\w+)", source))
    assert imported <= {"validation", "domain", "stats", "common"}
