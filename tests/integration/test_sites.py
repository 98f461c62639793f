"""The shipped sites, each in the lab that its own lab.yaml describes."""

import json
import re
from pathlib import Path

import pytest

from tests.integration.building import build_jobs, deployed, eventually, listing, output_in_env

pytestmark = pytest.mark.slow

INVENTORIES = Path(__file__).parents[2] / "inventories"
SPOCK_MODULES = [
    *("rocm/6.0.0", "cray-python/3.8.5.1", "gcc/12.3.0", "craype-accel-amd-gfx908"),
    *("cray-mpich/8.1.7", "tensorflow/2.3.6"),
]


def converge(lab):
    """Deploy, deploy again with no change, and find no drift."""
    deployed(lab)
    jobs = lab.site.scheduler and build_jobs(lab)
    again = deployed(lab)
    assert "No changes" in again
    assert not re.search(r"\] +Success$", again, re.MULTILINE), again
    assert not jobs or len(build_jobs(lab)) == len(jobs)
    drift = lab.gpuprov("drift", "--json", lab.inventory)
    assert drift.returncode == 0, drift.stdout + drift.stderr
    assert json.loads(drift.stdout)["findings"] == []


def in_site_env(lab, node, name, command):
    return output_in_env(lab.host(node), command, name=name, root=lab.site.root)


def submit(lab, host, arguments, variables=""):
    """The path of the log of a job that has succeeded."""
    result = host.run(f"{variables} {lab.site.root}/bin/submit_gpu_job {arguments} --wait")
    assert result.rc == 0, result.stdout + result.stderr
    return re.search(r"^Log: (.*)", result.stdout, re.MULTILINE)[1]


def test_cyens(make_lab):
    lab = make_lab(INVENTORIES / "cyens.py")
    (lab.folder / "keys/user1.pub").write_text(Path(f"{lab.lab.folder.key}.pub").read_text())
    converge(lab)

    head = lab.host("cyens_cluster", "user1")
    assert head.file("/lustreFS/data/vision/user1").user == "user1"
    assert head.file("/trinity/home/user1/.ssh/cluster_user_sshd").mode == 0o600
    assert str(30 << 30) in head.check_output("lfs quota -g vision /lustreFS").split()
    assert str(20 << 20) in head.check_output("quota -v").split()

    assert {job["NodeList"][:3] for job in build_jobs(lab)} == {"gpu"}
    for env, module in [("py3-mink", "MinkowskiEngine"), ("pointgpt", "pointnet2_ops._ext")]:
        file = in_site_env(
            lab, "gpu08", env, f"python -c 'import {module} as m; print(m.__file__)'"
        )
        inspected = json.loads(lab.gpuprov("inspect", "--json", lab.path(file)).stdout)
        assert inspected["cuda"]["cubin"] == ["sm_86"]

    lab.fault("gpu[01-08]", "powered-off")
    log = submit(lab, head, "python -c 'import chamfer'", "CLUSTER_GPU_ENV=pointgpt")
    assert "pointgpt_a5000" in head.file(log).content_string


def test_csil(make_lab):
    lab = make_lab(INVENTORIES / "csil.py")
    hosts = [lab.host(node) for node in lab.site.nodes]
    before = [listing(host, "/opt/conda") for host in hosts]
    assert "/opt/conda/bin/conda " in before[0]
    converge(lab)

    student = lab.host("csil-login", "labuser")
    student.check_output("mkdir lab1 && echo 'import transformers; print(6 * 7)' >lab1/run.py")
    log = student.file(submit(lab, student, "run.py", "cd lab1 &&"))
    assert Path(log.path).parent == Path("/home/labuser/lab1")
    for logged in ("conda 2", "PyTorch sees CUDA", "CUDA_HOME=/usr/local/cuda", "A100", "\n42\n"):
        assert logged in log.content_string
    job = lab.jobs()[-1]
    assert (job["Partition"], job["TimeLimit"]) == ("a100", "00:10:00")

    assert [listing(host, "/opt/conda") for host in hosts] == before
    assert not hosts[0].file(f"{lab.site.root}/conda/bin/python").exists


def test_mit(make_lab):
    lab = make_lab(INVENTORIES / "mit.py")
    converge(lab)

    for node, toolkit, runtime in [("mit-server1", "9.2", "12"), ("mit-server2", "10.1", "13")]:
        host = lab.host(node)
        assert host.file(f"/usr/local/cuda-{toolkit}").is_directory
        assert host.run(f"{lab.site.root}/conda/bin/conda --version").rc == 0
        assert all(host.package(name).is_installed for name in ("screen", "htop", "emacs"))
        libraries = in_site_env(lab, node, "pytorch", "cd $CONDA_PREFIX/lib; ls libcudart.so.??")
        assert libraries == f"libcudart.so.{runtime}"

    lab.fault("mit-server2", "busy", "0,1")
    user = lab.host("mit-server2", "labuser")
    log = submit(lab, user, "printenv CUDA_VISIBLE_DEVICES", "CLUSTER_GPU_ENV=jax_env")
    assert eventually(lambda: user.file(log).content_string).endswith("\n2\n")


def test_spock(make_lab):
    lab = make_lab(INVENTORIES / "spock.py")
    converge(lab)

    program = "from mpi4py import MPI; print(MPI.COMM_WORLD.allreduce(21))"
    assert (
        in_site_env(lab, "spock04", "frnn", f"mpiexec -n 2 python -c '{program}'").count("42") == 2
    )
    linked = in_site_env(
        lab, "spock04", "frnn", "ldd $CONDA_PREFIX/lib/python3.10/*/mpi4py/MPI.*.so"
    )
    assert re.search(r"libmpi\.so\S* => /easybuild/", linked)

    facts = json.loads(lab.gpuprov("facts", "--json", lab.inventory).stdout)["nodes"]["spock01"]
    assert [(gpu["vendor"], gpu["arch"]) for gpu in facts["gpus"]] == [("amd", "gfx908")] * 4
    assert "cray-python/3.8.5.1" in lab.gpuprov("guide", "--live", lab.inventory).stdout

    lab.path("/easybuild/mi100/modules/cray-python/3.11.5.lua").write_text("")
    drift = lab.gpuprov("drift", lab.inventory)
    assert drift.returncode == 1
    assert "cray-python/3.11.5" in drift.stdout


@pytest.mark.parametrize("system", ["lmod", "tcl"])
def test_spocks_profile_loads_in_order(make_lab, system):
    settings = (INVENTORIES / "spock/lab.yaml").read_text()
    lab = make_lab(INVENTORIES / "spock.py", lab=f"{settings}module_system: {system}\n")
    deployed(lab, deploy="deploys/login.py")

    def after_profile(blocks):
        script = f"source {lab.site.root}/profiles/frnn_spock.profile && env"
        output = lab.host("spock02").check_output(f"GPUPROV_WITH={blocks} bash -euc %s", script)
        return dict(re.findall(r"^(\w+)=(.*)", output, re.MULTILINE))

    plain, aware = after_profile(""), after_profile("gpu_aware_mpi")
    assert ("LMOD_CMD" in plain) == (system == "lmod")
    assert plain["LOADEDMODULES"].split(":") == SPOCK_MODULES
    mpich = plain["MPICH_DIR"]
    assert plain["MPICC"] == f"{mpich}/bin/mpicc"
    assert "MPICH_GPU_SUPPORT_ENABLED" not in plain
    assert aware["MPICH_GPU_SUPPORT_ENABLED"] == "1"
    assert aware["MPIR_CVAR_GPU_EAGER_DEVICE_MEM"] == "0"
    assert aware["HIPCC_COMPILE_FLAGS_APPEND"].startswith(f"-I{mpich}/include -L{mpich}/lib -lmpi ")


def test_embl(make_lab):
    lab = make_lab(INVENTORIES / "embl.py")
    converge(lab)

    user = lab.host("embl-login", "labuser")
    script = "import sys, torch; print(torch.__file__, sys.argv[1:])"
    user.check_output("echo %s >train.py", script)
    log = user.file(submit(lab, user, """train.py "two words" '$HOME' --gpu_type A100"""))
    assert lab.jobs()[-1]["NodeList"] == "gpu23"
    assert re.search(r"cluster_gpu_rome/.*\.py \['two words', '\$HOME'\]", log.content_string)
