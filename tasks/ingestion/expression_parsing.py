"""Parse a user's expression with DuckDB, validate its syntax tree, and infer how each column is to be read."""

import json
import re
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, NamedTuple, cast

import duckdb

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.domain.tokens import normalize_label_token

Node = dict[str, Any]
# "value" is the text as stored, or NULL if it is missing. "token" is the form in which labels are compared.
Kind = Literal["number", "optional_number", "text", "token", "date", "year", "boolean", "value"]

# Results are rounded so that 6.5 - 4.1 equals 2.4, which it does not in binary floating point.
DECIMAL_PLACES = 9
MAX_EXPRESSION_LENGTH = 10_000

# By name, the kinds of a function's result and arguments. The last kind applies to any further argument.
# Only these can be called: each is scalar and deterministic, and reads nothing but its arguments.
SIGNATURES: dict[str, tuple[Kind, ...]] = {
    name: cast("tuple[Kind, ...]", signature)
    for names, signature in (
        (
            "+ - * / // % ** ^ abs ceil ceiling exp floor greatest least ln log log10 log2",
            ("number", "number"),
        ),
        ("pow power round sign sqrt trunc", ("number", "number")),
        ("|| concat lower upper replace trim", ("text", "text")),
        ("left right substr substring", ("text", "text", "number")),
        ("split_part", ("text", "text", "text", "number")),
        ("~~ !~~ ~~* !~~* contains ends_with starts_with regexp_matches", ("boolean", "text")),
        ("length", ("number", "text")),
        ("day month quarter", ("number", "date")),
        ("year", ("number", "year")),
        ("date_diff", ("number", "text", "date")),
        ("strftime", ("text", "date", "text")),
        ("strptime", ("date", "text")),
    )
    for name in names.split()
}
CAST_KINDS: dict[str, Kind] = {"VARCHAR": "text", "TEXT": "text", "DATE": "date", "BOOLEAN": "boolean"}
CAST_KINDS |= dict.fromkeys(("INTEGER", "BIGINT", "DOUBLE", "FLOAT", "DECIMAL"), "number")
EQUALITY_TYPES = ("EQUAL", "NOTEQUAL", "IN", "NOT_IN", "DISTINCT_FROM", "NOT_DISTINCT_FROM")


class Operand(NamedTuple):
    name: str  # of a column, as the expression spells it
    kind: Kind


@dataclass(frozen=True, kw_only=True)
class ParsedExpression:
    sql: str  # operand number i is the column operand_i
    operands: list[Operand]
    kind: Kind


def open_restricted_connection() -> duckdb.DuckDBPyConnection:
    """An empty in-memory database with no access to files, extensions or Python variables, and locked settings."""
    disabled_settings = (
        "enable_external_access",
        "autoinstall_known_extensions",
        "autoload_known_extensions",
        "python_enable_replacements",
    )
    config: dict[str, Any] = dict.fromkeys(disabled_settings, False)
    return duckdb.connect(config=config | {"threads": 1, "lock_configuration": True})


@cache
def parse_expression(text: str, description: str, *, is_condition: bool = False) -> ParsedExpression:
    """Raise InputError, which starts with `description`, unless `text` is a scalar expression over columns."""
    with open_restricted_connection() as connection:
        try:
            return _Rewriter(connection, description).rewrite_expression(text, is_condition=is_condition)
        except RecursionError:
            raise InputError(f"{description} is nested too deeply. Split it with --derive.") from None


class _Rewriter:
    """Replaces each column reference by an operand, and rejects any node of a class that it does not handle."""

    def __init__(self, connection: duckdb.DuckDBPyConnection, description: str) -> None:
        self._connection, self._description = connection, description
        self._operands: list[Operand] = []

    def rewrite_expression(self, text: str, *, is_condition: bool) -> ParsedExpression:
        if len(text) > MAX_EXPRESSION_LENGTH:
            raise self._make_error(f"is longer than {MAX_EXPRESSION_LENGTH:,} characters. Split it")
        root = self._parse_node(text)
        kind = self._infer_kind(root) or "value"
        if is_condition and kind != "boolean":
            raise self._make_error(
                "is not a condition. Write COLUMN=VALUE[,VALUE], or compare, as in term<=60"
            )
        document = self._parse_document("NULL")
        document["statements"][0]["node"]["select_list"] = [self._rewrite_rounded(root, kind)]
        sql = self._call_function("json_deserialize_sql", json.dumps(document)).removeprefix("SELECT ")
        return ParsedExpression(sql=sql, operands=self._operands, kind=kind)

    def _make_error(self, problem: str) -> InputError:
        return InputError(f"{self._description} {problem}.")

    def _call_function(self, name: str, argument: str) -> str:
        return str(self._connection.execute(f"SELECT {name}(?::VARCHAR)", [argument]).fetchall()[0][0])

    def _parse_document(self, text: str) -> Node:
        document: Node = json.loads(self._call_function("json_serialize_sql", f"SELECT {text}"))
        if document["error"]:
            raise self._make_error(
                f"is not a valid expression: {document['error_message']}. Put a header that has spaces or "
                "punctuation in double quotes, and text in single quotes"
            )
        return document

    def _parse_node(self, text: str) -> Node:
        statements = self._parse_document(text)["statements"]
        select = statements[0]["node"]
        clauses = ("modifiers", "where_clause", "group_expressions", "having", "sample", "qualify")
        if (
            len(statements) > 1
            or len(select.get("select_list", ())) != 1
            or select["from_table"]["type"] != "EMPTY"
            or any(select[clause] for clause in clauses)
            or select["select_list"][0]["alias"]
        ):
            raise self._make_error(
                "must be one expression over the input's columns. Put a header that has spaces in double quotes"
            )
        node: Node = select["select_list"][0]
        return node

    def _wrap_node(self, node: Node, template: str) -> Node:
        """The function call `template`, with `node` as its first argument."""
        call = self._parse_node(template)
        call["arguments"][0]["expression"] = node
        return call

    def _infer_kind(self, node: Node) -> Kind | None:
        """The kind of `node`'s value, or None if only its context can determine it."""
        if branches := _list_branches(node):
            return next(filter(None, map(self._infer_kind, branches)), None)
        match node["class"]:
            case "COLUMN_REF":
                return None
            case "CONSTANT":
                kinds: dict[str, Kind | None] = {"STRING": "text", "BOOLEAN": "boolean", "NULL_LITERAL": None}
                return kinds.get(node["literal"]["kind"], "number")
            case "FUNCTION":
                if node["function_name"].lower() not in SIGNATURES or len(node["qualified_name"]["path"]) > 1:
                    names = ", ".join(
                        sorted(filter(str.isidentifier, [*SIGNATURES, "coalesce", "if", "nullif"]))
                    )
                    raise self._make_error(
                        f"calls {node['function_name']!r}. The functions allowed are {names}"
                    )
                return SIGNATURES[node["function_name"].lower()][0]
            case "CAST" if node["type_expr"]["type_name"].upper() in CAST_KINDS:
                return CAST_KINDS[node["type_expr"]["type_name"].upper()]
            case "COMPARISON" | "BETWEEN" | "CONJUNCTION":
                return "boolean"
            case "OPERATOR" if re.fullmatch(r"COMPARE_(NOT_)?IN|OPERATOR_(NOT|IS_(NOT_)?NULL)", node["type"]):
                return "boolean"
        raise self._make_error(
            f"holds a {node['class'].lower()} expression that is not allowed. Use only the columns of one row, "
            "constants, operators and scalar functions"
        )

    def _rewrite_rounded(self, node: Node, kind: Kind) -> Node:
        is_computed = kind == "number" and node["class"] not in ("COLUMN_REF", "CONSTANT")
        node = self._rewrite_node(node, kind)
        return self._wrap_node(node, f"round(NULL, {DECIMAL_PLACES})") if is_computed else node

    def _rewrite_node(self, node: Node, kind: Kind) -> Node:
        """`node`, rewritten for a context that expects `kind`."""
        own_kind = self._infer_kind(node)
        if node["class"] == "COLUMN_REF":
            operand = Operand(".".join(node["column_names"]), kind)
            if operand not in self._operands:
                self._operands.append(operand)
            return node | {"column_names": [f"operand_{self._operands.index(operand)}"]}
        if node["class"] == "CONSTANT":
            if kind == "token" and own_kind == "text":
                if (token := normalize_label_token(node["literal"]["text"])) is None:
                    raise self._make_error("compares with a missing value. Write IS NULL or IS NOT NULL")
                node["literal"]["text"] = token
            return node
        if branches := _list_branches(node):
            self._rewrite_branches(node, branches, kind)
            return node
        self._rewrite_children(node)
        if kind == "token" and own_kind == "text":
            return self._wrap_node(node, "lower(NULL)")
        if kind == "number" and own_kind == "boolean":
            return self._parse_node("NULL::DOUBLE") | {"child": node}
        return node

    def _rewrite_branches(self, node: Node, branches: list[Node], kind: Kind) -> None:
        tests = [check["when_expr"] for check in node.get("case_checks", ())]
        if node.get("function_name", "").lower() == "if":
            tests = [argument["expression"] for argument in node["arguments"][:1]]
        if kind == "value":
            kind = self._infer_kind(node) or kind
        self._replace_nodes(tests, "boolean")
        self._replace_nodes(branches, kind)

    def _rewrite_children(self, node: Node) -> None:
        if node["class"] == "FUNCTION":
            name = node["function_name"].lower()
            if node["distinct"] or node.get("filter") or node["order_bys"].get("orders"):
                raise self._make_error(f"calls {name!r} as an aggregate. Use only the columns of one row")
            kinds = SIGNATURES[name][1:]
            for index, argument in enumerate(node["arguments"]):
                child = self._rewrite_node(argument["expression"], kinds[min(index, len(kinds) - 1)])
                is_divisor = index == 1 and name in ("/", "//", "%")
                argument["expression"] = self._wrap_node(child, "nullif(NULL, 0)") if is_divisor else child
        elif node["class"] == "CAST":
            kind = self._infer_kind(node) or "value"
            self._replace_nodes(
                [node["child"]], "optional_number" if node["try_cast"] and kind == "number" else kind
            )
        elif node["type"].startswith("COMPARE_"):
            children = node.get("children") or [
                node[key] for key in ("left", "right", "input", "lower", "upper") if key in node
            ]
            kind = self._choose_comparison_kind(children, node["type"].removeprefix("COMPARE_"))
            self._replace_nodes(children, kind, is_rounded=True)
        else:
            self._replace_nodes(node["children"], "value" if node["type"].endswith("NULL") else "boolean")

    def _replace_nodes(self, nodes: list[Node], kind: Kind, *, is_rounded: bool = False) -> None:
        for node in nodes:
            replacement = (self._rewrite_rounded if is_rounded else self._rewrite_node)(dict(node), kind)
            node.clear()
            node.update(replacement)

    def _choose_comparison_kind(self, operands: list[Node], operator: str) -> Kind:
        """The kind of the operand that has one. Text is compared as labels, and two bare columns as numbers."""
        kinds = set(map(self._infer_kind, operands))
        if known_kinds := [kind for kind in ("date", "number", "boolean") if kind in kinds]:
            return known_kinds[0]
        literals = [node["literal"].get("text", "") for node in operands if node["class"] == "CONSTANT"]
        if literals and all(re.fullmatch(r"\d{4}-\d\d-\d\d", literal) for literal in literals):
            return "date"
        if operator in EQUALITY_TYPES:
            return "token"
        is_numeric = all(re.fullmatch(r"-?\d*\.?\d+", literal) for literal in literals)
        return "number" if is_numeric and (literals or "text" not in kinds) else "text"


def _list_branches(node: Node) -> list[Node]:
    """The children of a conditional, which have the kind of its result. Other nodes have none."""
    if node["class"] == "CASE":
        return [*(check["then_expr"] for check in node["case_checks"]), node["else_expr"]]
    if node["type"] == "OPERATOR_COALESCE":
        return list(node["children"])
    name = node["function_name"].lower() if node["class"] == "FUNCTION" else ""
    if name in ("if", "nullif") and len(node["qualified_name"]["path"]) == 1 and not node.get("filter"):
        return [argument["expression"] for argument in node["arguments"][name == "if" :]]
    return []
