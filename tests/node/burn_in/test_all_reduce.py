"""Real PyTorch on a CPU. tests/integration/test_all_reduce.py has the newest, on several nodes."""

import os
import socket
import subprocess

import pytest

from gpuprov.node.burn_in import all_reduce_program
from gpuprov.node.burn_in.protocol import Group, RankResult, answers
from tests.toolchains import conda_prefix


@pytest.mark.slow
@pytest.mark.parametrize("release", ["2.5.1", "2.8.0"])
def test_each_kind_of_store_starts_on_loopback(release):
    with socket.create_server(("127.0.0.1", 0)) as free:
        group = Group({"here": ""}, free.getsockname()[1], 60)
    python = conda_prefix(f"pytorch =={release} cpu*") / "bin/python"
    env = os.environ | {"GPUPROV_NODE": "here", "GLOO_SOCKET_IFNAME": "lo"}
    said = subprocess.check_output(
        [python, "-"], input=all_reduce_program(group), env=env, text=True
    )
    [result] = answers(RankResult, said.splitlines())
    assert (result.backend, result.ranks, result.failure) == ("gloo", 1, "")
