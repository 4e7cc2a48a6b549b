"""The scheduled time through which a served study has run, stored in its output directory."""

from datetime import UTC, datetime
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, ValidationError

from proxygap.tasks.common.errors import InputError
from proxygap.tasks.common.temporary_files import write_file_atomically

CHECKPOINT_FILE = ".schedule-checkpoint.json"


class Checkpoint(BaseModel, frozen=True):
    cron: str
    timezone: str
    completed_through: AwareDatetime


def read_checkpoint(output_directory: Path) -> Checkpoint | None:
    path = output_directory / CHECKPOINT_FILE
    try:
        return Checkpoint.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValidationError):
        raise InputError(
            f"Cannot read {path}. Delete it to start the schedule from the current time."
        ) from None


def write_checkpoint(output_directory: Path, checkpoint: Checkpoint) -> None:
    with write_file_atomically(output_directory / CHECKPOINT_FILE) as temporary_path:
        temporary_path.write_text(checkpoint.model_dump_json())


def initialize_checkpoint(output_directory: Path, *, cron: str, timezone: str) -> datetime:
    """Return the time after which runs are due: the current time, if the schedule is new or has changed."""
    checkpoint = read_checkpoint(output_directory)
    if checkpoint is None or (checkpoint.cron, checkpoint.timezone) != (cron, timezone):
        checkpoint = Checkpoint(cron=cron, timezone=timezone, completed_through=datetime.now(UTC))
        write_checkpoint(output_directory, checkpoint)
    return checkpoint.completed_through


def advance_checkpoint(output_directory: Path, scheduled_time: datetime) -> None:
    """Record that the run for `scheduled_time` has ended. A study that was never served has no checkpoint."""
    checkpoint = read_checkpoint(output_directory)
    scheduled_time = scheduled_time.astimezone(UTC)
    if checkpoint and scheduled_time > checkpoint.completed_through:
        write_checkpoint(
            output_directory, checkpoint.model_copy(update={"completed_through": scheduled_time})
        )
