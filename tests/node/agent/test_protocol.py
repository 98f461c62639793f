"""The agent as it is shipped, run with nothing but the standard library."""

import shutil
import subprocess
import sys
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from gpuprov import node
from gpuprov.envs.locking import request_for, valid_lock
from gpuprov.node.agent import records
from gpuprov.node.agent.generations import Generations
from gpuprov.node.agent.plan import Job
from gpuprov.node.agent.protocol import InProgress, Request, Started, decode, encode
from gpuprov.node.layout import EnvPaths
from gpuprov.resources.envs.planning import Planner
from gpuprov.site import load_site

RELEASED = Path(__file__).parents[2] / "released" / "1"


@pytest.fixture
def root(tmp_path):
    return shutil.copytree(RELEASED / "root", tmp_path / "root", symlinks=True)


@pytest.fixture
def call(tmp_path):
    for name, text in node.program("agent", "**/*.py", "**/*.sh", "agent/*.txt").items():
        (tmp_path / "agent" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "agent" / name).write_text(text)

    def call(function, *arguments):
        request = encode(Request(f"gpuprov.node.agent.{function}", arguments))
        command = [sys.executable, "-IS", tmp_path / "agent", "call"]
        env = {"PATH": str(tmp_path)}
        done = subprocess.run(command, input=request, env=env, capture_output=True, text=True)
        return done.stderr if done.returncode else decode(done.stdout)

    return call


@pytest.fixture
def plan(root):
    request = request_for(load_site(RELEASED / "site.yaml"), "train", "rome")
    plan = Planner(request, valid_lock(request)).plan([], None, None)
    return replace(plan, root=str(root), job=Job(["--mem=8192M"], 120, ["gpu"], ["gpu1"]))


def test_released_generations_are_listed(call, root):
    first, second = call("generations:list_generations", root)["train_rome"]
    assert (first.number, first.current, first.held) == (1, True, True)
    assert (first.modules, second.retired) == (["GCC/12.3.0"], 1_300_000_000)


def test_a_refusal_comes_without_a_traceback(call, root):
    env = Generations(EnvPaths(root, "train_rome"))
    said = call("generations:Generations.roll_back", env, 9)
    assert said == "train_rome has no generation 9, only 1, 2\n"


def test_a_queued_build_is_joined(call, plan, tmp_path):
    folder = plan.paths.build(3)
    records.write(folder / "plan.json", asdict(plan))
    assert "Set scheduler.path" in call("launch:status", plan.paths, 3).detail
    job = ["7", "gpuprov-train_rome", "PENDING", "Priority", "", "2:00:00", "a|b"]
    row = "\x1f".join([*job, str(folder), "gpu"])
    (tmp_path / "squeue").write_text(f"#!/bin/sh\necho '{row}'\n")
    (tmp_path / "squeue").chmod(0o755)
    assert call("launch:start", plan) == Started("joined", 3)
    queued = InProgress("queued", "queued as job 7 (Priority)")
    assert call("launch:watch", plan.paths, 3, None) == queued


def test_a_reply_can_make_only_the_protocols_own_types():
    with pytest.raises(KeyError):
        decode('{"@type": "remove_tree", "fields": []}')
