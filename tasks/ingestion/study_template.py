"""The study.toml that `proxygap init` writes: the proposed mapping, the open questions and the columns' codes."""

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from proxygap.tasks.domain.options import IngestionOptions
from proxygap.tasks.domain.roles import ALIASES, DECISION_ROLES, HMDA_CONTROLS, NAME_ROLES
from proxygap.tasks.formats.table import Table
from proxygap.tasks.ingestion.candidates import PATTERNS, CandidateFinder, split_header_words
from proxygap.tasks.ingestion.codes import get_subject
from proxygap.tasks.ingestion.column_mapping import ColumnMapping
from proxygap.tasks.ingestion.questions import Question, count_values, list_questions

MAX_CODES = 40  # a column with more distinct values is not code-like
MIN_CODE_ROWS = 5  # a rarer value may describe one applicant
MAX_SHORT_CODE_LENGTH = 4  # in a decision or group column, a value this short is listed however rare


def format_toml(value: str | list[str]) -> str:
    """A TOML basic string, or an array of them. It is one line, so it is also safe in a comment."""
    if isinstance(value, list):
        return f"[{', '.join(map(format_toml, value))}]"
    escapes = {'"': '\\"', "\\": "\\\\"}
    characters = (escapes.get(char, char) if char.isprintable() else f"\\U{ord(char):08X}" for char in value)
    return f'"{"".join(characters)}"'


def _format_comment(text: str) -> list[str]:
    return textwrap.wrap(text, 110, initial_indent="# ", subsequent_indent="#   ", break_long_words=False)


def render_study_template(table: Table, options: IngestionOptions, input_path: str) -> tuple[str, int]:
    """The text of the study file, and the number of open questions in it."""
    columns = ColumnMapping(table, {})
    questions = list_questions(table, options)
    counts = count_values(table, range(len(table.header)))
    sections: dict[str, list[str]] = defaultdict(list)
    sections[""] += [
        '# Answer each QUESTION: remove the "# " before the line that applies, and fill in its value. Then:',
        "#   proxygap run --study THIS_FILE",
        f"# Layout: {columns.layout.title if columns.layout else 'not a published one'}",
        "",
        f"inputs = {format_toml([input_path])}",
        'out = "report"',
        f"attribute = {format_toml(list(options.attributes))}",
        *([f"sheet = {format_toml(options.sheet)}"] if options.sheet else []),
        '# controls = ["HEADER"]  # credit factors to adjust for',
    ]
    if not (table.year or table.vintage or columns.filter_present_roles("activity_year", "date")):
        questions.append(
            Question(text="No column gives the year. Which is it?", flags="", answers=[("year", "")])
        )
    sections["columns"] += _render_mapping(table, columns, options, questions)
    listed_answers = set()
    for question in questions:
        lines = sections[question.section]
        lines += ["", *_format_comment(f"QUESTION: {question.text}")]
        lines += [f"# {key} = {format_toml(value)}" for key, value in question.answers]
        if question.roles == list(DECISION_ROLES):
            lines += _format_comment(
                "For a yes/no column, write `approved` or `denied` in place of `decision`."
            )
        if question.header:
            value_counts = counts[columns.get_column_index(question.header, "init")]
            codes = _select_codes(question.unknown_values, value_counts)
            for code in codes:
                if (question.section, code) not in listed_answers:
                    lines.append(f'# {format_toml(code)} = ""')
                listed_answers.add((question.section, code))
            if len(codes) < len(question.unknown_values):
                lines += _format_comment(
                    "Values that may identify an applicant are omitted. A run prints them."
                )
    lines = sections.pop("")
    for name, section_lines in sections.items():
        lines += ["", f"[{name}]", *section_lines]
    lines += ["", f"# The values of code-like columns that are on {MIN_CODE_ROWS} rows or more:"]
    lines += _render_codes(table, columns, counts)
    return "\n".join([*lines, ""]), len(questions)


def _render_mapping(
    table: Table, columns: ColumnMapping, options: IngestionOptions, questions: Sequence[Question]
) -> list[str]:
    """A role with competing headers is not declared, so that a later study that uses it still asks.

    Name columns are read but left commented out, since declaring one turns off the rules that check it.
    """
    finder = CandidateFinder(columns, table.header, options, scoring=False)
    open_roles = {role for question in questions for role in question.roles}
    open_roles.update(DECISION_ROLES[1:] if "action_taken" in columns else ())
    lines = [
        f"{'# ' if role in NAME_ROLES else ''}{role} = {format_toml(columns.get_header(role))}"
        f"  # from the {columns.get_origin(role)}"
        for role in columns.filter_present_roles(*ALIASES)
        if role not in open_roles and not finder.find_candidates(role)
    ]
    if unfilled_roles := [
        role
        for role in ("decision", "race", "last_name", "first_name", "census_tract", "zip", "date")
        if role not in open_roles and role not in columns
    ]:
        lines += _format_comment(
            f'No header was recognised for {", ".join(unfilled_roles)}. Add ROLE = "HEADER".'
        )
    return lines


def _select_codes(values: Sequence[str], counts: Counter[str]) -> list[str]:
    """Those of a decision or group column's `values` that cannot be names or ids, were the column mismapped."""
    if len(counts) > MAX_CODES and len(values) > MAX_CODES:
        return []
    is_repetitive = counts.total() >= MIN_CODE_ROWS * len(counts)
    return [
        value
        for value in values
        if is_repetitive or (len(value) <= MAX_SHORT_CODE_LENGTH and (value.isdigit() or value.isupper()))
    ]


def _render_codes(table: Table, columns: ColumnMapping, counts: Mapping[int, Counter[str]]) -> Iterator[str]:
    for index, header in enumerate(table.header):
        role = columns.get_role(header)
        is_personal = (
            not (get_subject(role) or role in HMDA_CONTROLS)
            if role
            else re.search(PATTERNS["personal"], split_header_words(header))
        )
        codes = sorted(value for value, row_count in counts[index].items() if row_count >= MIN_CODE_ROWS)
        if codes and len(counts[index]) <= MAX_CODES and not is_personal:
            yield from _format_comment(f"{format_toml(header)}: {', '.join(map(format_toml, codes))}")
