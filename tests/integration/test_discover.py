"""The lab's CPUs and GPUs are stand-ins. Its ssh, Slurm, conda and builds are real."""

import re
from pathlib import Path

import pytest

from gpuprov.lab.plan import CONTROLLER
from gpuprov.site import load_site
from gpuprov.site.nodes import fold
from tests.integration.warm_root import ROOT, TINY_ENV
from tests.packages import make_wheel

SITE = """
    # Comments stay.
    scheduler: {partition: gpu, gpu_request: feature}
    login: {nodes: head}
    probe_timeout: 120
    compute:
      1080ti:
        nodes: gpu1  # this one too
        arch: haswell
        gpu: {model: GTX 1080 Ti, count: 2, type: 1080Ti}
      a100:
        nodes: gpu2
        arch: rome
        cpu: zen2
        gpu: {model: A100, count: 2, type: A100}
        driver: 550.54.15
        glibc: "2.28"

    # And this belongs to the envs.
    envs:
      plain: {file: env.yaml}
      compiled: {file: env.yaml, sources: {tiny: {path: tiny}}}
"""
SYSTEM = 'driver: 550.54.15, glibc: "2.28"'
NEW_NODES = f"""
    classes:
      more: {{nodes: gpu3, arch: rome, cpu: zen2, {SYSTEM},
              gpu: {{model: A100, count: 2, type: A100}}}}
      ada: {{nodes: gpu4, arch: rome, cpu: zen2, {SYSTEM},
             gpu: {{model: L40S, count: 2, type: L40S}}}}
      hopper: {{nodes: gpu5, arch: genoa, cpu: zen4, {SYSTEM},
                gpu: {{model: H100, count: 4, type: H100}}}}
      instinct: {{nodes: gpu6, arch: rome, cpu: zen2,
                  gpu: {{model: MI250X, count: 8, type: MI250X}}}}
      novel: {{nodes: gpu7, arch: rome, cpu: zen2, {SYSTEM},
               gpu: {{model: Z900, arch: sm_90, count: 1, type: Z900}}}}
"""
# A backend with no dependencies, whose "build" is to copy a wheel.
SOURCE = {
    "tiny/pyproject.toml": """
        [project]
        name = "tiny"
        version = "1"
        [build-system]
        requires = []
        build-backend = "backend"
        backend-path = ["."]
    """,
    "tiny/backend.py": """
        import shutil

        def build_wheel(folder, config_settings=None, metadata_directory=None):
            shutil.copy("tiny-1-py3-none-any.whl", folder)
            return "tiny-1-py3-none-any.whl"
    """,
}


def shapes(site):
    return {
        name: (fold(s.nodes), site.arch_of(name), s.cpu, s.gpu, s.driver, s.glibc)
        for name, s in site.compute.items()
    }


def test_embl_from_its_login_node_alone(make_lab, tmp_path):
    lab = make_lab(Path("inventories/embl.py"), lab="modules: {}\npowered_off: gpu[19-20]")
    output = tmp_path / "site.yaml"
    done = lab.gpuprov("discover", "--login", "embl-login", "--output", output)
    assert done.returncode == 3, done.stderr
    found = load_site(output)
    assert shapes(found) == shapes(lab.site)
    assert len(found.compute) == 6
    assert (found.name, found.login_nodes) == ("embl", ("embl-login",))
    assert (found.scheduler.partition, found.scheduler.gpu_request) == ("gpu", "feature")
    assert "# gpu[19-20]: not read, and classed from what Slurm says" in output.read_text()
    assert "~" in lab.slurm("sinfo", "-h", "-n", "gpu19", "-o", "%t")
    assert lab.gpuprov("discover", "--login", "embl-login", "--output", output).returncode == 2


@pytest.mark.slow
def test_a_site_from_an_ansible_inventory_deploys(make_lab, tmp_path):
    site = """
        compute:
          one: {nodes: "box[1-3]", gpu: {model: RTX 3090, count: 2}}
          two: {nodes: box4, cpu: zen3, gpu: {model: MI210}}
    """
    lab = make_lab(site, warm=True)
    lab.fault("box3", "sshd-stopped")
    (tmp_path / "hosts").write_text("[gpu]\nbox[1:4]\n")
    done = lab.gpuprov("discover", "--ansible", tmp_path / "hosts", "--root", ROOT)
    assert (done.returncode, "box3: left out" in done.stderr) == (3, True), done.stderr
    lab.site_file.write_text(done.stdout)
    classes = {name: spec.nodes for name, spec in lab.site.compute.items()}
    assert classes == {"3090": ("box1", "box2"), "mi210": ("box4",)}
    deployed = lab.deploy()
    assert deployed.returncode == 0, deployed.stderr
    assert lab.host("box4").file(f"{ROOT}/bin/activate_gpu_env").exists


def growing_lab(make, **options):
    lab = make(SITE, files={"env.yaml": TINY_ENV, **SOURCE}, lab=NEW_NODES, **options)
    make_wheel(lab.folder / "tiny", "tiny", "1")
    return lab


def discover(lab, nodes, *options):
    done = lab.gpuprov("discover", "--into", lab.inventory, nodes, *options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_an_edit_keeps_the_file_and_slurm_accepts_the_lines(make_lab):
    lab = growing_lab(make_lab)
    before = lab.site_file.read_text()
    assert "+  h100:" in discover(lab, "gpu5", "--dry")
    assert lab.site_file.read_text() == before

    said = discover(lab, "gpu[3-7]")
    assert f"gpuprov verify {lab.site_file} --burn-in 60 --limit 'gpu[3-7]'\n" in said
    after = lab.site_file.read_text()
    kept = iter(after.replace("gpu[2-3]", "gpu2").splitlines())
    assert all(line in kept for line in before.splitlines())
    assert "\n\n# And this belongs to the envs.\nenvs:" in after
    archs = {name: lab.site.arch_of(name) for name in lab.site.compute}
    new = {"l40s": "rome", "h100": "genoa", "mi250x": "rome-amd", "z900": "rome"}
    assert archs == {"1080ti": "haswell", "a100": "rome", **new}
    assert lab.site.compute["z900"].gpu.arch == "sm_90"

    slurm_lines, gres_lines = said.partition("slurm.conf:\n")[2].split("gres.conf:\n")
    etc = lab.lab.folder.common / "slurm"
    conf = (etc / "slurm.conf").read_text()
    for line in filter(None, slurm_lines.splitlines()):
        # The lab's nodes differ from real ones in sharing one address.
        own = rf"(?m)^{line.split()[0]} (NodeAddr=\S+ Port=\d+).*"
        conf, count = re.subn(own, rf"{line} \1", conf)
        assert count == 1
    (etc / "slurm.conf").write_text(conf)
    old_gres = re.sub(r"NodeName=gpu[3-7] .*\n", "", (etc / "gres.conf").read_text())
    (etc / "gres.conf").write_text(old_gres + gres_lines)
    for nodes in (CONTROLLER, "gpu[5-6]"):
        lab.fault(nodes, "reboot")
    srun = "srun -I120 {} sh -c 'echo $SLURMD_NODENAME $CUDA_VISIBLE_DEVICES/$ROCR_VISIBLE_DEVICES'"
    head = lab.host("head")
    assert head.check_output(srun.format("--gres=gpu:H100:4")).startswith("gpu5 0,1,2,3/")
    assert head.check_output(srun.format("-C 'gpu=MI250X&rome-amd' --gres=gpu:2")) == "gpu6 /0,1"


@pytest.mark.slow
def test_each_new_node_type_builds_only_what_it_needs(make_lab):
    lab = growing_lab(make_lab, warm=True)

    def deploy():
        """The envs that it builds."""
        before = len(lab.jobs())
        done = lab.deploy()
        assert done.returncode == 0, done.stderr
        return {job["JobName"].removeprefix("gpuprov-") for job in lab.jobs()[before:]}

    def verdicts(nodes):
        return dict(re.findall(r"(?m)^(\w+) on \w+: ([a-z ]+)\.", discover(lab, nodes)))

    assert len(deploy()) == 4
    assert verdicts("gpu3") == {"plain": "already runs", "compiled": "already runs"}
    assert deploy() == set()
    assert verdicts("gpu4") == {"plain": "already runs", "compiled": "needs a rebuild"}
    assert deploy() == {"compiled_rome"}
    for node, arch in (("gpu5", "genoa"), ("gpu6", "rome-amd")):
        assert verdicts(node) == {"plain": "needs a build", "compiled": "needs a build"}
        assert deploy() == {f"plain_{arch}", f"compiled_{arch}"}
        enter = f'. {ROOT}/bin/activate_gpu_env compiled && python -c "import tiny; print(tiny)"'
        assert f"compiled_{arch}" in lab.host(node).check_output("bash -c %s", enter)
    assert verdicts("gpu7") == {"plain": "already runs", "compiled": "needs a rebuild"}
    assert deploy() == {"compiled_rome"}
    assert set(verdicts("gpu[3-7]").values()) == {"already runs"}


def test_bare_nodes_are_read_though_slurm_calls_them_down(make_lab):
    # With another arch, Slurm's features name no CPU.
    nodes = re.sub(r"(gpu[356]), arch: \w+", r"\1, bare: true, arch: other", NEW_NODES)
    site = SITE.replace("    compute:", "    system: {sudo: compute}\n    compute:")
    lab = make_lab(site, files={"env.yaml": TINY_ENV, **SOURCE}, lab=f"{nodes}    sudo: true")
    lab.fault("gpu4", "down")
    assert lab.slurm("sinfo", "-ht", "down", "-o", "%N").strip() == "gpu[3-6]"
    done = lab.gpuprov("discover", "--into", lab.inventory, "gpu[3-6]")
    assert (done.returncode, "gpu4: left out (not read" in done.stdout) == (3, True), done.stdout
    found = shapes(lab.site)
    assert {name: (*shape[:3], shape[4]) for name, shape in found.items() if shape[4]} == {
        "a100": ("gpu[2-3]", "rome", "zen2", "550.54.15"),
        "h100": ("gpu5", "genoa", "zen4", "580.95.05"),  # as gpu1 runs
        "mi250x": ("gpu6", "rome-amd", "zen2", "6.16.13"),
    }
    assert [name for name, spec in lab.site.compute.items() if spec.install] == ["h100", "mi250x"]
    limits = "--limit gpu3 --limit h100 --limit mi250x"
    assert f"\npyinfra {lab.inventory} deploys/gpu_node.py {limits}\n" in done.stdout
    assert re.findall(r"(?m)^(\S+):$", done.stdout)[-2:] == ["slurm.conf", "gres.conf"]
    planned = lab.deploy("--dry").stderr
    assert "would build plain_rome" in planned
    assert "[head] would fail" not in planned
