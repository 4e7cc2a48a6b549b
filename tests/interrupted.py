"""One scheduled run, as the target of a process that a test may kill."""

import resource
import sys
import tempfile

from proxygap import InputError
from proxygap.flows.monitor import monitor_flow


def run_monitor_flow(study_file, temporary_directory, max_file_bytes):
    """Beyond `max_file_bytes` in a file, writing fails as it does on a full disk."""
    tempfile.tempdir = str(temporary_directory)
    resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    try:
        monitor_flow(study_file)
    except InputError:
        sys.exit(2)
