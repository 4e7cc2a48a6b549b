"""The open questions about a table's columns and codes, and the one error that lists them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from proxygap.tasks.common.errors import InputError, format_values
from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.roles import DECISION_ROLES
from proxygap.tasks.formats import parsing
from proxygap.tasks.formats.table import Table
from proxygap.tasks.ingestion.candidates import CandidateFinder
from proxygap.tasks.ingestion.codes import Codebook, get_model_decision_role, get_subject
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.decisions import list_decision_roles
from proxygap.tasks.ingestion.reported_groups import list_reported_roles

MAX_DISTINCT_VALUES = 150  # counted for a column; enough for every age in years


@dataclass(frozen=True, kw_only=True)
class Question:
    """An ambiguity in a table's columns or codes that the user must resolve."""

    text: str  # holds no value of the file
    flags: str  # how to answer on the command line
    section: str = ""  # the table of study.toml that takes the answer
    answers: Sequence[tuple[str, str | list[str]]] = ()  # keys of `section`, each with a proposed value
    roles: Sequence[str] = ()  # those whose column is in question
    header: str = ""  # of the column whose codes are in question
    unknown_values: Sequence[str] = field(default=(), repr=False)  # for the terminal only


def count_values(table: Table, indices: Iterable[int]) -> dict[int, Counter[str]]:
    """The rows for each value of these columns. Counting stops once a column has over MAX_DISTINCT_VALUES."""
    counts: dict[int, Counter[str]] = {index: Counter() for index in indices}
    for chunk in table.read_chunks(list(counts)) if counts else ():
        for counter, column in zip(counts.values(), chunk.rows.columns, strict=True):
            if len(counter) > MAX_DISTINCT_VALUES:
                continue
            with suppress(InputError):  # a column of neither text nor numbers has no codes
                values, value_indices = parsing.factorize_column(column.combine_chunks())
                values = values[: MAX_DISTINCT_VALUES + 1].to_pylist()
                row_counts = np.bincount(value_indices, minlength=len(values))[: len(values)].tolist()
                counter.update(dict(zip(values, row_counts, strict=True)))
    return counts


def list_column_questions(
    table: Table, options: IngestionOptions, *, scoring: bool = False
) -> list[Question]:
    """The questions that the header alone raises."""
    columns = ColumnMapping(table, options.columns)
    finder = CandidateFinder(columns, table.header, options, scoring=scoring)
    questions = [
        _make_column_question(role, candidates)
        for role in finder.list_used_roles()
        if (candidates := finder.find_candidates(role))
    ]
    has_decision = columns.filter_present_roles(*DECISION_ROLES) or finder.find_candidates("decision")
    if not (scoring or has_decision or options.has_other_outcomes):
        questions.append(
            Question(
                text="There is no decision column, such as action_taken or approved. What is to be compared?",
                flags="Name it with --column decision=HEADER, or name a price or other result with --outcome COLUMN.",
                answers=[("outcomes", ["HEADER"])],
            )
        )
    if headers := finder.find_weight_candidates():
        questions.append(
            Question(
                text=f"Is {format_values(headers)} the number of applications in each row?",
                flags='If so, add --weight HEADER. If each row is one application, add --weight ""',
                answers=[("weight", header) for header in [*headers, ""]],
            )
        )
    return questions


def _make_column_question(role: str, candidates: Mapping[str, str]) -> Question:
    roles = list(dict.fromkeys(candidates.values()))
    flags = " or ".join(f"--column {name}=HEADER" for name in roles)
    answers = [(name, header) for header, name in candidates.items()]
    if role == "decision":
        flags = "--column decision=HEADER (for a yes/no column, approved=HEADER or denied=HEADER)"
        roles = list(DECISION_ROLES)
    description = {"decision": "the lender's decision", "activity_year": "the application's year"}.get(
        role, f"the applicant's {role}"
    )
    return Question(
        text=f"Which column holds {description}: {format_values(candidates)}, or none?",
        flags=f"Add {flags}. For none, add --column {role}=",
        section="columns",
        answers=[*answers, (role, "")],
        roles=roles,
    )


def list_questions(table: Table, options: IngestionOptions, *, scoring: bool = False) -> list[Question]:
    """Every open question. This reads the coded columns in full, those that are only candidates included."""
    questions = list_column_questions(table, options, scoring=scoring)
    if scoring:
        return questions
    columns = ColumnMapping(table, options.columns)
    roles = list_decision_roles(columns)
    for attribute in options.attributes:
        roles += list_reported_roles(attribute, columns, options)
    coded_columns = [(role, columns.get_header(role)) for role in roles]
    if options.model_decision:
        coded_columns.append((get_model_decision_role(options.model_decision), options.model_decision))
    candidates = [
        (role, str(header)) for question in questions if question.roles for role, header in question.answers
    ]
    indices = {
        (role, header): columns.get_column_index(header, "--model-decision")
        for role, header in coded_columns + candidates
        if header and get_subject(role)
    }
    counts = count_values(table, indices.values())
    for (role, header), index in indices.items():
        codebook = Codebook.for_column(columns, role, options.values, header=header)
        if unknown_values := codebook.find_unknown_values(counts[index]):
            condition = ", if it is chosen," if (role, header) in candidates else ""
            questions.append(
                Question(
                    text=f"Column {header!r}{condition} holds {codebook.subject} values that are not understood. "
                    f"What does each mean: {', '.join(codebook.meanings)}?",
                    flags=codebook.describe_remedy(),
                    section=f"values.{codebook.subject}",
                    header=header,
                    unknown_values=unknown_values,
                )
            )
    return questions


def raise_open_questions(tables: Sequence[Table], options: IngestionOptions, *, scoring: bool) -> None:
    """Raise one InputError for the open questions of all `tables`, if there are any."""
    table_names: dict[str, list[str]] = {}  # by question
    details = []
    for table in tables:
        for question in list_questions(table, options, scoring=scoring):
            table_names.setdefault(f"{question.text} {question.flags}", []).append(table.name)
            if question.unknown_values:
                details.append(
                    f"Not understood in {question.header!r}: {format_values(question.unknown_values)}"
                )
            elif "outcomes" in dict(question.answers):
                details.append(f"Its columns: {format_values(table.header, 40)}")
    if not table_names:
        return
    lines = [
        f"{number}. {format_values(names, 3)}: {text}"
        for number, (text, names) in enumerate(table_names.items(), 1)
    ]
    raise InputError(
        "\n".join(
            [
                "The input has open questions about its columns or codes.",
                *lines,
                "Or run `proxygap init FILE`, and answer them in the study.toml that it writes.",
            ]
        ),
        "\n".join(dict.fromkeys(details)),
    ) from None
