"""From a bare node to a finished job, with the real apt and dnf. GPUs and reboots are stand-ins."""

import json

import pytest

from tests.integration.administering import APT, NEW, OLD, Admin
from tests.integration.building import deployed
from tests.integration.maintaining import (
    RECORD,
    boot_id,
    cluster,
    declare,
    edit,
    gpu_node,
    install_findings,
    loaded,
    needs_root,
    out_of_service,
    rollout,
)
from tests.integration.warm_root import ROOT, TINY_ENV

pytestmark = needs_root

HEAD = """
scheduler: {partition: gpu}
login: {nodes: head}
system: {sudo: [compute]}
probe_timeout: 120
"""
WITHOUT_GPUS = """
compute:
  plain: {nodes: cpu1}
envs: {tiny: {file: env.yaml}}
"""
CARDS = {"H100": "nvidia-smi -L", "MI250X": "/opt/rocm/bin/rocminfo"}
SYSTEM_FILES = (
    "find /etc /var/lib /usr/local /lib/modules/ -xdev -type f -printf '%p %s %C@\\n' | sort"
)


def bare(make, install, gpu="H100, count: 2", driver=NEW, more=""):
    spec = f"gpu: {{model: {gpu}}}, driver: {driver}, install: {{burn_in: 1, {install}}}"
    site = f"{HEAD}compute:\n  new: {{nodes: gpu1, {spec}}}\n"
    return make(site, lab=f"sudo: true\nclasses: {{new: {{bare: true, {more}}}}}")


@pytest.mark.slow
@pytest.mark.parametrize("system", ["debian12", "rocky9"])
@pytest.mark.parametrize("model", CARDS)
def test_a_bare_node_goes_from_discover_to_a_finished_job(make_lab, model, system):
    gpu = f"{{model: {model}, count: 2, type: {model}}}"
    new = f"nodes: gpu1, bare: true, os: {system}, cpu: zen4, gpu: {gpu}"
    settings = f"sudo: true\nclasses: {{new: {{{new}}}}}"
    lab = make_lab(HEAD + WITHOUT_GPUS, {"env.yaml": TINY_ENV}, settings, warm=True)
    assert out_of_service(lab) == {"gpu1": "Not responding"}

    found = lab.gpuprov("discover", "gpu1", "--into", lab.site_file)
    assert found.returncode == 0, found.stdout + found.stderr
    assert "passed, and in service" in gpu_node(lab, "--limit", "gpu1")
    deployed(lab)
    user = lab.host("head", "labuser")
    user.check_output("echo %s >job.sh", f"set -e; {CARDS[model]}; python -V")
    user.check_output(f"{ROOT}/bin/submit_gpu_job --wait --gpu_type {model} job.sh")

    assert (lab.jobs()[-1]["JobState"], lab.jobs()[-1]["NodeList"]) == ("COMPLETED", "gpu1")
    assert loaded(lab, "gpu1") == lab.site.compute[lab.site.class_of["gpu1"]].driver
    assert (out_of_service(lab), install_findings(lab)) == ({}, {})
    before = boot_id(lab, "gpu1"), Admin(lab, "gpu1")(SYSTEM_FILES), len(lab.jobs())
    assert "would" not in gpu_node(lab, "--dry")
    assert "Success" not in gpu_node(lab).partition("--> Results")[0]
    deployed(lab)
    assert (boot_id(lab, "gpu1"), Admin(lab, "gpu1")(SYSTEM_FILES), len(lab.jobs())) == before


@pytest.fixture(scope="module")
def hgx(make_module_lab):
    install = 'driver: vendor, cuda: "12.8", mig: [1g.10gb, 3g.40gb]'
    return bare(make_module_lab, install, more="nvswitch: true")


@pytest.mark.parametrize(
    ("fault", "cure"), [("secure-boot", "mokutil --import"), ("no-headers", "upgrade the kernel")]
)
def test_an_obstacle_stops_it_before_any_change(hgx, fault, cure):
    hgx.fault("gpu1", fault)
    before = Admin(hgx, "gpu1")(SYSTEM_FILES), out_of_service(hgx)
    said = gpu_node(hgx, status=1)
    after = Admin(hgx, "gpu1")(SYSTEM_FILES), out_of_service(hgx)
    hgx.clear_faults()
    assert (cure in said, after) == (True, before), said


def test_an_hgx_node_gets_fabric_manager_a_toolkit_and_mig_that_survive_a_reboot(hgx):
    lab, root = hgx, Admin(hgx, "gpu1")
    lab.fault("gpu1", "secure-boot", "enrolled")
    planned = gpu_node(lab, "--dry")
    assert f"nvidia-fabricmanager for driver {NEW}" in planned
    assert "would reboot" in planned
    assert not lab.host("gpu1").file("/etc/gpuprov").exists

    assert "burn-in is unchecked: MIG is on" in gpu_node(lab)
    root.reboot()

    node = lab.host("gpu1")
    assert node.package("nvidia-fabricmanager").version == f"{NEW}-1"
    assert root("systemctl is-active nvidia-fabricmanager") == "active"
    assert node.check_output("nvidia-smi -L").count("MIG 3g.40gb") == 2
    assert "<persistence_mode>Enabled" in node.check_output("nvidia-smi -q -x")
    assert "12.8" in node.check_output(
        "bash -lc %s", "module use /etc/modulefiles; module load cuda/12.8; nvcc --version"
    )
    root(f"{APT} dist-upgrade")
    assert node.package("nvidia-kernel-open-dkms").version == f"{NEW}-1"
    assert install_findings(lab) == {}
    fact = lab.run(
        "pyinfra", "--json", "--limit", "gpu1", lab.inventory, "fact", "facts.driver.Driver"
    )
    [[data]] = [each.values() for each in json.loads(fact.stdout).values()]
    assert data["packages"]["nvidia-fabricmanager"] == {"version": f"{NEW}-1", "held": True}
    assert (data["loaded"], data["reboot_required"]) == ({"nvidia": NEW}, False)


@pytest.mark.slow
def test_drift_finds_each_lapse_and_gpu_node_mends_it(make_lab):
    lab = bare(make_lab, "driver: vendor", more="nvswitch: true")
    root = Admin(lab, "gpu1")
    gpu_node(lab)
    declare(lab, OLD)
    declare(lab, NEW)
    older = f"{APT} update; {APT} --allow-change-held-packages install"

    def mended(check, words, reboots):
        found, boot = install_findings(lab), boot_id(lab, "gpu1")
        assert words in found[check]["actual"]
        assert not found[check]["mendable"]
        gpu_node(lab)
        assert (install_findings(lab), out_of_service(lab)) == ({}, {})
        assert (boot_id(lab, "gpu1") != boot) == reboots

    root("apt-mark unhold nvidia-driver-cuda")
    mended("install.hold", "could move nvidia-driver-cuda", reboots=False)
    root(f"{older} nvidia-fabricmanager- nvidia-fabricmanager-570={OLD}-1")
    mended("install.fabric", f"nvidia-fabricmanager-570 {OLD}", reboots=True)
    root("systemctl stop nvidia-fabricmanager")
    mended("install.services", "nvidia-fabricmanager has not started", reboots=True)
    root("mkdir -p /run/gpuprov; touch /run/gpuprov/reboot-required")
    mended("install.reboot", "since the boot", reboots=True)
    lab.fault("gpu1", "new-kernel")
    mended("install.module", "the next boot's kernel", reboots=False)


@pytest.mark.slow
@pytest.mark.parametrize("system", ["debian12", "ubuntu2404", "rocky9"])
def test_branches_and_flavours_can_be_changed_in_both_directions(make_lab, system):
    lab = cluster(make_lab, "gpu1", envs=False, system=system)
    licence = "modinfo -F license nvidia"
    edit(lab, "burn_in: 1", "burn_in: 0, kernel_modules: open")
    for driver, flavour in [
        (NEW, "open"),
        (NEW, "proprietary"),
        ("590.48.01", "open"),
        (OLD, "proprietary"),
    ]:
        edit(lab, r"kernel_modules: \w+", f"kernel_modules: {flavour}")
        declare(lab, driver)
        gpu_node(lab)
        assert (loaded(lab, "gpu1"), install_findings(lab)) == (driver, {})
        assert ("GPL" in Admin(lab, "gpu1")(licence)) == (flavour == "open")


@pytest.mark.slow
@pytest.mark.parametrize("system", ["debian12", "ubuntu2404"])
def test_the_distributions_packages_need_no_vendors_repository(make_lab, system):
    lab = bare(make_lab, "driver: distribution", "V100", "535.274.02", f"os: {system}")
    gpu_node(lab)
    assert (loaded(lab, "gpu1"), install_findings(lab)) == ("535.274.02", {})
    assert not lab.host("gpu1").file("/etc/apt/sources.list.d/gpuprov-gpus.list").exists


@pytest.mark.slow
@pytest.mark.parametrize("system", ["ubuntu2404", "rocky9"])
def test_amdgpu_is_upgraded_and_the_earlier_rocm_stays(make_lab, system):
    lab = bare(make_lab, "driver: vendor", "MI250X", "6.12.12", f"os: {system}")
    gpu_node(lab)
    declare(lab, "6.14.14")
    rollout(lab)
    node = lab.host("gpu1")
    assert (loaded(lab, "gpu1"), install_findings(lab)) == ("6.14.14", {})
    assert node.file("/opt/rocm-6.4.3").exists
    assert node.file("/opt/rocm-7.0.2").exists
    assert node.file("/etc/udev/rules.d/70-gpuprov-gpus.rules").contains("kfd")


@pytest.mark.slow
@pytest.mark.parametrize("system", ["debian12", "rocky9"])
def test_an_untrusted_key_or_an_unknown_version_installs_nothing(make_lab, system):
    lab = bare(make_lab, "driver: vendor", more=f"os: {system}")
    overlay = lab.lab.folder.overlay
    text, [fingerprint] = overlay.read_text(), lab.site.system.repositories.nvidia.fingerprints
    overlay.write_text(text.replace(fingerprint, "A" * 40))
    assert f"has the fingerprint {fingerprint}, which is not trusted" in gpu_node(lab, status=1)
    assert not lab.host("gpu1").file("/etc/gpuprov/gpu-vendor.asc").exists

    assert out_of_service(lab)["gpu1"].startswith("gpuprov rollout: failed: the key at")

    overlay.write_text(text)
    edit(lab, NEW, "580.95.99")
    said = gpu_node(lab, status=1)
    assert "for driver 580.95.99. There is " in said
    assert "draining" not in said


@pytest.fixture(scope="module")
def mislabelled(make_module_lab):
    """The class says A100, and gpu1 has V100s."""
    site = (
        f"{HEAD}compute:\n  a100:\n    nodes: gpu1\n    gpu: {{model: A100}}\n    driver: {NEW}\n"
    )
    site += "    install: {driver: vendor, kernel_modules: proprietary}\n"
    return make_module_lab(site, lab="sudo: true\nclasses: {a100: {gpu: {model: V100}}}")


def test_an_upgrade_that_would_strand_a_v100_is_refused_before_any_drain(mislabelled):
    lab = mislabelled
    edit(lab, NEW, "590.48.01")
    said = rollout(lab, status=1)
    assert "has dropped the V100. Its last branch is 580." in said
    assert "No node has been drained" in said
    edit(lab, "model: A100", "model: V100")
    declared = lab.gpuprov("rollout", lab.site_file, "-y")
    edit(lab, "model: V100", "model: A100")
    edit(lab, "590.48.01", NEW)
    assert (declared.returncode, "has dropped the V100" in declared.stderr) == (2, True)
    assert (out_of_service(lab), lab.host("gpu1").file(RECORD).exists) == ({}, False)


def test_a_process_on_a_gpu_or_an_unknown_system_is_refused(mislabelled):
    lab, root = mislabelled, Admin(mislabelled, "gpu1")
    lab.fault("gpu1", "busy")
    assert "on a GPU" in gpu_node(lab, status=1)
    lab.clear_faults()
    root("mv /etc/os-release /tmp; printf 'ID=sles\\nVERSION_ID=15' >/etc/os-release")
    said = gpu_node(lab, status=1)
    root("mv /tmp/os-release /etc")
    assert "cannot install drivers on sles" in said
    assert out_of_service(lab) == {}


@pytest.mark.slow
def test_a_driver_that_would_break_the_published_env_is_refused_before_any_drain(make_lab):
    lab = cluster(make_lab, "gpu[1-2]", driver=NEW)
    (lab.folder / "env.yaml").write_text("dependencies: [python=3.11, cuda-cudart=13.0]\n")
    deployed(lab)
    (lab.folder / "env.yaml").write_text(TINY_ENV)  # Jobs still get what is published.
    declare(lab, OLD)

    said = rollout(lab, status=1)

    assert f"forecast tiny: with driver {OLD} it fails" in said
    assert f"with driver {OLD} it fails" in gpu_node(lab, status=1)
    assert (out_of_service(lab), loaded(lab, "gpu1")) == ({}, NEW)


def test_an_upgrade_that_would_break_an_env_is_refused_before_any_drain(make_lab):
    spec = 'cpu: zen3, glibc: "2.28", gpu: {model: A100}, install: {driver: vendor}'
    site = f"""{HEAD}
compute: {{a100: {{nodes: gpu1, driver: 535.274.02, {spec}}}}}
profiles: {{compat: {{modules: [CUDAcompat/12.8]}}}}
envs: {{train: {{file: env.yaml, profile: compat}}}}
"""
    env = "dependencies: [python=3.11, {pip: [torch==2.7.1+cu128]}]"
    lab = make_lab(site, {"env.yaml": env}, "sudo: true")
    edit(lab, "535.274.02", OLD)
    assert "Wave 1: gpu1" in rollout(lab, "--dry")
    edit(lab, OLD, NEW)

    said = rollout(lab, status=1)

    assert f"forecast train: with driver {NEW} it fails. cuda-compat 12.8 hides" in said
    assert (out_of_service(lab), loaded(lab, "gpu1")) == ({}, "535.274.02")
