"""Made-up answers of nodes, for judging without a cluster."""

from gpuprov.probe.frame import Reading
from gpuprov.report.folding import folded
from gpuprov.workflows.drift import Drift, Snapshot
from tests.probe.machine import A100, HASWELL, report

TAKEN = 1_900_000_000  # March 2030


def ok(text=""):
    return Reading("ok", 0, text)


def parts(texts):
    return ok("".join(f"\n==> {name} <==\n{text}\n" for name, text in texts.items()))


def node(kernel="5.14.0", gib=512, driver="535.104.05", gpus=({}, {}), mounts="", **readings):
    system = {
        "cpuinfo": HASWELL,
        "uname": f"Linux {kernel} x86_64",
        "glibc": "glibc 2.34",
        "/etc/os-release": "ID=rocky\nVERSION_ID=9.4",
        "/proc/meminfo": f"MemTotal: {int(gib * 2**20)} kB",
    }
    log = report([A100 | gpu for gpu in gpus], driver)
    return {
        "system": parts(system),
        "nvidia": parts({"nvidia-smi": log, "nvidia-smi exit": 0}),
        "amd": ok(),
        "toolkits": ok(),
        "mounts": ok(f"/dev/sda1 / xfs rw 0 0\n{mounts}"),
    } | readings


def snapshot(site, slurm=None, **changed):
    """Every node is `node()`, but for those named."""
    answers = dict.fromkeys(site.nodes, node()) | changed
    return Snapshot(site.name, TAKEN, answers, slurm=slurm or {})


def judged(site, slurm=None, since=None, **changed):
    return folded(Drift(site, snapshot(site, slurm, **changed)).report(site.nodes, since))


def found(report):
    return [(f.check, ",".join(f.nodes), f.actual, f.expected) for f in report.findings]
