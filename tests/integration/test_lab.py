"""The lab's own promises."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from gpuprov.errors import GpuprovError
from tests.integration.lab_processes import LOOPBACK, listeners, processes_of

NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as a second user")

SITE = """
    group: mylab
    scheduler: {partition: gpu}
    connection: {hostname: "{node}.hpc"}
    login: {nodes: head}
    storage: {nodes: store}
    users: {ada: {}}
    compute:
      rome: {nodes: gpu1, cpu: zen2, glibc: "2.28", gpu: {model: A100, count: 2, type: A100}}
      instinct: {nodes: amd1, partition: amd}
    profiles:
      base: {modules: [Tool]}
"""
LAB = f"""
    sudo: {os.geteuid() == 0}
    classes:
      instinct: {{cpu: zen3, gpu: {{model: MI250X, count: 2, type: MI250X}}}}
    modules:
      GCC/12.3.0: {{}}
      Tool/1.0:
        default: true
        depends_on: GCC/12.3.0
        variables: {{TOOL_NOTE: 'a "b" [c] $d in ${{root}}'}}
        files: {{bin/tool: "#!/bin/sh\\necho one"}}
      Tool/2.0: {{only: rome}}
"""
SMALL = "schema: 1\nname: small\nroot: /data/gpuprov\ncompute: {box: {nodes: 'box[1-2]'}}\n"


@pytest.fixture(scope="module")
def lab(make_module_lab):
    return make_module_lab(SITE, lab=LAB)


@pytest.fixture
def faulty(lab):
    yield lab
    lab.clear_faults()


@pytest.fixture
def cli(lab, tmp_path):
    """`gpuprov lab VERB` on a small site with no scheduler, in a folder of its own."""
    (tmp_path / "site.yaml").write_text(SMALL)
    env = os.environ | {"GPUPROV_LAB_TOOLS": str(lab.lab.folder.tools)}

    def start(verb, *arguments):
        words = [Path(sys.executable).with_name("gpuprov"), "lab", verb, "site.yaml", *arguments]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(words, cwd=tmp_path, env=env, text=True, **pipes)

    def run(*words):
        process = start(*words)
        output = process.communicate()
        return subprocess.CompletedProcess(words, process.returncode, *output)

    run.start = start
    yield run
    run("down")


def login_shell(host, line):
    return host.run("bash -lc %s", line)


def test_nodes_are_as_declared(lab):
    node = lab.host("gpu1")
    assert node.check_output("hostname; id -un; getconf GNU_LIBC_VERSION").splitlines() == [
        "gpu1",
        "labadmin",
        "glibc 2.28",
    ]
    assert "AuthenticAMD" in node.file("/proc/cpuinfo").content_string
    assert all(node.exists(program) for program in ("bash", "zsh", "curl", "sbatch"))
    assert not lab.host("head").exists("nvidia-smi")


def test_the_roots_parent_and_homes_are_shared_and_tmp_is_not(lab):
    lab.host("gpu1").check_output("touch /shared/a ~/a /tmp/a")
    head = lab.host("head")
    assert [head.file(f"{at}/a").exists for at in ("/shared", "/home/labadmin", "/tmp")] == [
        True,
        True,
        False,
    ]
    assert lab.path("/shared/a").exists()
    assert lab.path("/tmp/a", "gpu1").exists()
    assert not head.file("/shared/gpuprov").exists


@needs_root
def test_only_admins_may_write_the_root_or_use_sudo(lab):
    admin, user = lab.host("head", "labadmin2"), lab.host("head", "ada")
    assert "mylab" in admin.user().groups
    assert admin.check_output("touch /shared/b && sudo -n id -un") == "root"
    assert user.run("touch /shared/c").failed
    assert user.run("sudo -n true").failed


def test_slurm_has_the_sites_partitions_features_and_gres(lab):
    head = lab.host("head")
    assert set(head.check_output("sinfo -hNo '%N %P %f %G'").splitlines()) == {
        "gpu1 gpu* rome,gpu=A100 gpu:A100:2",
        "amd1 amd instinct,gpu=MI250X gpu:MI250X:2",
    }
    job = "sbatch -J 'two words' -C gpu=A100 --gres=gpu:1 -o /shared/out --wrap %s"
    head.check_output(job, "echo $(hostname) $CUDA_VISIBLE_DEVICES")
    head.check_output("until grep -q 'two words' /.lab/log/jobs.log; do sleep 0.1; done")
    assert lab.path("/shared/out").read_text() == "gpu1 0\n"
    record = lab.jobs()[-1]
    assert (record["JobName"], record["NodeList"]) == ("two words", "gpu1")


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_each_architecture_has_its_own_modules(lab, shell):
    line = 'module load Tool && tool && echo "$LOADEDMODULES $TOOL_NOTE"'
    assert lab.host("amd1").check_output(f"{shell} -lc %s", line).splitlines() == [
        "one",
        'GCC/12.3.0:Tool/1.0 a "b" [c] $d in /easybuild/instinct/software/Tool/1.0',
    ]
    assert login_shell(lab.host("gpu1"), "module is-avail Tool/2.0").succeeded
    assert login_shell(lab.host("amd1"), "module is-avail Tool/2.0").failed


def test_ssh_scp_and_jumps_lead_to_the_lab(lab, tmp_path):
    assert lab.run("ssh", "-J", "head", "gpu1.hpc", "hostname").stdout == "gpu1\n"
    assert lab.host("head").check_output("ssh store.cluster hostname") == "store"
    (tmp_path / "sent").write_text("text")
    assert lab.run("scp", tmp_path / "sent", "store:/tmp").returncode == 0
    assert lab.path("/tmp/sent", "store").read_text() == "text"
    plain = lab.run("pyinfra", "-y", "store", "exec", "--", "hostname", cwd=tmp_path)
    assert re.search(r"\[store\] store$", plain.stdout + plain.stderr, re.MULTILINE)


def test_unknown_names_are_refused(lab, tmp_path):
    for refused in (
        lab.run("ssh", "gpu2", "true"),
        lab.run("pyinfra", "-y", "@ssh/gpu2", "exec", "--", "true", cwd=tmp_path),
    ):
        assert refused.returncode != 0
        assert "no_such_node" in refused.stderr or "no node of that name" in refused.stderr
    assert "no node of that name" in lab.host("head").run("ssh gpu2 true").stderr


def test_every_listener_is_on_loopback(lab):
    with lab.popen("ssh", "head", "srun -u sh -c 'echo; read _'", stdin=subprocess.PIPE) as job:
        job.stdout.readline()
        listening = listeners(lab)
        job.communicate("\n")
    assert len(listening) > 8  # Five sshd, three of Slurm's, and srun.
    assert set(listening) == {LOOPBACK}


@needs_root
def test_the_machines_other_users_cannot_get_in(lab):
    assert lab.lab.folder.path.stat().st_mode & 0o077 == 0
    port = lab.lab.running().node("head").ssh_port
    options = "-F none -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
    words = [*NOBODY, "ssh", *options.split(), "-p", str(port), "labadmin@127.0.0.1", "true"]
    assert (
        "Permission denied (publickey)"
        in subprocess.run(words, capture_output=True).stderr.decode()
    )
    assert re.search(r"AuthType += auth/munge", lab.slurm("scontrol", "show", "config"))


@pytest.mark.parametrize(
    ("kind", "value", "status", "text"),
    [
        ("hang", None, 124, ""),
        ("driver-not-loaded", None, 9, "couldn't communicate"),
        ("mismatch", None, 18, "version mismatch"),
        ("lost-gpu", None, 15, "GPU is lost"),
        ("driver", "550.54.15", 0, "<cuda_version>12.4<"),
        ("gpu-count", 1, 0, "<attached_gpus>1<"),
        ("gpu-model", "A40", 0, "NVIDIA A40"),
        ("ecc", 3, 0, "<dram_uncorrectable>3<"),
    ],
)
def test_gpu_faults(faulty, kind, value, status, text):
    node = faulty.host("gpu1")
    healthy = node.check_output("nvidia-smi -q -x")
    faulty.fault("gpu1", kind, value)
    answer = node.run(f"timeout {0.2 if kind == 'hang' else 60} nvidia-smi -q -x")
    assert answer.rc == status
    assert text in answer.stdout
    faulty.clear_faults()
    assert node.check_output("nvidia-smi -q -x") == healthy != answer.stdout


def test_nvidia_smi_answers_queries(faulty):
    faulty.fault("gpu1", "busy", 1)
    node = faulty.host("gpu1")
    query = "nvidia-smi --query-gpu=index,compute_cap,memory.used,utilization.gpu --format=csv"
    assert node.check_output(f"{query},noheader,nounits") == "0, 8.0, 0, 0\n1, 8.0, 20480, 100"
    assert node.check_output(f"{query} -i 1").splitlines() == [
        "index, compute_cap, memory.used [MiB], utilization.gpu [%]",
        "1, 8.0, 20480 MiB, 100 %",
    ]
    assert node.check_output("nvidia-smi -L").startswith("GPU 0: NVIDIA A100 (UUID: GPU-")
    assert node.run("nvidia-smi --query-gpu=colour --format=csv").rc == 2


def test_an_xid_reaches_the_kernel_log(faulty):
    node = faulty.host("gpu1")
    assert "Xid" not in node.check_output("dmesg")
    faulty.fault("gpu1", "xid", 79)
    assert "NVRM: Xid (PCI:0000:01:00): 79," in node.check_output("dmesg")


def test_amd_nodes_have_kfd_and_rocm(lab):
    node = lab.host("amd1")
    properties = node.file("/sys/class/kfd/kfd/topology/nodes/2/properties")
    assert properties.contains("gfx_target_version 90010")
    assert node.check_output("rocminfo").count("amdhsa--gfx90a") == 2
    assert node.run("test -c /dev/kfd -a -c /dev/dri/renderD129").succeeded


def test_a_node_without_sshd_still_runs_jobs(faulty):
    faulty.fault("gpu1", "sshd-stopped")
    assert faulty.run("ssh", "gpu1", "true").returncode == 255
    assert faulty.host("head").check_output("srun -w gpu1 hostname") == "gpu1"
    faulty.clear_faults()
    assert faulty.run("ssh", "gpu1", "true").returncode == 0


def test_a_node_without_network_resolves_the_labs_names_alone(faulty):
    node = faulty.host("gpu1")
    assert node.file("/etc/nsswitch.conf").contains("dns")
    faulty.fault("gpu1", "no-network")
    assert not node.file("/etc/nsswitch.conf").contains("dns")
    known = {line.split()[1] for line in node.check_output("getent hosts").splitlines()}
    assert known == {"localhost", *faulty.site.nodes, "lab-controller"}
    assert faulty.host("head").check_output("srun -w gpu1 hostname") == "gpu1"


def test_a_reboot_ends_processes_and_keeps_files(faulty):
    faulty.host("store").check_output("touch /var/tmp/kept; setsid -f sleep 999 >&- 2>&-")
    faulty.fault("store", "reboot")
    node = faulty.host("store")
    assert node.file("/var/tmp/kept").exists
    assert "sleep" not in node.check_output("cat /proc/[0-9]*/comm || :")


def test_a_reboot_fails_the_nodes_jobs_however_young(faulty):
    head = faulty.host("head")
    job = head.check_output("sbatch --parsable --no-requeue -p amd --wrap 'touch began; sleep 999'")
    head.check_output("timeout 120 sh -c 'until [ -e began ]; do sleep 0.1; done'")
    faulty.fault("amd1", "reboot")
    assert "JobState=NODE_FAIL" in faulty.slurm("scontrol", "show", "job", job)
    assert faulty.slurm("sinfo", "-h", "-p", "amd", "-o", "%t") == "idle\n"


@pytest.mark.parametrize(("kind", "state"), [("dead", "idle"), ("down", "down")])
def test_a_node_that_is_off_comes_back(faulty, kind, state):
    faulty.fault("amd1", kind)
    assert faulty.run("ssh", "amd1", "true").returncode == 255
    # Not --nodes: asked for one node, Slurm does not count its allocated CPUs afresh.
    assert faulty.slurm("sinfo", "-h", "-p", "amd", "-o", "%t").startswith(state)
    faulty.clear_faults()
    assert faulty.host("head").check_output("srun -p amd hostname") == "amd1"


@pytest.mark.slow
def test_a_powered_off_node_wakes_for_a_job(make_lab):
    lab = make_lab(SITE, lab="powered_off: gpu1")
    head = lab.host("head")
    assert head.check_output("sinfo -hp gpu -o %t") == "idle~"
    assert head.check_output("srun hostname") == "gpu1"
    lab.clear_faults()
    lab.fault("gpu1", "powered-off")
    lab.clear_faults()
    assert head.check_output("sinfo -hp gpu -o %t") == "idle"


def test_faults_are_checked(lab):
    with pytest.raises(GpuprovError, match='no node "gpu2"'):
        lab.fault("gpu[1-2]", "hang")
    assert lab.host("gpu1").run("timeout 60 nvidia-smi").succeeded


def test_tcl_modules_and_real_software(make_lab):
    settings = """
        module_system: tcl
        modules:
          zstd/1: {conda: zstd, variables: {NOTE: 'a "b" [c] $d'}}
          Tool/1: {depends_on: zstd/1, default: true}
          Tool/2: {}
    """
    node = make_lab(SMALL, lab=settings).host("box1")
    line = 'module load Tool && zstd -qV >&2 && echo "$LOADEDMODULES $NOTE" && command -v zstd'
    assert login_shell(node, line).stdout.splitlines() == [
        'zstd/1:Tool/1 a "b" [c] $d',
        "/easybuild/box/software/zstd/1/bin/zstd",
    ]
    assert "Modules Release" in login_shell(node, "module --version 2>&1").stdout


@pytest.mark.slow
def test_an_existing_conda_is_real(make_lab):
    lab = make_lab(SMALL + "conda: {distribution: existing, prefix: /opt/conda}")
    assert lab.host("box2").check_output("/opt/conda/bin/conda info --base") == "/opt/conda"


def test_commands_get_the_site_through_an_overlay(make_lab):
    files = {"locks/kept.lock": "text"}
    site = SMALL + "connection: {jump: bastion}"
    lab = make_lab(site, files, lab="site: {probe_timeout: 3}")
    assert (lab.site.probe_timeout, lab.site.connection.jump) == (3, None)
    assert lab.site.connection.ssh_config == lab.ssh_config
    assert list(lab.site.waive) == ["computation"]
    assert lab.site.locks.is_relative_to(lab.lab.folder.path)
    assert (lab.site.locks / "kept.lock").read_text() == "text"


def test_disks_outlive_the_lab_and_its_processes_do_not(cli, tmp_path):
    folder = tmp_path / ".lab" / "small"
    assert "stand-ins" in cli("up").stderr
    assert cli("ssh", "box1", "--", "touch", "/data/two words").returncode == 0
    assert cli("fault", "box2", "dead").returncode == 0
    assert cli("run", "--", "ssh", "box2", "true").returncode == 255
    assert processes_of(folder)
    cli("down")
    assert not processes_of(folder)
    listing = "ssh box1 ls /data; echo -; ssh box2 ls /data; exit 7"
    again = cli("run", "--", "sh", "-c", listing)
    assert (again.returncode, again.stdout) == (7, "two words\n-\n")
    assert cli("run", "--fresh", "--", "sh", "-c", listing).stdout == "-\n"
    assert not processes_of(folder)
    assert {path.name for path in tmp_path.iterdir()} == {".lab", "site.yaml"}


def test_the_lab_ends_when_its_run_is_killed(cli, tmp_path):
    folder = tmp_path / ".lab" / "small"
    with cli.start("run", "--", "sh", "-c", "echo; read _") as process:
        process.stdout.readline()
        assert processes_of(folder)
        process.send_signal(signal.SIGKILL)
    subprocess.run(["flock", "-w", "60", folder / "running.lock", "true"], check=True)
    assert not processes_of(folder)


@needs_root
@pytest.mark.parametrize(
    "slurm", ["{}", pytest.param("{version: 24.11, accounting: true}", marks=pytest.mark.slow)]
)
def test_it_works_without_root(lab, make_lab, slurm):
    settings = f"schema: 1\nslurm: {slurm}"
    if slurm != "{}":
        make_lab(SITE, lab=settings).close()  # It fetches the packages.
    # The checkout and Python may lie in a closed home. Reading them is the only right kept, and
    # the lab's processes lose it on entering their user namespace.
    may_read = ("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")
    line = "id -un; id -gn; srun --gres=gpu:1 bash -lc 'module load Tool && nvidia-smi -L'"
    gpuprov = Path(sys.executable).with_name("gpuprov")
    words = [*NOBODY, *may_read, gpuprov, "lab", "ssh", "site.yaml", "head", line]
    with tempfile.TemporaryDirectory() as top:
        shutil.copy(lab.site_file, top)
        Path(top, "lab.yaml").write_text(settings)
        tools = lab.lab.folder.tools
        for tree in [*tools.glob("debian-*"), *tools.glob("slurm-*-24.11-*/")]:
            shutil.copytree(tree, Path(top, "tools", tree.name), symlinks=True)
        subprocess.run(["chown", "-hR", "65534:65534", top], check=True)
        env = {"PATH": os.defpath, "GPUPROV_LAB_TOOLS": f"{top}/tools"}
        done = subprocess.run(words, cwd=top, env=env, capture_output=True, text=True)
    assert done.stdout.startswith("labadmin\nmylab\nGPU 0: NVIDIA A100"), done.stderr
