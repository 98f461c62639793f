"""One build, from an empty folder to a published generation."""

import getpass
import json
import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path

from gpuprov import node
from gpuprov.node.agent import AgentError, activation, bytecode, leases, records
from gpuprov.node.agent.context import BuildContext
from gpuprov.node.agent.launch import HEARTBEAT_SECONDS, failure_record
from gpuprov.node.agent.links import link_checkouts
from gpuprov.node.agent.module_packages import link_module_packages, top_level
from gpuprov.node.agent.modulefile import write_modulefile
from gpuprov.node.agent.plan import Plan
from gpuprov.node.agent.proofs import prove
from gpuprov.node.agent.publishing import offer
from gpuprov.node.agent.records import Record
from gpuprov.node.agent.seal import seal
from gpuprov.node.agent.sources import install_sources
from gpuprov.node.agent.wheels import install_wheels
from gpuprov.node.binaries import inspect_path


def run_build(folder: Path) -> bool:
    """The job writes its own result, since Slurm may forget it."""
    stored = records.read(folder / "plan.json")
    del stored["format"]
    context = BuildContext(Plan.from_json(stored), int(folder.name))
    threading.Thread(target=_heartbeat, args=[folder / "heartbeat"], daemon=True).start()
    plan = context.plan
    try:
        seal(context, _construct(context))
        if plan.leases:
            leases.open_to_users(plan.paths.leases(context.number))
        offer(plan, context.number)
    except (AgentError, OSError) as error:
        print(f"gpuprov: {error}", flush=True)
        records.write(folder / "result.json", failure_record(stored, str(error)))
        return False
    records.write(folder / "result.json", {"published": True})
    return True


def _construct(context: BuildContext) -> Record:
    plan, contents = context.plan, context.plan.contents
    stamp = plan.module_stamp or _module_stamp(context)
    profile = f"{contents.profile}\ngpuprov_profile"
    modules = context.environment_after("loading the profile", profile)
    _link_conda_packages(context)
    context.own.mkdir()
    (context.own / "lock.json").write_text(json.dumps(plan.lock))
    if contents.wheels:
        install_wheels(context, "the pip packages", list(map(plan.file, contents.wheels)))
    from_module = link_module_packages(context, modules)
    link_checkouts(context)
    if plan.leases:
        leases.install_hook(context.site_packages, plan.paths.leases(context.number))
    activation.write_activate_script(context, modules)
    write_modulefile(context)
    built = install_sources(context, stamp)
    arguments = [str(context.site_packages.parent), f"{plan.unpacked}/bytecode", str(context.cpus)]
    context.run("compiling bytecode", [context.python, "-IS", bytecode.__file__, *arguments])
    by_url = {package["file"] for package in plan.lock["pip"] if "url" in package}
    ready_made = [plan.file(wheel) for wheel in contents.wheels if Path(wheel).name in by_url]
    unchecked = prove(context, from_module, built + ready_made)
    return {
        "number": context.number,
        "spec": plan.spec,
        "module_stamp": stamp,
        "modules": list(filter(None, modules.get("LOADEDMODULES", "").split(":"))),
        "inspected": {
            name: {"version": package.version, **inspect_path(main).to_json()}
            for name, package in from_module.items()
            for main in top_level(package)
            if main.name == name.replace("-", "_")
        },
        "unchecked": unchecked,
        "built": time.time(),
        "by": getpass.getuser(),
        "node": os.uname().nodename,
        "job": os.environ.get("SLURM_JOB_ID"),
    }


def _module_stamp(context: BuildContext) -> str:
    program = f"{context.plan.contents.profile}\n{node.source('activation/report.sh')}"
    report = context.output("loading the profile", ["bash", "--norc", "-c", program], context.bare)
    return str(re.findall(r"^@stamp (\w+)", report, re.MULTILINE)[-1])


def _link_conda_packages(context: BuildContext) -> None:
    plan = context.plan
    script = node.script(
        "install/root.sh",
        "install/mamba.sh",
        root=plan.root,
        unpacked=plan.unpacked,
        micromamba=f"{plan.tools}/bin/micromamba",
        platform=plan.platform,
        packages="\n".join(plan.contents.packages),
    )
    path = plan.paths.build(context.number) / "link.sh"
    by_conda = node.script("install/conda-link.sh", conda=plan.conda, prefix=context.prefix)
    path.write_text(f"{script}\n{by_conda if plan.conda else f'mamba create {context.prefix}'}\n")
    context.run("linking the conda packages", ["sh", path])


def _heartbeat(heartbeat: Path) -> None:
    while True:
        with suppress(OSError):
            heartbeat.touch()
        time.sleep(HEARTBEAT_SECONDS)
