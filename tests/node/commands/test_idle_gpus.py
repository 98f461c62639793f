import os

import pytest

from gpuprov.node.commands import CommandError, RefusalError
from gpuprov.node.commands.idle_gpus import Gpu, amd_gpus, claim, nvidia_gpus


def test_only_a_gpu_known_to_be_unused_is_idle():
    listing = (
        "0, GPU-aa, 300, 11264, 0, GeForce RTX 2080 Ti\n"
        "1, GPU-bb, 9000, 11264, 0, GeForce RTX 2080 Ti\n"
        "2, GPU-cc, 200, 11264, 0, GeForce RTX 2080 Ti\n"
        "3, GPU-dd, 200, 11264, 95, GeForce RTX 2080 Ti\n"
        "4, GPU-ee, [N/A], [N/A], [N/A], GeForce RTX 2080 Ti\n"
    )
    assert [gpu.index for gpu in nvidia_gpus(listing, "GPU-cc\n") if gpu.is_idle] == [0]


def test_amd_gpus_are_read_from_sysfs(tmp_path):
    files = {"kfd/kfd/topology/nodes/0/properties": "gfx_target_version 0\n"}
    for node, used in ((2, 10), (10, 900)):
        files[f"kfd/kfd/topology/nodes/{node}/properties"] = (
            f"gfx_target_version 90010\ndrm_render_minor {node}\n"
        )
        readings = {"mem_info_vram_used": used, "mem_info_vram_total": 1000, "gpu_busy_percent": 0}
        files |= {f"drm/renderD{node}/device/{name}": f"{n}\n" for name, n in readings.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    seen = [(gpu.index, gpu.name, gpu.is_idle) for gpu in amd_gpus(tmp_path)]
    assert seen == [(0, "AMD gfx90a", True), (1, "AMD gfx90a", False)]


def test_a_claim_holds_until_it_is_closed_and_a_failed_one_holds_nothing(tmp_path):
    gpus = [Gpu(0, "RTX 2080 Ti", True), Gpu(1, "A100", True)]
    with pytest.raises(RefusalError, match="It has: A100, RTX 2080 Ti"):
        claim(gpus, 1, "V100", tmp_path)
    first = claim(gpus, 1, "2080Ti", tmp_path)
    with pytest.raises(CommandError, match="1 of 2 are idle"):
        claim(gpus, 2, None, tmp_path)
    os.close(first[gpus[0]])
    both = claim(gpus, 2, None, tmp_path)
    assert list(both) == gpus
    for descriptor in both.values():
        os.close(descriptor)
