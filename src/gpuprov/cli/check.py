import json
import re
import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from gpuprov.cli.arguments import env_keys, json_option, project_options
from gpuprov.compatibility import Result, check_site
from gpuprov.compatibility.verdicts import listed
from gpuprov.envs.locking import staleness
from gpuprov.envs.projects import is_env_file
from gpuprov.envs.targets import class_target
from gpuprov.errors import GpuprovError, InputError
from gpuprov.hardware.target import Target
from gpuprov.site import Site, load_site
from gpuprov.site.locate import site_file
from gpuprov.site.nodes import by_value

Results = Mapping[tuple[str, str], Result]

_JSON_KEYS = ("verdict", "reason", "fix", "examined", "unexamined")
_COLOURS = {"works": "green", "degraded": "yellow", "unknown": "magenta", "fails": "red"}


@click.command("check")
@click.argument("path", metavar="SITE|FILE", type=click.Path(path_type=Path))
@click.option("--driver", metavar="VERSION", help="Suppose this NVIDIA driver on every node.")
@json_option
@click.option("--gpu", metavar="MODEL", help="For a FILE: suppose this GPU, as A100 or sm_80.")
@click.option("--glibc", metavar="VERSION", help="For a FILE: suppose this glibc.")
@project_options
def command(
    path: Path,
    driver: str | None,
    as_json: bool,
    gpu: str | None,
    glibc: str | None,
    **options: Any,
) -> None:
    """Tell whether each env of a SITE will run on each class, or a project's FILE on this machine.

    A site's nodes are asked only where a verdict depends on hardware that is not declared.

    FILE is a requirements.txt, pyproject.toml, uv.lock, pylock.toml, pixi.toml, pixi.lock,
    environment.yml or @EXPLICIT list. Its packages are downloaded and read, but not installed.
    """
    if driver is not None and not re.fullmatch(r"[0-9]{3}(\.[0-9]+){0,2}", driver):
        raise InputError(f"--driver: {driver!r} is not a driver version, such as 580.65.06")
    if is_env_file(path):
        results = _check_file(path, env_keys(options), as_json, gpu=gpu, driver=driver, glibc=glibc)
    elif path.is_dir() and not site_file(path).exists():
        example = path / "pyproject.toml"
        raise InputError(f"{path} has no site.yaml. For a project, name its file, as in {example}")
    else:
        site = load_site(site_file(path))
        if gpu or glibc or env_keys(options):
            raise InputError(f"{path} is a site, for which the options are --driver and --json")
        results = _check_site(site, driver, as_json)
    verdicts = {result.verdict for result in results.values()}
    raise SystemExit(1 if "fails" in verdicts else 3 if "unknown" in verdicts else 0)


def _check_file(path: Path, keys: dict[str, Any], as_json: bool, **hardware: str | None) -> Results:
    _prepare_to_connect()
    from gpuprov.cli.check_file import judge_file
    from gpuprov.workflows.standalone import Supposed

    result = judge_file(path, keys, Supposed(**hardware))
    results = {(path.name, hardware["gpu"] or "this machine"): result}
    if as_json:
        _print_json(results, [])
    else:
        _print_reasons(results)
        _print_coverage(results)
    return results


def _check_site(site: Site, driver: str | None, as_json: bool) -> Results:
    def judged(targets: Mapping[str, Target]) -> Results:
        return check_site(
            site, {name: _with_driver(site, t, driver) for name, t in targets.items()}
        )

    targets = {name: spec.declared for name, spec in site.compute.items()}
    results = judged(targets)
    unsure = {name for (_, name), result in results.items() if result.verdict == "unknown"}
    if to_ask := [n for n in unsure if _lacks_facts(_with_driver(site, targets[n], driver))]:
        targets |= _ask_nodes(site, to_ask)
        results = judged(targets)

    causes = (staleness(site, name, arch) for arch in site.archs for name in site.envs_on(arch))
    stale = list(filter(None, causes))
    if as_json:
        _print_json(results, stale)
    elif results:
        _print_matrix(results, check_site(site, targets) if driver else results)
        _print_reasons(results)
        _print_coverage(results)
        for cause in stale:
            click.echo(f"{cause} The env file was judged in its place.")
    else:
        click.echo(f"{site.path} has no envs.")
    return results


def _with_driver(site: Site, target: Target, driver: str | None) -> Target:
    if not driver or target.gpu_vendor == "amd":
        return target
    return replace(target, driver=driver, cuda=site.hardware.native_cuda(driver))


def _lacks_facts(target: Target) -> bool:
    return target.gpus is None or (target.gpu_vendor == "nvidia" and not target.driver)


def _prepare_to_connect() -> None:
    # Imported only now, as most checks contact nothing. gevent warns that it is too late to
    # patch ssl, which nothing has used yet.
    from gpuprov.concurrency import patch_standard_library

    with warnings.catch_warnings(action="ignore"):
        patch_standard_library()


def _ask_nodes(site: Site, classes: Collection[str]) -> dict[str, Target]:
    _prepare_to_connect()
    from gpuprov.fleet import connect
    from gpuprov.probe.state import HARDWARE
    from gpuprov.resources.recorded import RecordedNode

    try:
        with connect(site, classes) as fleet:
            states, unreached = fleet.probe(lambda _: HARDWARE)
    except GpuprovError as error:
        click.echo(error, err=True)
        return {}
    for name in classes:
        if states.keys().isdisjoint(nodes := site.compute[name].nodes):
            cause = f"{nodes[0]}: {unreached[nodes[0]].reason}"
            click.echo(f"No node of class {name} answered. {cause}", err=True)
    observer = RecordedNode("", states).observe
    return {name: class_target(site.compute[name], observer) for name in classes}


def _print_json(results: Results, stale: list[str]) -> None:
    rows = [
        {"env": env, "class": name, **{key: getattr(result, key) for key in _JSON_KEYS}}
        for (env, name), result in results.items()
    ]
    click.echo(json.dumps({"schema": 1, "results": rows, "stale_locks": stale}, indent=2))


def _print_matrix(results: Results, today: Results) -> None:
    def cell(key: tuple[str, str]) -> str:
        if key not in results:
            return "-"
        verdict, before = results[key].verdict, today[key].verdict
        return verdict if verdict == before else f"{verdict} (now {before})"

    envs, classes = (list(dict.fromkeys(names)) for names in zip(*results, strict=True))
    rows = [["", *envs], *([name, *(cell((env, name)) for env in envs)] for name in classes)]
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            click.style(text, fg=_COLOURS.get(text.partition(" ")[0])) + " " * (width - len(text))
            for text, width in zip(row, widths, strict=True)
        )
        click.echo("".join(cells).rstrip())


def _print_reasons(results: Results) -> None:
    """Classes with the same answer share a line, and the worst come last."""
    classes = by_value((name, (env, result)) for (env, name), result in results.items())
    click.echo()
    for env, result in sorted(classes, key=lambda key: list(_COLOURS).index(key[1].verdict)):
        line = f"{env} on {', '.join(classes[env, result])}: {result}"
        click.secho(line, dim=result.verdict == "works")


def _print_coverage(results: Results) -> None:
    alike = by_value((name, (env, r.examined, r.unexamined)) for (env, name), r in results.items())
    click.echo()
    for (env, examined, unexamined), names in alike.items():
        rest = f" Not examined: {listed(unexamined)}." if unexamined else ""
        click.secho(f"{env} on {', '.join(names)}: examined {examined}.{rest}", dim=True)
