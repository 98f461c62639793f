"""Finding GPUs that nobody uses, and claiming them, where there is no scheduler."""

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from gpuprov.node.commands import CommandError, RefusalError
from gpuprov.node.gpu_use import amd_is_quiet, claim_gpu, is_quiet


@dataclass(frozen=True)
class Gpu:
    index: int
    name: str
    is_idle: bool
    variable: str = "CUDA_VISIBLE_DEVICES"


def local_gpus() -> list[Gpu]:
    if os.path.exists("/dev/kfd") and not os.path.exists("/dev/nvidiactl"):
        return amd_gpus(Path("/sys/class"))
    gpus = _nvidia_smi("--query-gpu=index,uuid,memory.used,memory.total,utilization.gpu,name")
    return nvidia_gpus(gpus, _nvidia_smi("--query-compute-apps=gpu_uuid"))


def nvidia_gpus(listing: str, in_use: str) -> list[Gpu]:
    """A GPU whose memory cannot be read is not taken for idle."""
    gpus = []
    for row in (line.split(", ", 5) for line in listing.splitlines() if line.count(", ") >= 5):
        index, uuid, used, total, percent, name = row
        load = int(percent) if percent.isdigit() else 0
        quiet = used.isdigit() and total.isdigit() and is_quiet(int(used), int(total), load)
        gpus.append(Gpu(int(index), name, quiet and uuid not in in_use))
    return gpus


def amd_gpus(classes: Path) -> list[Gpu]:
    gpus: list[Gpu] = []
    nodes = classes.glob("kfd/kfd/topology/nodes/*/properties")
    for path in sorted(nodes, key=lambda path: int(path.parent.name)):
        try:
            properties = {k: int(v) for k, v in re.findall(r"(\w+) (\d+)", path.read_text())}
        except PermissionError:  # A cgroup hides it, and ROCm gives it no number either.
            continue
        if not (version := properties.get("gfx_target_version")):
            continue
        quiet = amd_is_quiet(classes / f"drm/renderD{properties['drm_render_minor']}/device")
        name = f"AMD gfx{version // 10000}{version // 100 % 100:x}{version % 100:x}"
        gpus.append(Gpu(len(gpus), name, quiet, "ROCR_VISIBLE_DEVICES"))
    return gpus


def claim(gpus: list[Gpu], count: int, gpu_type: str | None, folder: Path) -> dict[Gpu, int]:
    """Each with a locked descriptor. A claim ends with the last process that holds it open."""
    names = ", ".join(sorted({gpu.name for gpu in gpus})) or "none"
    kinds = (gpu_type or "").lower().replace(" ", "").split(",")
    suitable = [gpu for gpu in gpus if any(k in gpu.name.lower().replace(" ", "") for k in kinds)]
    if gpu_type and not suitable:
        message = f'there is no GPU type "{gpu_type}" on this machine. It has: {names}.'
        raise RefusalError(message, "gpu_type")
    if count > len(suitable):
        raise RefusalError(
            f"this machine cannot meet --n_gpus {count}. The most is {len(suitable)}.", "n_gpus"
        )
    claimed: dict[Gpu, int] = {}
    for gpu in suitable:
        is_wanted = gpu.is_idle and len(claimed) < count
        if is_wanted and (descriptor := claim_gpu(folder, gpu.index)) is not None:
            claimed[gpu] = descriptor
    if len(claimed) < count:
        for descriptor in claimed.values():
            os.close(descriptor)
        raise CommandError(
            f"{count} GPU(s) are needed, and {len(claimed)} of {len(suitable)} are idle. Try later."
        )
    return claimed


def _nvidia_smi(query: str) -> str:
    command = ["nvidia-smi", query, "--format=csv,noheader,nounits"]
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    except FileNotFoundError:
        raise RefusalError("this machine has no GPU driver. Use --n_gpus 0.") from None
    except subprocess.TimeoutExpired:
        raise CommandError("nvidia-smi does not answer. Tell the admin.") from None
    if done.returncode:
        raise CommandError(f"nvidia-smi failed: {(done.stdout + done.stderr).strip()}")
    return done.stdout
