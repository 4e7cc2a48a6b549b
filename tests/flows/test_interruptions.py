"""A scheduled run that is killed, or finds the disk full."""

import multiprocessing
import resource
import time

import interrupted
import pytest
from support import list_report_directories, write_loan_file

from proxygap.tasks.report.directory import verify_checksums

KILL_COUNT = 10
PRELOADED_MODULES = [
    "pandas",
    "pyarrow.dataset",
    "scipy.special",
    "prefect.flow_engine",
    "proxygap.flows.monitor",
]


@pytest.fixture
def start_run(server, tmp_path, monkeypatch):
    """A function that starts a run in a subprocess, forked after the slow imports."""
    (tmp_path / "tmp").mkdir()
    for name, value in server.items():
        monkeypatch.setenv(name, value)
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED_MODULES)

    def start_process(study, max_file_bytes=resource.RLIM_INFINITY):
        process = context.Process(
            target=interrupted.run_monitor_flow, args=(study, tmp_path / "tmp", max_file_bytes)
        )
        process.start()
        return process

    return start_process


def assert_reports_intact(output_directory):
    directories = sorted(path for path in output_directory.glob("[!.]*") if path.is_dir())
    assert directories == list_report_directories(output_directory) and not any(
        map(verify_checksums, directories)
    )
    return directories


def wait_for_exit_code(process):
    process.join(120)
    return process.exitcode


@pytest.mark.slow
def test_a_run_killed_at_any_moment_leaves_the_reports_intact(study, start_run, tmp_path):
    output_directory, study_file = tmp_path / "reports", study(inputs="inbox/a.csv")
    for seed in range(2):  # the second is timed, so that the kills spread over an entire run
        write_loan_file(tmp_path / "inbox" / "a.csv", seed=seed)
        process, start_time = start_run(study_file), time.monotonic()
        assert wait_for_exit_code(process) == 0
    run_seconds, earlier, stale_directories = (
        time.monotonic() - start_time,
        assert_reports_intact(output_directory),
        set(),
    )
    for kill_index in range(KILL_COUNT):
        write_loan_file(tmp_path / "inbox" / "a.csv", seed=2 + kill_index)
        process = start_run(study_file)
        time.sleep(run_seconds * (0.3 + 0.7 * kill_index / KILL_COUNT))
        process.kill()
        wait_for_exit_code(process)
        current = assert_reports_intact(output_directory)
        assert set(earlier) <= set(current)
        earlier = current
        stale_directories |= set(tmp_path.rglob(".proxygap-scratch-*/work"))
    write_loan_file(tmp_path / "inbox" / "a.csv", seed=99)
    assert wait_for_exit_code(start_run(study_file)) == 0
    assert len(assert_reports_intact(output_directory)) == len(earlier) + 1
    assert stale_directories and not list(tmp_path.rglob(".proxygap-scratch-*/work"))


def test_a_run_that_cannot_write_leaves_no_partial_report(study, start_run, tmp_path):
    output_directory, study_file = tmp_path / "reports", study()
    write_loan_file(tmp_path / "inbox" / "a.csv")
    assert wait_for_exit_code(start_run(study_file)) == 0
    write_loan_file(tmp_path / "inbox" / "b.csv", seed=1)
    assert wait_for_exit_code(start_run(study_file, max_file_bytes=8000)) == 2
    assert len(assert_reports_intact(output_directory)) == 1 and not list(
        tmp_path.rglob(".proxygap-scratch-*/work")
    )
    assert wait_for_exit_code(start_run(study_file)) == 0
    assert len(assert_reports_intact(output_directory)) == 2
