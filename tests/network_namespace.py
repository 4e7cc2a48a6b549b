"""A network namespace that reaches this one only through a veth pair, as another machine would."""

import os
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from ipaddress import IPv4Address
from types import SimpleNamespace

import pytest

FIRST_ADDRESS = IPv4Address("198.18.0.0")  # of the range that RFC 2544 reserves for tests


def run_ip_command(arguments):
    subprocess.run(["ip", *arguments.split()], check=True, capture_output=True)


@contextmanager
def create_network_namespace():
    """Yield `host_address`, `inner_address`, and the `command_prefix` that runs a program in the namespace."""
    if os.geteuid() != 0 or not shutil.which("ip"):
        pytest.skip("a network namespace needs root and the program ip")
    name, subnet = f"pgap{os.getpid()}", FIRST_ADDRESS + 4 * (os.getpid() % 2**15)
    with ExitStack() as stack:
        try:
            run_ip_command(f"netns add {name}")
            stack.callback(run_ip_command, f"netns delete {name}")
            run_ip_command(f"link add {name} type veth peer name inner netns {name}")
            stack.callback(run_ip_command, f"link delete {name}")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"cannot create a network namespace: {error.stderr.decode()}")
        run_ip_command(f"address add {subnet + 1}/30 dev {name}")
        run_ip_command(f"link set {name} up")
        run_ip_command(f"-n {name} address add {subnet + 2}/30 dev inner")
        run_ip_command(f"-n {name} link set inner up")
        run_ip_command(f"-n {name} link set lo up")
        yield SimpleNamespace(
            host_address=str(subnet + 1),
            inner_address=str(subnet + 2),
            command_prefix=["ip", "netns", "exec", name],
        )
