"""Real launchers on CPUs, and a real JupyterLab, in jobs of a lab whose GPUs are stand-ins."""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.integration.building import deployed, eventually
from tests.integration.users import as_user, following, has_users, log_of
from tests.integration.warm_root import ROOT, TINY_ENV

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
SITE = """
    scheduler: {partition: gpu}
    jobs: {gpu_type: A100}
    sshd: {gpu_type: A100}
    login: {nodes: head}
    compute:
      old: {nodes: gpu1, arch: haswell, cpu: haswell, gpu: {model: V100, type: V100}}
      new: {nodes: "gpu[2-3]", arch: rome, cpu: zen2, gpu: {model: A100, count: 2, type: A100}}
    profiles: {tools: {modules: [GCC/12]}}
    envs:
      ml: {file: ml.yaml, profile: tools, only: rome, waive: {compatibility: these are CPU builds}}
      small: {file: small.yaml}
"""
FILES = {
    "ml.yaml": """
        dependencies: [python=3.11, pytorch-cpu, lightning, accelerate, jax, "jaxlib=*=cpu*",
                       mpi4py, mpich, jupyterlab]
    """,
    "small.yaml": TINY_ENV,
}
NO_CONNECTION = (7, 52, 56)  # curl's statuses for refused, closed and reset
ON_LOOPBACK = (
    "export LD_PRELOAD=/shared/loopback.so GLOO_SOCKET_IFNAME=lo OMP_NUM_THREADS=1 "
    "MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=lo; cd /shared/training"
)


@pytest.fixture(scope="module")
def lab(make_module_lab):
    lab = make_module_lab(SITE, files=FILES, warm=True)
    deployed(lab)
    shutil.copytree(HERE / "training", lab.path("/shared/training"))
    library = lab.path("/shared/loopback.so")
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", library, HERE / "loopback.c"], check=True)
    return lab


def submit(lab, line):
    submitted = as_user(lab, "head")(f"{ON_LOOPBACK}; submit_gpu_job --time_limit 5 --wait {line}")
    return submitted.rc, log_of(lab, submitted)


def ranks(log):
    return sorted(re.findall(r"^rank (\d) of (\d)$", log, re.MULTILINE))


def world(size):
    return [(str(rank), str(size)) for rank in range(size)]


@pytest.mark.parametrize(
    ("line", "size"),
    [
        ("torchrun ddp.py --n_gpus 2", 2),
        ("with_lightning.py --n_gpus 2", 2),
        ("--n_nodes 2 --n_gpus 2 torchrun ddp.py", 4),
        ("--n_nodes 2 --n_gpus 2 with_lightning.py", 4),
        ("--n_nodes 2 --n_gpus 2 torchrun with_lightning.py", 4),
        ("--n_nodes 2 --n_gpus 2 --n_tasks 2 with_lightning.py", 4),
        ("--n_nodes 2 ddp.py", 2),
        ("--n_nodes 2 --n_gpus 2 bash -c 'accelerate launch --multi_gpu with_accelerate.py'", 4),
        ("--n_nodes 2 --n_gpus 0 accelerate launch with_accelerate.py", 2),
        ("--n_nodes 2 --n_gpus 2 with_jax.py", 2),
        ("--n_nodes 2 --n_gpus 2 --mpi with_mpi.py", 4),
    ],
)
def test_the_world_is_whole(lab, line, size):
    status, log = submit(lab, line)
    assert (status, ranks(log)) == (0, world(size)), log
    if "jax" in line:
        assert log.count("GPUs for this process: 0,1\n") == 2
    if "mpi" in line:
        assert set(re.findall(r"^on (\w+)", log, re.MULTILINE)) == {"gpu2", "gpu3"}


def test_an_mpi_rank_that_fails_ends_those_that_wait_for_it(lab):
    assert submit(lab, "--n_nodes 2 --n_gpus 2 --mpi with_mpi.py 7")[0] == 7


def test_lightning_uses_every_gpu_of_an_ssh_session(lab):
    run = as_user(lab, "head")
    key = "ssh-keygen -q -t ed25519 -N '' -f key && cat key.pub >> .ssh/authorized_keys"
    assert run(f"gpu_sshd start --wait --n_gpus 2 && {key}").rc == 0
    run("{ gpu_sshd config; cat /etc/ssh/ssh_config; } > config")
    train = shlex.quote(f"{ON_LOOPBACK}; echo $LOADEDMODULES; python with_lightning.py")
    proxy = "-o ProxyCommand='gpu_sshd proxy'"
    done = run(f"ssh -F config -i key {proxy} test-job {train} </dev/null")
    run("gpu_sshd stop")
    assert ranks(done.stdout) == world(2), done.stderr
    assert done.stdout.startswith("GCC/12\n")


def test_a_kernel_enters_the_env_of_the_node_that_starts_it(lab):
    run = as_user(lab, "head")
    refused = run("gpu_jupyter kernels small")
    assert run(refused.stderr.partition("with: ")[2]).rc == 0
    assert run("gpu_jupyter kernels").rc == 0
    run("echo 'import sys; print(sys.prefix)' > prefix.py")
    for node, arch in {"gpu1": "haswell", "gpu2": "rome"}.items():
        client = f"{ROOT}/envs/ml_rome/bin/jupyter run --kernel=gpuprov-small prefix.py"
        done = as_user(lab, node)(client)
        assert done.stdout == f"{ROOT}/generations/small_{arch}/1\n", done.stderr


def run_cell(lab, node, url, token, kernel, code):
    client = f"{ROOT}/envs/{kernel}_*/bin/python /shared/training/run_cell.py"
    arguments = shlex.join([url, token, f"gpuprov-{kernel}", code])
    done = as_user(lab, node)(f"{client} {arguments}")
    assert done.rc == 0, done.stderr
    return done.stdout


def test_jupyterlab_runs_a_cell_in_the_job_and_refuses_another_user(lab):
    if not has_users(lab):
        pytest.skip("only root's lab has several users")
    run = as_user(lab, "head")
    assert "setup_env.sh --add jupyterlab" in run("gpu_jupyter start --env small").stderr
    started = run("gpu_jupyter start --wait")
    job, node = re.search(r"Job (\d+) is running on (\w+)", started.stdout).groups()
    entrance = re.search(r"127.0.0.1:\d+", started.stdout)[0]
    [folder] = lab.path("/tmp", node).glob("gpu_jupyter-*")
    with following(lab, started.stdout) as (url, token):
        code = "import os, sys; print(sys.prefix, os.uname()[1], os.environ['SLURM_JOB_ID'])"
        output = run_cell(lab, "head", url, token, "ml", code)
        assert output == f"{ROOT}/generations/ml_rome/1 {node} {job}\n"
        assert "JupyterLab" in lab.run("curl", "-sf", f"{url}/lab?token={token}").stdout

        assert "403" in lab.run("curl", "-sSf", f"{url}/api/kernels").stderr
        ways = {"head": entrance, node: f"--unix-socket /tmp/{folder.name}/lab localhost"}
        for where, way in ways.items():
            ask = f"curl -sf {way}/api/kernels?token={token}"
            assert as_user(lab, where)(ask).rc == 0
            assert as_user(lab, where, "labadmin2")(ask).rc in NO_CONNECTION
        other = as_user(lab, node, "labadmin2")
        assert token not in other("ps -eww; ps -efww; cat ~labuser/.gpu_submissions/*").stdout
        assert list(folder.glob("runtime/kernel-*-ipc-*"))
    eventually(lambda: run(f"curl -s {entrance}").rc == 7, 60)
    assert run("gpu_jupyter stop").stdout == f"Stopped job {job}\n"
    assert run("gpu_jupyter status").rc == 1
    eventually(lambda: not folder.exists(), 60)


def test_jupyterlab_without_a_scheduler(make_lab):
    site = "compute: {box: {nodes: box1, gpu: {model: A100}}}\nenvs: {lab: {file: env.yaml}}"
    lab = make_lab(site, {"env.yaml": "dependencies: [python=3.11, jupyterlab]"}, warm=True)
    deployed(lab)
    shutil.copytree(HERE / "training", lab.path("/shared/training", "box1"))
    run = as_user(lab, "box1")
    started = run("gpu_jupyter start")
    assert started.rc == 0, started.stderr
    with following(lab, started.stdout) as (url, token):
        code = "import os; print(os.environ['CUDA_VISIBLE_DEVICES'])"
        assert run_cell(lab, "box1", url, token, "lab", code) == "0\n"
    assert "Stopped job" in run("gpu_jupyter stop").stdout
    eventually(lambda: run("submit_gpu_job true --wait").rc == 0, 60)
    assert run("gpu_jupyter status").rc == 1
