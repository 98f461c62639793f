import json
from collections.abc import Iterator
from pathlib import Path

import click

from gpuprov.errors import InputError
from gpuprov.findings import printable
from gpuprov.node.binaries import Inspection, inspect_path
from gpuprov.node.binaries.code import GpuCode


@click.command("inspect")
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print JSON alone.")
def command(path: Path, as_json: bool) -> None:
    """Show which GPUs, CPUs and glibc a binary, wheel or env needs."""
    try:
        found = inspect_path(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if not (found.binaries or found.unread or path.is_dir() or path.suffix == ".whl"):
        raise InputError(f"{path}: not a 64-bit ELF file, a fat binary, a wheel or a folder")
    if path.is_file() and list(found.unread) == [path.name]:
        raise InputError(f"{path} cannot be inspected: {found.unread[path.name]}")
    if as_json:
        click.echo(json.dumps(found.to_json(), indent=2))
    else:
        click.echo("\n".join(map(printable, _lines(found))))
    raise SystemExit(3 if found.unread else 0)


def _lines(found: Inspection) -> Iterator[str]:
    for name, code in found.code.items():
        yield name
        yield from _code_lines(code)
    if found.code:
        yield ""
    cxx = (("GLIBCXX", found.glibcxx), ("CXXABI", found.cxxabi))
    summary = {
        "binaries": f"{found.binaries}, {len(found.code) or 'none'} with GPU code",
        "glibc": found.glibc,
        "libstdc++": ", ".join(f"{name}_{version}" for name, version in cxx if version),
        "libcudart": found.cuda_runtime,
        "CPU": found.cpu or "no level declared",
    }
    yield from (f"{label:11}{value}" for label, value in summary.items() if value)
    yield from (f"{name} was not read: {why}" for name, why in found.unread.items())


def _code_lines(code: GpuCode) -> Iterator[str]:
    total, main = sum(code.units.values()), code.main_targets

    def counted(target: str) -> str:
        return target if code.counts[target] == total else f"{target} ({code.counts[target]})"

    yield f"  built for  {' '.join(map(counted, main))}, in {total} unit{'s' * (total > 1)}"
    if few := [target for target in code.counts if target not in main]:
        yield f"  in part    {' '.join(map(counted, few))}"
    if code.ptx_cuda:
        yield f"  its PTX    needs a driver for CUDA {code.ptx_cuda}"
