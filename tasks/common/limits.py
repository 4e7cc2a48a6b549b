"""The sizes above which input is rejected. Each is well above what real loan files reach."""

from proxygap.tasks.common.errors import InputError

MAX_LINE_BYTES = 1_000_000
MAX_COLUMNS = 5_000
MAX_SEGMENTS = 50_000
MAX_CONTROL_LEVELS = 1_500  # over all controls; HMDA's usual ones have about 130
MAX_OUTCOME_CATEGORIES = 50  # of one outcome; each has every estimator and a model
MAX_MALFORMED_ROWS = 300_000  # 1% of more rows than any year of HMDA has
MAX_WORKBOOK_BYTES = 1_500_000_000  # decompressed: an entire workbook is held in memory
MAX_SHEET_CELLS = 60_000_000  # rows times columns, up to the furthest value
MAX_REPEATED_TEXT_BYTES = 1_000_000_000  # text that a file stores once, as decoded for every row in memory
MIN_LONG_TEXT_BYTES = 200  # shorter text does not count towards that
MAX_COMPRESSION_RATIO = 500  # HMDA text compresses to between a fifth and a thirtieth of its size
MIN_BYTES_FOR_RATIO_CHECK = 100_000_000  # below this size any ratio is harmless
MAX_ARCHIVE_MEMBERS = 10_000


def validate_distinct_count(option: str, distinct_count: int, limit: int) -> None:
    """Reject `option` early, such as a column of ids, if one chunk has over twice `limit` distinct values."""
    if distinct_count > 2 * limit:
        raise InputError(
            f"{option} has {distinct_count:,} different values or more. The limit is {limit:,}. "
            "Choose a column such as branch or product, or group its values."
        )


def validate_repeated_text_size(name: str, size: int) -> None:
    """Reject the file `name` if its dictionary-encoded text would decode to `size` bytes, above the limit."""
    if size > MAX_REPEATED_TEXT_BYTES:
        raise InputError(
            f"{name} repeats long text on so many rows that it would fill more than {MAX_REPEATED_TEXT_BYTES:,} bytes. "
            "Delete the column that holds it."
        )
