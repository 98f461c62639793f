"""Every use of pyinfra beyond its documented API. tests/test_pyinfra_contract.py covers each."""

import importlib
import logging
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, wraps
from itertools import dropwhile
from traceback import walk_stack
from typing import Any

import gevent
import pyinfra
from pyinfra import api, logger
from pyinfra.api import BaseStateCallback, Config, Host, Inventory, State, StringCommand
from pyinfra.api.arguments import CONNECTOR_ARGUMENT_KEYS
from pyinfra.api.exceptions import OperationError
from pyinfra.api.output import echo
from pyinfra.api.util import PYINFRA_INSTALL_DIR, get_file_io
from pyinfra.connectors.base import BaseConnector
from pyinfra.connectors.local import LocalConnector
from pyinfra.connectors.sshuserclient.client import get_ssh_config
from pyinfra.connectors.util import (
    CommandOutput,
    OutputLine,
    clear_askpass_cache,
    execute_command_with_sudo_retry,
    make_unix_command_for_host,
    remove_any_sudo_askpass_file,
)
from pyinfra.context import ctx_host

from gpuprov.errors import RemoteError

__all__ = [
    "CommandOutput",
    "LocalConnector",
    "OutputLine",
    "clear_askpass_cache",
    "echo",
    "execute_command_with_sudo_retry",
    "get_file_io",
    "get_ssh_config",
    "make_unix_command_for_host",
    "remove_any_sudo_askpass_file",
]

Arguments = Mapping[str, Any]
"""pyinfra's global arguments, such as `_sudo`."""

NO_PASSWORD = "sudo needs a password, and none could be read"
"""What an EOFError means, when it comes from pyinfra's prompt."""
_POLL_SECONDS = 0.01


def deploy(
    name: str, is_needed: Callable[[], bool] = lambda: True
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """pyinfra's own, which raises when deploys are nested unless each `_if` is a list.

    Entering a deploy takes milliseconds for each host, so one that is not needed is left out.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        decorated = api.deploy(name)(function)

        @wraps(decorated)
        def nestable(*args: Any, **kwargs: Any) -> Any:
            if not is_needed():
                return None
            outer: Any = current_host().current_deploy_kwargs
            if outer and not isinstance(outer.get("_if"), list):
                outer["_if"] = [outer["_if"]] if outer.get("_if") else []
            if callable(kwargs.get("_if")):
                kwargs["_if"] = [kwargs["_if"]]
            return decorated(*args, **kwargs)

        return nestable

    return decorate


def speed_up_planning() -> None:
    """Spares pyinfra three things that it does for every host, and that took most of its time.

    It rereads the installed entry points, evaluates its arguments' type hints, and looks up the
    source of every frame on the stack. The results stay the same.
    """
    inventory, arguments, operation = (
        vars(importlib.import_module(f"pyinfra.api.{name}"))
        for name in ("inventory", "arguments", "operation")
    )
    inventory["get_all_connectors"] = cache(inventory["get_all_connectors"])
    arguments["all_global_arguments"] = cache(arguments["all_global_arguments"])
    operation["get_operation_order_from_stack"] = _operation_order


def _operation_order(state: State) -> list[int]:
    """The deploy file's number, then the lines that lead from it to the operation."""
    stack = [(f.f_code.co_filename, line) for f, line in walk_stack(sys._getframe(1))][::-1]
    if deploy_file := state.current_deploy_filename:
        stack = list(dropwhile(lambda frame: frame[0] != deploy_file, stack))
    lines = [line for file, line in stack if not file.startswith(PYINFRA_INSTALL_DIR)]
    return [state.current_op_file_number, *lines]


def end_work_before_disconnecting() -> None:
    """After Ctrl-C, pyinfra's command disconnects the hosts while their operations still run.

    Those would report a failed connection. If they fill its pool, it would wait for their end.
    """
    command = vars(importlib.import_module("pyinfra_cli.cli"))
    disconnect_all = command["disconnect_all"]

    def end_work_first(state: State) -> None:
        state.pool.kill()
        disconnect_all(state)

    command["disconnect_all"] = end_work_first


def current_host() -> Host:
    """The host itself. `pyinfra.host` is a proxy, which means another host in another greenlet."""
    host: Host = ctx_host.get()
    return host


def current_arguments(host: Host) -> Arguments:
    """Those of the operation or deploy that the host is in, as far as they concern a connector."""
    arguments: Arguments = host.current_op_global_arguments or host.current_deploy_kwargs or {}
    return {key: value for key, value in arguments.items() if key in CONNECTOR_ARGUMENT_KEYS}


def was_given(flag: str) -> bool:
    """pyinfra keeps no record of --serial or --no-wait that a deploy could read."""
    return pyinfra.is_cli and flag in sys.argv


def library_state(data: dict[str, Any]) -> State:
    """With no hosts yet, since pyinfra's time to make an inventory is quadratic."""
    state = State()
    state.init(Inventory(([], data)), Config(PARALLEL=1))
    return state


def add_connected_host(state: State, name: str, connector: type[BaseConnector]) -> Host:
    host = state.inventory.hosts[name] = Host(name, state.inventory, [], connector)
    host.init(state)
    host.connected = True
    state.ops[host] = {}
    return host


def inherit_sudo_password(host: Host) -> None:
    """pyinfra asks for it on each host."""
    key = "prompted_sudo_password"
    if known := next(filter(None, (h.connector_data.get(key) for h in host.inventory)), None):
        host.connector_data.setdefault(key, known)


def has_connected(host: Host) -> bool:
    return host in host.state.activated_hosts


def fail_without_asking(host: Host) -> None:
    """Unlike `state.fail_hosts`, which may ask whether to go on, and would for each host."""
    host.state.active_hosts.discard(host)
    host.state.failed_hosts.add(host)


def fail_as_unreachable(host: Host) -> None:
    """As if it had failed to connect, so that it is not elected."""
    fail_without_asking(host)
    host.state.activated_hosts.discard(host)


def set_aside(host: Host) -> None:
    """Keep a host that is connecting out of the run. To pyinfra it either connects or fails."""
    state, activate = host.state, host.state.activate_host
    if "activate_host" not in vars(state):
        state.activate_host = lambda h: None if "set_aside" in h.connector_data else activate(h)  # type: ignore[method-assign,assignment]
    host.connector_data["set_aside"] = True
    omit_connected_line()


def omit_connected_line() -> None:
    """Drop the "Connected" that pyinfra is about to log."""
    _filter_once(lambda record: "Connected" not in str(record.msg))


def name_failure(host: Host, summary: str) -> None:
    """pyinfra is about to log "Error: executed 0 commands". This takes the place of the count."""

    def reword(record: logging.LogRecord) -> bool:
        before, found, _ = str(record.msg).partition("executed ")
        if found and before.startswith(host.print_prefix):
            record.msg = before + summary
        return True

    _filter_once(reword)


def _filter_once(keep: Callable[[logging.LogRecord], bool]) -> None:
    def once(record: logging.LogRecord) -> bool:
        logger.removeFilter(once)
        return keep(record)

    logger.addFilter(once)


def mark_own_operation(host: Host) -> None:
    host.connector_data.setdefault("gpuprov_operations", set()).add(host.current_op_hash)


def foreign_changes(host: Host) -> int:
    """How many operations of other libraries have changed the host, or are doing so now."""
    return sum(_is_foreign_change(host, op_hash) for op_hash in host.state.ops[host])


def on_foreign_change(state: State, callback: Callable[[], None]) -> None:
    """Calls back once another library's operation has ended, if it changed any host."""

    class Handler(BaseStateCallback):
        @staticmethod
        def operation_end(state: State, op_hash: str) -> None:
            hosts = (host for host, ops in state.ops.items() if op_hash in ops)
            if any(_is_foreign_change(host, op_hash) for host in hosts):
                callback()

    state.add_callback_handler(Handler())


def _is_foreign_change(host: Host, op_hash: str) -> bool:
    if op_hash in host.connector_data.get("gpuprov_operations", ()):
        return False
    return (
        host.state.ops[host][op_hash].operation_meta.executed or op_hash == host.executing_op_hash
    )


def runs_current_operation(host: Host) -> bool:
    """While planning, whether the host has got as far as calling it."""
    op_hash: Any = current_host().current_op_hash
    if not host.state.is_executing:
        return op_hash in host.op_hash_order
    if op_hash not in host.state.ops[host]:
        return False
    conditions: Any = host.state.ops[host][op_hash].global_arguments["_if"] or []
    with ctx_host.use(host):
        return all(holds() for holds in ([conditions] if callable(conditions) else conditions))


def stands_in_for(other: Host) -> bool:
    """Whether `other` does not run the current operation, and this is the first host that does."""
    host, shared = current_host(), other.connector_data
    claim = f"gpuprov_stand_in {host.current_op_hash} {host.state.is_executing}"
    if shared.setdefault(claim, host) is not host:
        return False
    # Hosts plan side by side, so the other may yet get here, unless all who are left are waiting.
    waiting = shared.setdefault("gpuprov_waiting", set())
    waiting.add(host)
    while not (host.state.is_executing or runs_current_operation(other)):
        gevent.sleep(_POLL_SECONDS)
        if len(host.state.pool) <= len(waiting):
            break
    waiting.remove(host)
    return not runs_current_operation(other)


@contextmanager
def operation_scripts(host: Host, arguments: Arguments) -> Iterator[Callable[..., str]]:
    """Gives a function from an operation, such as `server.user`, to the shell commands for it.

    Each fact is fetched once, since some take a time that grows with the number of accounts.
    """

    def script_of(name: str, **keywords: Any) -> str:
        module, _, function = name.partition(".")
        operation = getattr(importlib.import_module(f"pyinfra.operations.{module}"), function)
        steps = (StringCommand(step).get_raw_value() for step in operation._inner(**keywords))
        return " && ".join(steps) or ":"

    get_fact, facts = host.get_fact, dict[str, Any]()

    def get_fact_once(*args: Any, **kwargs: Any) -> Any:
        if (key := repr((args, kwargs))) not in facts:
            facts[key] = get_fact(*args, **kwargs)
        return facts[key]

    # The facts run with these. If one fails, so will a command, which says why.
    outer: Any = host.current_op_global_arguments
    inner: Any = {**(outer or {}), **arguments, "_ignore_errors": True}
    host.current_op_global_arguments = inner
    vars(host)["get_fact"] = get_fact_once
    try:
        with ctx_host.use(host):
            yield script_of
    except (OperationError, EOFError) as error:
        raise RemoteError(NO_PASSWORD if isinstance(error, EOFError) else str(error)) from None
    finally:
        host.current_op_global_arguments = outer
        del vars(host)["get_fact"]
