"""Studies on Dask, against the same studies in one process."""

import os
import sqlite3
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack, closing, contextmanager

import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from network_namespace import create_network_namespace
from prefect import flow, settings
from simulated_market import LENDER, make_market
from support import (
    find_files_containing,
    get_cli_error,
    invoke_cli,
    make_loans,
    read_parquet_bytes,
    simulate_export,
)

import proxygap
from proxygap.flows.distributed.cluster import open_cluster
from proxygap.tasks.stats.chunks import Chunks, use_executor
from proxygap.tasks.study import Dask

pytestmark = pytest.mark.usefixtures("server")

MARKER = "Zzyzxqua"  # a surname


@contextmanager
def start_scheduler(host, worker_count):
    """A scheduler in this process, with `worker_count` workers on its threads."""
    addresses = {"host": host, "protocol": "tcp://", "dashboard_address": f"{host}:0"}
    workers = {"n_workers": worker_count, "threads_per_worker": 1, "processes": False, "memory_limit": 0}
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(**addresses, **workers, scheduler_kwargs={"dashboard": False}) as cluster,
    ):
        yield cluster


@pytest.fixture(scope="module")
def cluster():
    with start_scheduler("127.0.0.1", 2) as cluster:
        yield cluster


@pytest.fixture
def remote_cluster(tmp_path):
    """A scheduler with two `dask worker` processes in another network namespace."""
    with ExitStack() as stack:
        namespace = stack.enter_context(create_network_namespace())
        cluster = stack.enter_context(start_scheduler(namespace.host_address, 0))
        address = namespace.inner_address
        options = f"--host {address} --dashboard-address {address}:0 --no-dashboard --no-nanny --nthreads 1"
        command = [sys.executable, "-m", "dask", "worker", cluster.scheduler_address, *options.split()]
        environment = os.environ | {"no_proxy": "*", "DASK_TEMPORARY_DIRECTORY": str(tmp_path)}
        for _ in range(2):
            worker = stack.enter_context(
                subprocess.Popen([*namespace.command_prefix, *command], env=environment)
            )
            stack.callback(worker.kill)
        with Client(cluster, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
        yield cluster


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr("proxygap.tasks.outcomes.batch_reader.CHUNK_ROWS", 500)


def write_input_files(directory, loans):
    """Divide `loans` between two files, so that tracts and customers span them."""
    for index in range(2):
        loans[index::2].to_csv(directory / "inbox" / f"{index}.csv", index=False)


def copy_prefect_database(home):
    """Return `home`, with a copy of the running server's database, which saves a new server its migrations."""
    home.mkdir()
    source_file = settings.get_current_settings().home / "prefect.db"
    with (
        closing(sqlite3.connect(source_file)) as source,
        closing(sqlite3.connect(home / "prefect.db")) as copy,
    ):
        source.backup(copy)
    return home


def count_finished_tasks(cluster):
    prefixes = cluster.scheduler.task_prefixes
    return Counter({name: prefix.state_counts["memory"] for name, prefix in prefixes.items()})


def assert_matches_single_run(report_directory, study_file, **overrides):
    expected_directory = study_file.with_name(f"single-{report_directory.name}")
    proxygap.run(study=study_file, out=expected_directory, **overrides)
    expected, actual = read_parquet_bytes(expected_directory), read_parquet_bytes(report_directory)
    assert expected and [name for name in expected if actual[name] != expected[name]] == []


def test_a_backfill_on_workers_in_another_network_namespace(remote_cluster, study, tmp_path, monkeypatch):
    loans = pd.concat([make_loans(300, year=2016), make_loans(1500, year=2017)]).assign(last_name=MARKER)
    write_input_files(tmp_path, loans)
    address, host = remote_cluster.scheduler_address, remote_cluster.scheduler.ip
    study_settings = 'page = false\ncontrols = "branch"'

    study_file = study(f'[backfill]\nrunner = "dask"\ndask_address = "{address}"', settings=study_settings)
    assert "set prefect_host under [dask]" in get_cli_error("backfill", study_file)

    study_file = study(f'[dask]\naddress = "{address}"\nprefect_host = "{host}"', settings=study_settings)
    prefect_home = copy_prefect_database(tmp_path / "prefect")
    monkeypatch.setenv("no_proxy", "*")
    with settings.temporary_settings({"home": prefect_home}, restore_defaults=[settings.PREFECT_API_URL]):
        assert invoke_cli("backfill", study_file).exit_code == 0
    assert count_finished_tasks(remote_cluster)["run_pass_call"] > 20
    assert_matches_single_run(tmp_path / "reports" / "pooled", study_file)
    assert_matches_single_run(tmp_path / "reports" / "2016", study_file, only_year=2016)
    assert [path.name for path in (tmp_path / "reports").glob(".*")] in ([], [".lock"])
    assert find_files_containing("count_proxy_bases", prefect_home)  # so the workers reached the server
    assert not find_files_containing(MARKER, prefect_home)


@pytest.mark.slow
def test_a_period_too_large_for_one_task_is_distributed(cluster, study, tmp_path, monkeypatch):
    write_input_files(tmp_path, pd.concat([make_loans(300, year=2016), make_loans(2000, year=2017)]))
    monkeypatch.setattr("proxygap.flows.backfill.MAX_TASK_ROWS", 1000)
    study_file = study(f'[dask]\naddress = "{cluster.scheduler_address}"')
    assert invoke_cli("backfill", study_file).exit_code == 0
    assert_matches_single_run(tmp_path / "reports" / "2017", study_file, only_year=2017)


def make_lender_loans(directory):
    loans = simulate_export(directory, rows=1600, states=["RI"])
    return loans.assign(customer_id=loans.index % 1101, office=np.minimum(loans.index % 21, 2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make_input", "study_settings"),
    [
        (lambda _: make_loans(2000).assign(customer_id=np.arange(2000) % 1101), 'by = "branch"'),
        (make_lender_loans, 'attribute = ["race", "sex"]\nby = "office"'),
        (
            make_lender_loans,
            'controls = "credit_score"\noutcomes = "rate_spread"\nco_applicants = "either"',
        ),
        (
            make_lender_loans,
            'cfpb = true\nmodel_score = ["model_score", "credit_score"]\ndefaulted = "defaulted"\n'
            'model_inputs = "income"\noutcomes = "office"\nfields.office.type = "category"'
            "\nfields.model_score.higher_is_better = true\nfields.credit_score.higher_is_better = true",
        ),
        (
            lambda _: make_loans(1600).assign(
                p_white=np.linspace(0, 1, 1600), p_black=np.linspace(1, 0, 1600)
            ),
            'controls = "branch"',
        ),
        (
            lambda _: make_market(2023, 700),
            f'lender = "{LENDER}"\noutcomes = "rate_spread"',
        ),
    ],
    ids=["customers", "attributes and segments", "controls", "models", "supplied probabilities", "market"],
)
def test_a_study_on_dask_gives_the_bytes_of_a_single_run(
    make_input, study_settings, cluster, study, tmp_path
):
    write_input_files(tmp_path, make_input(tmp_path))
    dask_settings = f'[dask]\naddress = "{cluster.scheduler_address}"\nshared_directory = "shared"'
    study_file = study(dask_settings, settings=f"page = false\n{study_settings}")
    earlier_counts = count_finished_tasks(cluster)
    result = invoke_cli("run", "--study", study_file)
    assert result.exit_code == 0, result.stderr
    assert (count_finished_tasks(cluster) - earlier_counts)["run_pass_call"]
    assert_matches_single_run(tmp_path / "reports", study_file)
    assert not list((tmp_path / "shared").iterdir())


def test_a_directory_that_workers_cannot_use_gets_a_message_that_names_the_fix(
    cluster, study, tmp_path, monkeypatch
):
    write_input_files(tmp_path, make_loans(100))
    monkeypatch.setattr("os.access", lambda path, mode: ".proxygap-scratch" not in str(path))
    study_file = study(f'[dask]\naddress = "{cluster.scheduler_address}"')
    assert f"cannot write to the shared directory {tmp_path}." in get_cli_error("run", "--study", study_file)


def test_shared_chunks_are_private_and_an_exception_in_a_pass_is_not_logged(cluster, tmp_path, caplog, capfd):
    @flow
    def run_passes():
        with open_cluster(Dask(address=cluster.scheduler_address), tmp_path, []) as executor:
            with use_executor(executor):
                chunks = Chunks.from_iterable(np.split(np.arange(100), 10))
            assert executor.directory.stat().st_mode & 0o777 == 0o700
            assert chunks.map(np.square).persist().sum(np.sum) == 328350
            assert len(list(executor.directory.iterdir())) == 1  # the squares' files are deleted
            with pytest.raises(ValueError, match=MARKER):
                chunks.sum(lambda chunk: int(MARKER))

    run_passes()
    assert MARKER not in caplog.text + capfd.readouterr().err
