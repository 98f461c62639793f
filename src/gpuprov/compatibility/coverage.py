"""Which packages a verdict is based on. "works" requires that all were examined."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import filterfalse

from gpuprov.compatibility.builds import CPU, FRAMEWORK_PACKAGES
from gpuprov.compatibility.contents import EnvContents
from gpuprov.compatibility.nvidia import Machine
from gpuprov.compatibility.packages import PIP
from gpuprov.compatibility.verdicts import Result, listed
from gpuprov.hardware.versions import older, same_major, series

# Beside the frameworks, these are all that the rules know by name alone.
_KNOWN = re.compile(
    r"python|pip|cpuonly|mkl|pytorch-cuda|cudatoolkit(-dev)?|_?x86_64-microarch-level"
    r"|cuda-(version|cudart|compat|nvcc|compiler|toolkit)|g(cc|xx)(_impl)?(_linux-\w+)?"
)
_LOCK = "To examine all of it, run gpuprov lock."


def gaps(contents: EnvContents, machine: Machine) -> Iterator[Result]:
    names = _unexamined(contents)
    if contents.linkage:
        for name, why in contents.linkage.unread.items():
            reason = f"{contents.packages[name]} was not examined in full: {why}."
            yield Result("unknown", reason, "The build tries it with the real loader.")
    elif contents.lock:
        fix = "`gpuprov lock --read` reads them."
        yield Result("unknown", "The binaries of the locked packages have not been read.", fix)
    elif names:
        yield Result("unknown", f"No rule knows {listed(names)}.", _LOCK)
    elif machine.gpus:
        yield from _possible_conflicts(contents, machine)
    if contents.linkage or not (contents.lock or names):
        unseen = [n for n in contents.uninspected if n.removesuffix("lib") not in contents.builds]
        if unseen:
            reason = f"No build has inspected {listed(unseen)} from the profile's modules yet."
            yield Result("unknown", reason, "The next deploy does.")


def with_coverage(result: Result, contents: EnvContents) -> Result:
    names = _unexamined(contents)
    if contents.linkage:
        count = len(contents.packages) - len(names)
        examined = f"{count} locked packages, by their {contents.linkage.binaries} binaries"
    else:
        known = [name for name in contents.packages if name not in names]
        source = "lock" if contents.lock else "env file's pins"
        examined = f"{listed(known) or 'nothing'}, by the {source} and the tables"
    modules = [f"{name} from a module" for name in contents.uninspected]
    sources = contents.lock.sources if contents.lock and contents.request.spec.project else ()
    unbuilt = [f"{source.name} until it is built" for source in sources if not source.archive]
    if result.verdict == "unknown" and not contents.lock and not result.fix:
        result = replace(result, fix=_LOCK)
    return replace(result, examined=examined, unexamined=(*names, *modules, *unbuilt))


def _unexamined(contents: EnvContents) -> list[str]:
    if contents.linkage:
        return list(contents.linkage.unread)
    others = (name for name in contents.packages if name not in FRAMEWORK_PACKAGES)
    return [*filterfalse(_KNOWN.fullmatch, others), *contents.unnamed_requirements]


def _possible_conflicts(contents: EnvContents, machine: Machine) -> Iterator[Result]:
    """The tables know each framework alone, with the libraries that it brings."""
    on_gpu = [build for build in contents.builds.values() if build.runtime != CPU]
    if len(on_gpu) > 1:
        yield Result("unknown", f"{listed(map(str, on_gpu))} must share CUDA's libraries.", _LOCK)
    torch = contents.builds.get("torch")
    if torch and torch.origin == PIP and _modules_may_shadow_torch(contents):
        reason = f"The libraries of the profile's modules may hide those of {torch}."
        yield Result("unknown", reason, _LOCK)


def _modules_may_shadow_torch(contents: EnvContents) -> bool:
    module, own = contents.toolchain.loaded("cuda"), contents.cuda_of("torch")
    if not own:
        return False
    is_older = older(series(module), own)
    shares_nvjitlink = same_major(module, own) and not older(own, "12")
    return bool(contents.toolchain.loaded("cudnn") or (is_older and shares_nvjitlink))
