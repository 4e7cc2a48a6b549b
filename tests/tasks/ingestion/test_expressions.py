"""--derive, and conditions in --where."""

import duckdb
import numpy as np
import pandas as pd
import pytest

import proxygap
from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.filters import split_filters
from proxygap.tasks.ingestion.expression_parsing import open_restricted_connection
from proxygap.tasks.ingestion.loading import open_tables
from proxygap.tasks.study import make_study
from tests.support import invoke_cli, make_loans

CONTRACTS = pd.DataFrame(
    {
        "Contract Rate": ["6.5%", "$1,200", "NA", "Exempt"],
        "buy": [4.1, 0, 1, 2],
        "branch": ["North", "Zebulon", "", "01"],
        "signed": ["2024-01-05", "1/25/2023", "", ""],
        "credit_score": [700, 8888, 650, 1111],
        "reverse_mortgage": [1, 2, 1111, 2],
    }
)


def derive_values(source, **expressions):
    (table,) = open_tables([source], make_study(derive=expressions), lambda byte_count: None)
    return next(table.read_chunks([table.header.index("result")])).rows.column(0).to_pylist()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("contract rate - BUY", [2.4, 1200, None, None]),
        ('"Contract Rate" - buy = 2.4', [True, False, None, None]),
        ("8.2 / buy", [2, None, 8.2, 4.1]),
        ("coalesce(contract_rate, 0)", [6.5, 1200, 0, 0]),
        ("contract_rate is null", [False, False, True, True]),
        ("branch in ('north', '1')", [True, False, None, True]),
        ("case when buy > 1.5 then 'high' else branch end", ["high", "Zebulon", None, "high"]),
        ("try_cast(branch as double)", [None, None, None, 1]),
        ("signed >= '2024-01-01'", [True, False, None, None]),
        ("credit_score + 1", [701, None, 651, None]),
        ("reverse_mortgage != 1", [False, True, True, True]),
    ],
)
def test_operands_are_read_as_the_expression_uses_them(expression, expected):
    assert derive_values(CONTRACTS, result=expression) == expected


def test_derived_columns_use_each_other_in_any_order_with_decimal_commas(tmp_path):
    (path := tmp_path / "loans.csv").write_text("action_taken;amount;rate\n1;1.200;6,125\n3;2.400,50;1,5\n")
    assert derive_values(path, result="doubled + amount", doubled="rate * 2") == [1212.25, 2403.5]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("buy + (select 1)", "subquery"),
        ("sum(buy)", "calls 'sum'"),
        ("max(buy) over ()", "window"),
        ("buy * random()", "calls 'random'"),
        ("branch || current_setting('threads')", "calls 'current_setting'"),
        ("buy from loans", "one expression"),
        ("buy; select 2", "one expression"),
        ("buy +", "not a valid expression"),
        ("bye + 1", "no column 'bye'"),
        ("round(buy, 1, 2)", "wrong type"),
        ("branch + 1", "other text"),
        ("month(branch)", "invalid dates"),
    ],
)
def test_an_invalid_expression_is_named_without_any_value(expression, message):
    with pytest.raises(InputError, match=message) as error:
        derive_values(CONTRACTS, result=expression)
    assert expression in str(error.value)
    assert "Zebulon" not in f"{error.value} {error.value.details}"


def test_the_connection_cannot_read_a_file(tmp_path):
    (path := tmp_path / "other.csv").write_text("a\n1\n")
    with pytest.raises(duckdb.PermissionException):
        open_restricted_connection().execute("SELECT * FROM read_csv(?)", [str(path)])


def test_value_lists_keep_their_meaning():
    value_lists = ["dti=<20%", "age=>74", "race=Black or African American", "Term (months)=60", "name=O'Neil"]
    conditions = ["term<=60", "a!=1", "a==1", "a<1", "a>1 and b=2", "a=1 or b=2", "state='NY'", "a is null"]
    where, parsed_conditions = split_filters(value_lists + conditions)
    assert [f"{name}={value}" for name, (value,) in where.items()] == value_lists
    assert parsed_conditions == conditions


@pytest.fixture(scope="module")
def loans():
    random, loans = np.random.default_rng(1), make_loans(800)
    return loans.assign(
        buy=random.integers(8, 24, 800) / 4,
        rate=random.integers(24, 40, 800) / 4,
        term=random.choice([48, 60, 72], 800),
    ).drop(columns="census_tract")


def test_a_run_equals_one_on_columns_computed_by_pandas(loans):
    settings = {"outcomes": "markup", "by": "size", "fields": {"markup": {"unit": "percent"}}}
    derive = {"markup": "rate - buy", "size": "if(buy > 4, 'large', 'small')"}
    actual = proxygap.run(loans, derive=derive, where=["term<=60", "markup > 1"], **settings)
    computed = loans.assign(
        markup=loans["rate"] - loans["buy"], size=np.where(loans["buy"] > 4, "large", "small")
    )
    expected = proxygap.run(computed.query("term <= 60 and markup > 1"), **settings)
    pd.testing.assert_frame_equal(actual.findings, expected.findings)
    assert "percent" in set(actual.findings["unit"])


def test_a_study_file_with_expressions_verifies(loans, tmp_path):
    loans.to_csv(path := tmp_path / "loans.csv", index=False)
    (study := tmp_path / "study.toml").write_text('conditions = "term > 48"\n[derive]\nmarkup = "rate - buy"')
    flags = [
        "--study",
        study,
        "--where",
        "markup>2",
        "--outcome",
        "markup",
        "--no-page",
        "--out",
        tmp_path / "out",
    ]
    assert f"{len(loans) - len(loans.query('term > 48 and rate - buy > 2'))} left out" in " ".join(
        invoke_cli("run", path, *flags).output.split()
    )
    assert "same tables" in invoke_cli("verify", tmp_path / "out", path).output


def test_score_writes_a_derived_column_and_uses_it_for_a_role(tmp_path):
    (path := tmp_path / "loans.csv").write_text("borrower\nGARCIA/ANA\nNGUYEN/AN\n")
    scores = proxygap.score(
        path,
        derive={"family": "split_part(borrower, '/', 1)"},
        columns={"last_name": "family", "full_name": ""},
    )
    assert list(scores["family"]) == ["GARCIA", "NGUYEN"]
    assert scores["p_hispanic"][0] > 0.8 < scores["p_api"][1]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"derive": {"label": "upper(last_name)"}, "by": "label"}, "names in the report"),
        ({"derive": {"label": "upper(last_name)"}, "outcomes": "label"}, "identify applicants"),
        ({"derive": {"flag": "race = 'black'"}, "controls": "flag"}, "gives away the group"),
        ({"derive": {"Term": "buy + 1"}}, "already has"),
        ({"where": "term + 1"}, "not a condition"),
    ],
)
def test_invalid_uses_of_an_expression_are_rejected(loans, settings, message):
    with pytest.raises(InputError, match=message):
        proxygap.run(loans.assign(last_name="Smith"), **settings)
