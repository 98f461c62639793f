"""A node's hardware against what is declared for it."""

from collections import Counter
from collections.abc import Iterator, Sequence

from gpuprov.findings import RUN_ROLLOUT, Difference, Finding, Outcome, Passed, Severity, Unchecked
from gpuprov.hardware.cpu import runs_on
from gpuprov.hardware.gpu import Vendor
from gpuprov.hardware.versions import version_key
from gpuprov.probe.gpus import Gpu, cards_among
from gpuprov.probe.state import NodeState
from gpuprov.site.nodes import Gpu as DeclaredGpu
from gpuprov.site.nodes import NodeClass, NodeGroup

VENDOR_NAMES: dict[Vendor, str] = {"nvidia": "NVIDIA", "amd": "AMD"}


def check_hardware(
    node: str, class_name: str | None, spec: NodeGroup, state: NodeState
) -> Iterator[Outcome]:
    """An error is what could kill a job. What differs but still runs the builds is a warning."""
    comparison = _Comparison(node, class_name, state)
    if spec.cpu:
        yield comparison.cpu(spec.cpu)
    if spec.glibc:
        yield comparison.glibc(spec.glibc)
    if isinstance(spec, NodeClass):
        yield from comparison.gpus(spec.gpu, spec.driver, is_managed=bool(spec.install))


def check_drivers(node: str, state: NodeState, wanted: Sequence[Vendor] = ()) -> Iterator[Outcome]:
    """Broken and hung drivers. `wanted` names the vendors whose GPUs the node should have."""
    for vendor in VENDOR_NAMES:
        stack = state.stack(vendor)
        check, problem = f"{vendor}.driver", stack.problem
        if not problem:
            if stack.status == "ok":
                yield Passed((node,), check)
            continue
        severity: Severity = "warning" if stack.status == "ok" else "error"
        if vendor not in wanted:
            if vendor == "nvidia" and state.idle_nvidia_tools:
                severity = "info"  # The PCI bus has no GPU for it.
            elif problem.cause == "not-installed" or (vendor == "amd" and state.nvidia.gpus):
                severity = "warning"  # Perhaps only a workstation's display.
        expected = f"a working {VENDOR_NAMES[vendor]} driver"
        yield Finding((node,), check, severity, expected, problem.reason, problem.fix)


def describe(gpus: Sequence[Gpu]) -> str:
    """Such as `4 x Tesla T4`."""
    models = Counter(gpu.model or f"unnamed {VENDOR_NAMES[gpu.vendor]} GPU" for gpu in gpus)
    return ", ".join(f"{count} x {model}" for model, count in models.items()) or "no GPU"


class _Comparison:
    def __init__(self, node: str, class_name: str | None, state: NodeState) -> None:
        self.nodes, self.state = (node,), state
        self.owner = f"class {class_name}" if class_name else "the deploy"

    def cpu(self, wanted: str) -> Outcome:
        cpu = self.state.cpu.microarch
        if not cpu:
            return Unchecked(self.nodes, "cpu", "/proc/cpuinfo could not be read")
        if cpu == wanted:
            return Passed(self.nodes, "cpu")
        fix = f"Move the node to a class with `cpu: {cpu}`, or correct this one."
        severity: Severity = "warning" if runs_on(wanted, cpu) else "error"
        if severity == "warning" and wanted.startswith(("x86_64", "aarch64", "ppc64")):
            return Passed(self.nodes, "cpu")  # A generic level names a floor, not a CPU.
        return self._differs("cpu", "CPU", cpu, wanted, fix, severity)

    def glibc(self, wanted: str) -> Outcome:
        glibc = self.state.os.glibc
        if not glibc:
            return Unchecked(self.nodes, "glibc", "neither getconf nor ldd named a glibc")
        if _is_version(glibc, wanted):
            return Passed(self.nodes, "glibc")
        severity: Severity = "warning" if version_key(glibc) > version_key(wanted) else "error"
        fix = "Give the node its class's system image, or correct `glibc`."
        return self._differs("glibc", "glibc", glibc, wanted, fix, severity)

    def gpus(
        self, wanted: DeclaredGpu | None, driver: str | None, is_managed: bool
    ) -> Iterator[Outcome]:
        state = self.state
        vendor = (wanted.vendor if wanted else None) or (
            "amd" if state.nvidia.status != "ok" and state.amd.status != "absent" else "nvidia"
        )
        yield from check_drivers(self.nodes[0], state, [vendor] if wanted or driver else [])
        stack = state.stack(vendor)
        if stack.status == "absent" and (wanted or driver):
            yield self._missing(wanted, VENDOR_NAMES[vendor])
        if stack.status != "ok":
            return
        if driver:
            yield self._driver(VENDOR_NAMES[vendor], stack.driver, driver, is_managed)
        if wanted:
            yield from self._cards(wanted, stack.gpus)

    def _missing(self, wanted: DeclaredGpu | None, vendor_name: str) -> Finding:
        words = (wanted.count, wanted.model or wanted.type or wanted.arch) if wanted else ()
        expected = " x ".join(str(word) for word in words if word) or "GPUs"
        actual = describe(self.state.gpus) if self.state.gpus else "no GPU and no GPU driver"
        fix = f"Check the cards with lspci and install the {vendor_name} driver, or correct `gpu`."
        return self._differs("gpu.count", "the node has", actual, expected, fix)

    def _driver(
        self, vendor_name: str, driver: str | None, wanted: str, is_managed: bool
    ) -> Outcome:
        if not driver:
            return Unchecked(self.nodes, "driver", "the driver does not tell its version")
        if _is_version(driver, wanted):
            return Passed(self.nodes, "driver")
        fix = RUN_ROLLOUT if is_managed else f"Install driver {wanted}, or correct `driver`."
        # The envs of such a class are built for its oldest driver.
        is_behind = is_managed and version_key(driver) < version_key(wanted)
        severity: Severity = "warning" if is_behind else "error"
        return self._differs("driver", f"{vendor_name} driver", driver, wanted, fix, severity)

    def _cards(self, wanted: DeclaredGpu, gpus: Sequence[Gpu]) -> Iterator[Outcome]:
        move = "Move the node to the class of its GPUs, or correct `gpu`."
        if wanted.model:
            matching = [gpu for gpu in gpus if gpu.is_model(wanted.model, wanted.tables)]
            if len(matching) == wanted.count:
                gpus = matching  # Any other card drives a display.
            if any(gpu not in matching and not _could_be(gpu, wanted) for gpu in gpus):
                yield self._differs("gpu.model", "the node has", describe(gpus), wanted.model, move)
            elif len(matching) < len(gpus):
                yield Unchecked(self.nodes, "gpu.model", "the driver does not name the model")
            else:
                yield Passed(self.nodes, "gpu.model")
        if arch := wanted.arch or (None if wanted.model else wanted.code_arch):
            if others := sorted({gpu.arch for gpu in gpus if gpu.arch and gpu.arch != arch}):
                yield self._differs("gpu.arch", "GPU architecture", ", ".join(others), arch, move)
            elif all(gpu.arch for gpu in gpus):
                yield Passed(self.nodes, "gpu.arch")
            else:
                yield Unchecked(self.nodes, "gpu.arch", "the driver does not tell it")
        if wanted.count in (len(gpus), cards_among(gpus)):
            yield Passed(self.nodes, "gpu.count")
        elif wanted.count:
            look = "Look for the missing cards in lspci and dmesg, or correct `gpu.count`."
            fix = look if len(gpus) < wanted.count else move
            yield self._differs("gpu.count", "GPU count", str(len(gpus)), str(wanted.count), fix)

    def _differs(
        self,
        check: str,
        subject: str,
        actual: str,
        wanted: str,
        fix: str,
        severity: Severity = "error",
    ) -> Finding:
        return Difference(
            self.nodes, check, severity, wanted, actual, fix, subject=subject, wanted_by=self.owner
        )


def _could_be(gpu: Gpu, wanted: DeclaredGpu) -> bool:
    """AMD's models share PCI ids, and its tools may name only the chip: an MI60 is `Vega 20`."""
    card = wanted.tables.find_card(gpu.model or "")
    named_by_the_driver = card is not None and card.model != gpu.model
    vague = not gpu.model or (gpu.vendor == "amd" and not named_by_the_driver)
    return vague and gpu.arch in (None, wanted.code_arch)


def _is_version(actual: str, wanted: str) -> bool:
    """`535` and `535.104` both stand for 535.104.05."""
    key = version_key(wanted)
    return version_key(actual)[: len(key)] == key
