"""The lab's stand-in for libcuda and HIP, outside a lab."""

from gpuprov.lab.libcuda import NAMES, compile_stand_in
from tests.toolchains import CACHE

_GPU = """<gpu id="00000000:0{0}:00.0">
<fb_memory_usage><total>1000 MiB</total><used>0 MiB</used></fb_memory_usage>
<clocks><sm_clock>1410 MHz</sm_clock></clocks><temperature><gpu_temp>40 C</gpu_temp></temperature>
<processes></processes></gpu>"""


def stand_in_gpus(folder, count=2, fault="-", capability=90):
    """Variables for a process that is to see these GPUs. The last one has the fault.

    nvidia-smi prints `folder/log.xml`.
    """
    folder.mkdir(exist_ok=True)
    for name in NAMES:
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(compile_stand_in(CACHE))
    faults = [*["-"] * (count - 1), fault][:count]
    rows = [
        f"0000:0{i}:00.0 {i:032} {capability} 1 {i} {f} Card {i}\n" for i, f in enumerate(faults)
    ]
    (folder / "gpus").write_text("".join(rows))
    log = "".join(map(_GPU.format, range(count)))
    (folder / "log.xml").write_text(f"<nvidia_smi_log>{log}</nvidia_smi_log>")
    (folder / "nvidia-smi").write_text(f"#!/bin/sh\nexec /bin/cat {folder}/log.xml\n")
    (folder / "nvidia-smi").chmod(0o755)
    return {
        "LD_LIBRARY_PATH": str(folder),
        "GPU_STAND_IN": str(folder / "gpus"),
        "PATH": str(folder),
    }
