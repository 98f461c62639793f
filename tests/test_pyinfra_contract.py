"""What gpuprov.pyinfra_internals relies on. Run these before allowing a newer pyinfra."""

import re
import subprocess
import sys
from importlib import metadata
from textwrap import dedent

import pytest
from packaging.requirements import Requirement

PRELUDE = """
from pyinfra import host
from pyinfra.api import deploy, operation
from pyinfra.operations import python, server
from gpuprov import pyinfra_internals as internals
"""
# Three hosts that are all this machine.
INVENTORY = """
from pyinfra.connectors.local import LocalConnector
from pyinfra.api import inventory
inventory.get_execution_connectors = lambda: {"ssh": LocalConnector}
hosts = ["a", "b", "c"]
"""


@pytest.fixture
def pyinfra(tmp_path):
    def run(code, *flags, inventory=""):
        (tmp_path / "inventory.py").write_text(INVENTORY + dedent(inventory))
        (tmp_path / "deploy.py").write_text(PRELUDE + dedent(code))
        command = [sys.executable, "-m", "pyinfra", *flags, "inventory.py", "deploy.py"]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(command, cwd=tmp_path, env={"PATH": "/usr/bin:/bin"}, **options)
        assert "Traceback" not in done.stdout, done.stdout
        done.said = sorted(re.findall(r"^said (.*)", done.stdout, re.MULTILINE))
        return done

    return run


def test_only_the_tested_minor_release_is_allowed_and_direct_imports_are_declared():
    declared = {r.name: r.specifier for r in map(Requirement, metadata.requires("gpuprov"))}
    major, minor = map(int, metadata.version("pyinfra").split(".")[:2])
    assert f"{major}.{minor + 1}" not in declared["pyinfra"]
    assert {"gevent", "paramiko"} <= declared.keys()


def test_importing_gpuprov_patches_nothing():
    code = "import gpuprov.fleet, gpuprov.cli.drift, gpuprov.cli.setup_env, gevent.monkey as m\n"
    code += "assert not m.is_anything_patched()"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_host_flags_and_global_arguments_can_be_read(pyinfra):
    code = """
        def say():
            arguments = internals.current_arguments(internals.current_host())
            print("said", arguments["_env"], "name" in arguments, internals.was_given("--serial"))

        @operation()
        def inner():
            yield from say() or ()

        @deploy()
        def outer():
            say()
            inner(_env={"B": "2"})

        outer(_env={"A": "1"})
    """
    done = pyinfra(code, "-y", "--serial", "--limit=a")
    assert done.said == ["{'A': '1'} False True", "{'B': '2'} False True"]


def test_deploys_nest_under_any_form_of_arguments(pyinfra):
    code = """
        @internals.deploy("inner")
        def inner(word):
            python.call(lambda: print("said", word))

        @deploy("outer")
        def outer(word):
            inner(word)
            inner("never", _if=lambda: False)

        outer("yes", _if=lambda: True)
        outer("no", _if=lambda: False)
        with host.arguments(_env={"A": "1"}):
            inner("within")
    """
    assert pyinfra(code, "-y", "--limit=a").said == ["within", "yes"]


def test_a_failure_can_be_named(pyinfra):
    code = """
        from gpuprov.connectors.host_node import HostNode
        from gpuprov.operations.converge import failure

        @operation()
        def failing():
            yield failure(HostNode(internals.current_host()), "why")

        failing()
    """
    output = pyinfra(code, "-y", "--limit=a").stdout
    assert "[a] Error: why\n" in output
    assert "executed 0 commands" not in output


@pytest.mark.parametrize("flags", [["-y"], ["--dry"], ["--dry", "--parallel=2"]], ids=str)
@pytest.mark.parametrize(("callers", "stand_ins"), [("abc", 0), ("bc", 1)])
def test_one_host_stands_in_only_for_a_host_that_does_not_call(pyinfra, flags, callers, stand_ins):
    code = f"""
        import time

        @operation()
        def shared():
            if internals.stands_in_for(host.inventory.hosts["a"]):
                print("said", host.name)
            yield from ()

        time.sleep(0.3 * (host.name == "a"))
        if host.name in {callers!r}:
            shared()
    """
    assert len(pyinfra(code, *flags).said) == stand_ins


def test_only_other_libraries_changes_are_counted(pyinfra):
    code = """
        @operation()
        def own():
            internals.mark_own_operation(internals.current_host())
            print("said", internals.foreign_changes(internals.current_host()))
            yield "true"

        own()
        own()
        server.shell("true")
        own()
    """
    assert pyinfra(code, "-y", "--limit=a").said == ["0", "0", "1"]


def test_a_change_by_another_library_is_announced_once(pyinfra):
    code = """
        if host.name == "a":
            internals.on_foreign_change(internals.current_host().state, lambda: print("said so"))
        server.shell("true")
        server.shell("true", _if=lambda: False)
    """
    assert pyinfra(code, "-y").said == ["so"]


@pytest.mark.parametrize("argument", ["_run_once=True", "_if=lambda: host.name != 'a'"])
def test_a_host_that_skips_an_operation_does_not_run_it(pyinfra, argument):
    code = f"""
        import time

        @operation()
        def shared():
            print("said", internals.runs_current_operation(host.inventory.hosts["a"]))
            yield from ()

        time.sleep(0.3 * (host.name == "a"))
        shared({argument})
    """
    assert set(pyinfra(code, "-y").said) == {"False"}


def test_pyinfras_operations_give_their_commands_and_fetch_each_fact_once(pyinfra):
    code = """
        @operation()
        def outer():
            with internals.operation_scripts(internals.current_host(), {}) as script_of:
                print("said", script_of("server.group", group="gpuprov-none", gid=3001))
                print("said", script_of("server.group", group="root"))
            yield from ()

        outer()
    """
    done = pyinfra(code, "-y", "-v", "--limit=a")
    assert done.said == [":", "groupadd gpuprov-none --gid 3001"]
    assert done.stdout.count("Loaded fact server.Groups") == 1


def test_a_host_can_be_set_aside_while_it_connects(pyinfra):
    inventory = """
        from gpuprov.pyinfra_internals import set_aside
        LocalConnector.connect = lambda self: self.host.name != "b" or set_aside(self.host)
    """
    done = pyinfra("print('said', host.name)", "-y", inventory=inventory)
    assert (done.returncode, done.said) == (0, ["a", "c"])
    assert sorted(re.findall(r"\[(\w)\] Connected", done.stdout)) == ["a", "c"]


@pytest.mark.parametrize(
    ("failing", "connected"),
    [("fail_without_asking(me)", True), ("fail_as_unreachable(me)", False)],
)
def test_a_failed_host_runs_nothing_and_fails_the_run(pyinfra, failing, connected):
    code = f"""
        if (me := internals.current_host()).name == "b":
            internals.{failing}
            print("said", internals.has_connected(me))
        python.call(lambda: print("said", host.name))
    """
    done = pyinfra(code, "-y")
    assert (done.returncode, done.said) == (1, [str(connected), "a", "c"])


def test_hosts_can_be_added_to_a_state_one_by_one():
    code = """
        from pyinfra.api import StringCommand
        from gpuprov import pyinfra_internals as internals

        state = internals.library_state({"key": "value"})
        host = internals.add_connected_host(state, "@local", internals.LocalConnector)
        assert (host.data.key, internals.foreign_changes(host)) == ("value", 0)
        command = internals.make_unix_command_for_host(state, host, StringCommand("id"), _sudo=True)
        assert command.get_raw_value().startswith("sudo ")
        assert host.run_shell_command("echo there")[1].stdout == "there"
    """
    subprocess.run([sys.executable, "-c", dedent(code)], check=True)


def test_a_sudo_password_is_asked_for_once_and_its_helper_is_made_anew():
    code = """
        import os, re
        from pyinfra.api import StringCommand
        from pyinfra.connectors import util
        from gpuprov import pyinfra_internals as internals

        state = internals.library_state({})
        first, second = (
            internals.add_connected_host(state, name, internals.LocalConnector) for name in "ab"
        )
        util.getpass = lambda prompt: "secret"
        line = internals.OutputLine("stderr", "sudo: a password is required")
        refusal = internals.CommandOutput([line])
        internals.execute_command_with_sudo_retry(first, {}, lambda: (1, refusal))
        internals.inherit_sudo_password(second)

        def helper():
            command = internals.make_unix_command_for_host(
                state, second, StringCommand("id"), _sudo=True
            ).get_raw_value()
            assert "secret" in command
            return re.search(r"SUDO_ASKPASS=([^ ]+)", command)[1]

        before = helper()
        assert helper() == before
        os.remove(before)
        internals.clear_askpass_cache(second)
        assert helper() != before
        internals.remove_any_sudo_askpass_file(second)
    """
    subprocess.run([sys.executable, "-c", dedent(code)], check=True)


def test_speeding_up_planning_changes_no_order_and_reads_no_source(pyinfra):
    code = """
        import inspect

        @deploy("outer")
        def outer():
            server.shell("true")
            for _ in host.loop(range(2)):
                server.shell(
                    "true",
                )

        looked_up, getframeinfo = [], inspect.getframeinfo
        inspect.getframeinfo = lambda *args: looked_up.append(1) or getframeinfo(*args)
        outer()
        server.shell("true", _sudo=False)
        print("said order", [meta.op_order for meta in host.state.op_meta.values()])
        print("said reads", bool(looked_up))
    """
    faster = "from gpuprov import pyinfra_internals as _internals; _internals.speed_up_planning()"
    order, reads = pyinfra(code, "-y", "--limit=a").said
    assert (order.count("("), reads) == (4, "reads True")
    assert pyinfra(code, "-y", "--limit=a", inventory=faster).said == [order, "reads False"]


@pytest.mark.parametrize("flags", [[], ["--no-wait"], ["--serial"], ["--parallel=1"]], ids=str)
def test_ctrl_c_ends_all_work_before_any_host_is_disconnected(pyinfra, flags):
    inventory = """
        from gpuprov import pyinfra_internals as _internals
        _internals.end_work_before_disconnecting()
        LocalConnector.disconnect = lambda self: print("said disconnected")
    """
    code = """
        import os, subprocess, time
        from gpuprov.concurrency import in_parallel

        def wait(seconds):
            try:
                subprocess.Popen(f"sleep 0.5; kill -INT {os.getpid()}", shell=True)
                time.sleep(seconds)
                print("said waited")
            finally:
                print("said ended")

        @operation()
        def work():
            yield from in_parallel(lambda each: in_parallel(wait, [each]), [20])

        work()
        python.call(function=lambda: print("said went on"))
    """
    output = pyinfra(code, "-y", "--limit=a", *flags, inventory=inventory).stdout
    assert re.findall(r"^said (.*)", output, re.MULTILINE) == ["ended", "disconnected"]


def test_a_command_that_only_probes_does_not_import_pyinfra(tmp_path):
    site = "{schema: 1, name: t, root: root, compute: {here: {nodes: '@local'}}}"
    (tmp_path / "site.yaml").write_text(site)
    code = "from gpuprov.cli import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", code, "drift", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "not set up" in done.stdout
    assert "gpuprov.fleet" in done.stderr
    assert "pyinfra" not in done.stderr
