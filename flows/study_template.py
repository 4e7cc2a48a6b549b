"""`proxygap init`: write a study file with the proposed column mapping of a loan file."""

from pathlib import Path

from proxygap.flows.pipeline import ignore_progress
from proxygap.tasks.common.paths import validate_not_input, validate_overwrite
from proxygap.tasks.common.temporary_files import write_file_atomically
from proxygap.tasks.ingestion.loading import open_tables
from proxygap.tasks.ingestion.study_template import render_study_template
from proxygap.tasks.study import Study


def write_study_template(study: Study, source: Path, output_path: Path) -> int:
    """Write a study file for `source`, readable by its owner only. Returns the number of open questions."""
    validate_not_input(output_path, [source], content="study")
    validate_overwrite(output_path, overwrite=study.overwrite)
    table, *_ = open_tables([source], study, ignore_progress)
    input_path, directory = source.absolute(), output_path.absolute().parent
    if input_path.is_relative_to(directory):
        input_path = input_path.relative_to(directory)
    text, question_count = render_study_template(table, study, str(input_path))
    with write_file_atomically(output_path) as temporary_path:
        temporary_path.touch(0o600)
        temporary_path.write_text(text, encoding="utf-8")
    output_path.chmod(0o600)  # a replaced file's mode is otherwise kept
    return question_count
