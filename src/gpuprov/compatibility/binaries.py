"""A verdict for each package of a lock, from those of its parts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from gpuprov.compatibility import gpu_code, loading
from gpuprov.compatibility.contents import EnvContents
from gpuprov.compatibility.nvidia import Machine
from gpuprov.compatibility.packages import satisfies
from gpuprov.compatibility.verdicts import WORST_FIRST, Hold, Result, listed, worst
from gpuprov.hardware.libraries import is_toolkit_library, is_torch_library
from gpuprov.hardware.tables import table
from gpuprov.linking.evidence import Clash, Part
from gpuprov.node.binaries.code import Fit
from gpuprov.node.binaries.gaps import is_plug_in


def judge_binaries(contents: EnvContents, machine: Machine) -> Iterator[Result]:
    linkage, parts = contents.binaries, defaultdict(list)
    for part in linkage.parts:
        parts[part.package].append(part)
    results = {name: _package_result(own, contents, machine) for name, own in parts.items()}
    on_gpu = {part.package for part in linkage.parts if part.code}
    with_own_kernels = {name for name in on_gpu if results[name].verdict != "fails"}
    for name, result in results.items():
        # Such as CuPy under vLLM. A package that has kernels of its own uses others for extras.
        users = set(linkage.needed_by.get(name, ()))
        is_extra = users and users <= with_own_kernels and name not in contents.framework_packages
        if is_extra or contents.is_optional(name):
            minor = [part.model_copy(update={"main": False}) for part in parts[name]]
            result = _package_result(minor, contents, machine).downgraded()
        yield result
    if on_gpu and machine.target.gpu_vendor == "nvidia":
        yield from gpu_code.vendor_results(contents, machine)
    gpu_packages = on_gpu | {vendor.package for vendor in linkage.vendors}
    yield from (_clash_result(clash, gpu_packages, contents) for clash in linkage.clashes)


def _package_result(parts: Sequence[Part], contents: EnvContents, machine: Machine) -> Result:
    families = defaultdict(list)
    for part in parts:
        families[part.variant_of or part.file].append(part)
    main = worst(_family_result(f, contents, machine) for f in families.values() if f[0].main)
    if main.verdict == "fails":
        return main
    # A package that ships variants of an optional part copes if none of them loads.
    minor = (
        f for f in families.values() if not f[0].main and (len(f) == 1 or any(p.code for p in f))
    )
    others = [_family_result(family, contents, machine) for family in minor]
    notable = [result for result in others if result.verdict != "works"]
    if _has_only_other_gpus_code(parts, contents, machine):
        reason = f"{contents.packages[parts[0].package]} has no code for {listed(machine.gpus)}."
        notable.append(Result("degraded", reason))
    return worst([main, *notable[:3]])


def _family_result(variants: Sequence[Part], contents: EnvContents, machine: Machine) -> Result:
    """The best result, since a package picks a variant that loads."""
    name, cuda = variants[0].package, contents.cuda_of("torch")
    variants = [part for part in variants if part.gpu == bool(machine.gpus)] or variants
    exact = table("packages")["exact_cuda"].get(name)
    numbered = [part for part in variants if re.search(r"cuda\d", part.file)]
    if exact and cuda and numbered and satisfies(contents.packages[name], exact):
        variants = [part for part in numbered if f"cuda{cuda.replace('.', '')}" in part.file]
        if not variants and machine.gpus:
            reason = f"{contents.packages[name]} has no library for torch's CUDA {cuda}."
            return Result("fails", reason).blaming(Hold(name), contents.older_than("torch"))
    variants = [part for part in variants if not _is_for_other_gpus(part, machine)] or variants
    results = [_part_result(part, contents, machine) for part in variants]
    # If none loads, report the one with the fewest missing libraries.
    ranked = zip(results, variants, strict=True)
    best = max(
        ranked,
        key=lambda pair: (WORST_FIRST.index(pair[0].verdict), -len(pair[1].outside), pair[1].file),
        default=None,
    )
    return best[0] if best else worst([])


def _part_result(part: Part, contents: EnvContents, machine: Machine) -> Result:
    package = str(contents.packages[part.package])
    who = package if part.main else f"{part.file.rpartition('/')[2].partition('.')[0]} of {package}"
    missing = loading.missing_libraries(part, contents, machine)
    is_for_others = _is_for_other_gpus(part, machine)
    if (not part.main and is_for_others) or _is_optional(part, missing, machine):
        return worst([])
    if is_for_others and not _is_gpu_only(part, contents):
        return Result("degraded", f"{package} has GPU code only for another vendor's GPUs.")
    results = [
        *loading.library_results(who, part, missing, contents, machine),
        *loading.symbol_results(who, part, contents),
        *loading.shadow_results(who, part, contents, machine),
    ]
    if not (part.main and part.package in contents.framework_packages):
        results += gpu_code.code_results(who, part, contents, machine)
    results += gpu_code.compression_results(who, part, contents, machine)
    if part.main and part.code and part.preloaded and machine.gpus:
        first = "torch or its own Python code must load them first"
        results.append(Result("works", f"CUDA's libraries are on no run path of {who}: {first}."))
    if not part.main:
        results = [result.downgraded() for result in results]
    # A package's binaries are built together, so what one lacks of the system stops its import.
    return worst([*results, *loading.system_results(package, part, contents, machine)])


def _is_optional(part: Part, missing: Sequence[str], machine: Machine) -> bool:
    """A plug-in for something that the env does not have, such as TensorRT, TBB or a GPU."""
    if part.gpu and not machine.gpus and missing:
        return not part.main or ".cpython-" not in part.file
    expected = (is_toolkit_library(n) or is_torch_library(n) for n in missing)
    return not part.main and not all(expected)


def _is_for_other_gpus(part: Part, machine: Machine) -> bool:
    code = part.gpu_code
    targets = [target for held in code.values() for target in held.counts]
    is_amd = any(target.startswith(("gfx", "amdgcn")) for target in targets)
    if part.gpu and machine.gpus and is_amd != (machine.target.gpu_vendor == "amd"):
        return True
    return bool(code and machine.gpus and not part.main) and all(
        is_plug_in(part.file, held) and held.fit(gpu) is Fit.NONE
        for held in code.values()
        for gpu in machine.gpus
    )


def _has_only_other_gpus_code(
    parts: Sequence[Part], contents: EnvContents, machine: Machine
) -> bool:
    """The env file names it, and none of its kernels will run. It may fall back on Python."""
    coded = [part for part in parts if part.code]
    is_named = parts[0].package in contents.named and not any(part.main for part in coded)
    return is_named and bool(coded) and all(_is_for_other_gpus(part, machine) for part in coded)


def _is_gpu_only(part: Part, contents: EnvContents) -> bool:
    """False for a package such as XGBoost, whose one build also runs on CPUs."""
    package = contents.packages[part.package]
    words = f"{package.name} {package.build} {' '.join(part.outside)}"
    return bool(re.search(r"cuda|cu\d|gpu|rocm|torch|libc10", words))


def _clash_result(clash: Clash, gpu_packages: set[str], contents: EnvContents) -> Result:
    files = clash.example + (f" and {clash.count - 1} more files" if clash.count > 1 else "")
    writers = listed(str(contents.packages[name]) for name in clash.packages)
    reason = f"{writers} both write {files}, and either may win."
    needed_by = contents.binaries.needed_by
    ways = [
        name if name in contents.named else f"{listed(needed_by[name])} (which brings {name})"
        for name in clash.packages
        if name in contents.named or needed_by.get(name)
    ]
    result = Result("fails", reason, f"Remove {' or '.join(ways)} from the env file." * bool(ways))
    return result if clash.binary and gpu_packages & {*clash.packages} else result.downgraded()
