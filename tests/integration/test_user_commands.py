"""submit_gpu_job, gpu_sshd and layers, under real Slurm and ssh."""

import json
import re
import shlex
import shutil
import sys
import time

import pytest

from tests.conftest import CHECKOUT
from tests.elf import extension, library
from tests.integration.people import deploy
from tests.integration.users import as_user, has_users, job_of, log_of, wheel
from tests.integration.warm_root import ROOT, TINY_ENV
from tests.packages import make_wheel

pytestmark = pytest.mark.also_on("24.11")

SITE = """
    scheduler: {partition: gpu, account: mylab, gpu_request: feature}
    jobs:
      {cpus: 7, gpu_type: 2080Ti, memory: 64G, time: 60, qos: normal, mail_domain: example.org,
       scratch_logs: "/shared/scratch/{user}", report: ['echo "on $(uname -n)"']}
    sshd: {cpus: 2, memory: 1G, time: 30, max_time: 60, gpu_type: A100}
    login: {nodes: head}
    compute:
      old: {nodes: gpu1, arch: haswell, cpu: haswell, gpu: {model: GTX 1080 Ti, type: 1080Ti}}
      mid: {nodes: "gpu[2-3]", arch: rome, cpu: zen2, gpu: {model: RTX 2080 Ti, type: 2080Ti}}
      new: {nodes: gpu4, arch: rome, cpu: zen2, gpu: {model: A100, count: 2, type: A100}}
    envs:
      main: {file: env.yaml, only: rome}
      other: {file: env.yaml, only: rome}
"""
SHOW = """\
import json, os, sys
print(json.dumps({"argv": sys.argv[1:], "prefix": sys.prefix, "env": dict(os.environ)}))
"""


@pytest.fixture(scope="module")
def lab(make_module_lab):
    settings = "max_time: 120\nshared: [/shared/scratch]"
    lab = make_module_lab(SITE, files={"env.yaml": TINY_ENV}, lab=settings, warm=True)
    deployed = lab.deploy()
    assert deployed.returncode == 0, deployed.stderr
    return lab


@pytest.fixture(scope="module")
def run(lab):
    run = as_user(lab, "head")
    run(f"printf %s {shlex.quote(SHOW)} > train.py")
    return run


def shown(log):
    return json.loads(log.splitlines()[-1])


def test_a_job_runs_where_it_asked_with_its_arguments_intact(lab, run):
    arguments = ["two words", "$HOME", "", "a'b\"c\n#SBATCH --hold", "array", "--epochs", "é*"]
    submitted = run(
        f"submit_gpu_job train.py {shlex.join(arguments)} --gpu_type A100 --wait -- --qos x"
    )
    log = log_of(lab, submitted)
    assert submitted.rc == 0, log
    assert shown(log)["argv"] == [*arguments, "--qos", "x"]
    assert shown(log)["prefix"] == f"{ROOT}/generations/main_rome/1"
    assert shown(log)["env"]["ON_CLUSTER"] == "1"
    opening = r"node: +gpu4.*\nenv: +main_rome, generation 1.*\npython: Python 3.11.*\n"
    assert re.match(opening + r"CUDA: .*driver supports 1.*\nGPUs: +GPU 0: .*A100.*\n\$ echo", log)
    assert "\non gpu4\n" in log
    job = job_of(lab, submitted)
    assert (job["JobName"], job["Account"], job["Features"]) == ("train", "mylab", "gpu=A100")
    assert (job["CPUs/Task"], job["MinMemoryNode"], job["TimeLimit"]) == ("7", "64G", "01:00:00")


def test_arrays_mail_exclusions_and_the_env_reach_slurm(lab, run):
    submitted = run(
        "CLUSTER_GPU_ENV=other GPU_ENV_SEND_MAIL=1 submit_gpu_job train.py --array 1-2 "
        "--exclude-nodes 'gpu[1-2]' --slurm_out_to_scratch True --wait"
    )
    assert submitted.rc == 0, submitted.stderr
    job = job_of(lab, submitted)
    assert (job["ExcNodeList"], job["MailType"]) == ("gpu[1-2]", "END,FAIL")
    assert job["MailUser"].endswith("@example.org")
    logs = sorted(lab.path("/shared/scratch").glob(f"*/gpu3.{job['JobId']}_*.out"))
    seen = [shown(log.read_text()) for log in logs]
    assert [task["env"]["SLURM_ARRAY_TASK_ID"] for task in seen] == ["1", "2"]
    assert all("other_rome" in task["prefix"] for task in seen)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("--gpu_type H100", "1080Ti, 2080Ti, A100"),
        ("--gpu_type A100 --n_gpus 3", "The most is 2"),
        ("--time_limit 121", "The most is 120 minutes"),
        ("--gpu_type any", "may land on gpu1, and main_haswell is not built"),
    ],
)
def test_what_cannot_work_is_refused_at_once(lab, run, options, said):
    before = len(lab.jobs())
    refused = run(f"submit_gpu_job train.py {options}")
    assert (refused.rc, len(lab.jobs())) == (2, before)
    assert said in refused.stderr


def test_failures_are_passed_on(run):
    refused = run("submit_gpu_job train.py --exclude_nodes nosuchnode")
    assert refused.rc == 1
    assert "Invalid node name" in refused.stderr
    assert run("submit_gpu_job python -c 'exit(7)' --wait").rc == 7


def test_a_dry_run_submits_nothing_and_prints_a_script_that_sbatch_takes(lab, run):
    before = len(lab.jobs())
    tried = run("submit_gpu_job train.py --dry-run > dry.sh && sbatch --test-only dry.sh")
    assert (tried.rc, len(lab.jobs())) == (0, before)
    assert re.search(r"using 7 processors on nodes gpu[23]", tried.stderr)


def test_a_job_without_its_gpu_stops_before_the_script(lab, run):
    lab.fault("gpu4", "driver-not-loaded")
    try:
        submitted = run("submit_gpu_job train.py --gpu_type a100 --wait")
    finally:
        lab.clear_faults()
    assert submitted.rc == 1
    assert log_of(lab, submitted).endswith("0 can be used here. The job stops here.\n")


def test_an_interactive_shell_is_in_the_env(run):
    typed = "echo 'echo is $(uname -n) $(command -v python); exit 3'"
    session = run(f"{typed} | script -qec 'submit_gpu_job --interactive --gpu_type A100' /dev/null")
    assert f"is gpu4 {ROOT}/generations/main_rome/1/bin/python" in session.stdout
    assert session.rc == 3


def test_the_list_shows_each_env_and_extra_arguments_are_refused(lab, run):
    listed = run("activate_gpu_env --list").stdout
    assert re.search(r"\nmain \(default\) +rome +1 +2080Ti,A100 +python 3\.11\.\d+\nother ", listed)
    on_node = as_user(lab, "gpu2")
    for shell in ("bash", "zsh"):
        assert on_node(f"{shell} -c 'source activate_gpu_env --list'").stdout == listed
        for words in ("main other", "--lsit", "--list main"):
            tried = on_node(f"{shell} -c 'source activate_gpu_env {words}; echo $? $GPUPROV_ENV'")
            assert tried.stdout == "2\n", tried.stderr
        script = "source activate_gpu_env && echo $GPUPROV_ENV"
        assert on_node(f"echo '{script}' > own.sh; {shell} own.sh --lr 1").stdout == "main\n"


def test_pip_in_a_sealed_env_names_a_command_that_works(lab):
    on_node, path = as_user(lab, "gpu2"), wheel(lab, "wanted")
    refused = on_node(f"source activate_gpu_env other && pip install {path}")
    cure = re.search(r"run: (.*?)\. To", refused.stderr)[1].replace("PACKAGE", path)
    again = "source activate_gpu_env other && wanted && setup_env.sh --remove --env other"
    assert on_node(f"source activate_gpu_env other && {cure} && {again}").rc == 0


def test_a_layer_takes_requirements_and_projects_and_warns_of_what_will_not_run(lab, run):
    project = lab.path("/shared/project")
    old_code = {"old/_C.abi3.so": extension(gpu="sm_70")}
    unlinked = {"lone/_C.abi3.so": extension(needs=(library("libgone.so.1"),))}
    sound = {"good/_C.abi3.so": extension(gpu="sm_75 sm_80")}
    wheels = {"old": old_code, "lone": unlinked, "good": sound}
    names = [make_wheel(project, name, "1.0", files=files).name for name, files in wheels.items()]
    (project / "needs.txt").write_text("".join(f"./{name}  # ours\r\n" for name in names))
    (project / "pyproject.toml").write_text("[project]\nname = 'mine'\nversion = '1'\n")
    (project / "mine.py").write_text("print('first')")
    for path in (project, *project.iterdir()):
        path.chmod(0o777)

    added = run("cd /shared && setup_env.sh --add -r project/needs.txt -e project")

    assert added.rc == 0, added.stderr
    warnings = re.findall(r"warning: on rome nodes, (.*)", added.stderr)
    assert warnings == [
        "old: old/_C.abi3.so has no code for sm_80: it was built for sm_70.",
        "lone: lone/_C.abi3.so needs libgone.so.1, which nothing provides.",
    ]
    (project / "mine.py").write_text("print('edited')")
    use = "source activate_gpu_env && python -c 'import good, mine'"
    assert as_user(lab, "gpu2")(use).stdout == "edited\n"
    (project / "needs.txt").unlink()
    gone = run("setup_env.sh --add")
    assert gone.rc == 2
    assert run(f"{gone.stderr.partition('with: ')[2].strip()} -e /shared/project").rc == 0
    assert as_user(lab, "gpu2")(use).rc == 1


def test_a_layer_adds_to_a_sealed_env_and_outlives_its_generation(lab, run):
    on_node = as_user(lab, "gpu2")
    added = run(f"setup_env.sh --add {wheel(lab, 'extra')} --env other")
    assert added.rc == 0, added.stderr
    assert run(f"setup_env.sh --add {wheel(lab, 'picky', 'pip<9')} --env other").rc == 1
    assert on_node("source activate_gpu_env other && extra").stdout.endswith("other_rome/1\n")
    switched = on_node(
        ". activate_gpu_env other; . activate_gpu_env main; python -c 'import extra'"
    )
    assert "No module named 'extra'" in switched.stderr
    assert on_node("GPUPROV_PERSONAL=0; source activate_gpu_env other && extra").rc == 127
    in_zsh = on_node("zsh -c 'source activate_gpu_env other && extra && . activate_gpu_env; extra'")
    assert (in_zsh.stdout.endswith("other_rome/1\n"), in_zsh.rc) == (True, 127)

    text = lab.site_file.read_text()
    lab.site_file.write_text(text.replace("other: {", "other: {imports: json, "))
    assert lab.deploy().returncode == 0
    after = on_node("source activate_gpu_env other && extra")
    assert after.stdout.endswith("other_rome/2\n")
    assert run(after.stderr.rpartition("with: ")[2]).rc == 0
    assert on_node("source activate_gpu_env other && extra").stderr == ""
    assert run("setup_env.sh --remove extra --env other").rc == 0
    assert on_node("source activate_gpu_env other && extra").rc == 127


def test_a_layer_heeds_the_sites_index_and_netrc_but_not_the_users_pip_settings(lab, run):
    index = lab.folder / "index"
    for name, requires in (("served", "needed"), ("needed", "")):
        (index / name).mkdir(parents=True)
        shutil.move(lab.path(wheel(lab, name, requires)), index / name)
    original = lab.site_file.read_text()
    with lab.popen(sys.executable, CHECKOUT / "tests/file_server.py", index, "me:pw") as server:
        try:
            url = server.stdout.readline().strip()
            lab.site_file.write_text(f"{original}network: {{pip_index: {url}}}\n")
            deploy(lab, "login", "--limit=head")
            added = run(f"""
                export XDG_CONFIG_HOME=/tmp/own XDG_CONFIG_DIRS=/tmp/own
                trap 'rm -r ~/.netrc /tmp/own' EXIT
                echo machine 127.0.0.1 login me password pw > ~/.netrc
                mkdir -p /tmp/own/pip
                printf '[install]\\nno-deps = yes\\ntarget = /tmp/own\\n' > /tmp/own/pip/pip.conf
                export PIP_REQUIRE_VIRTUALENV=1 PIP_DRY_RUN=1 PIP_INDEX_URL={url}/elsewhere
                setup_env.sh --add served
            """)
        finally:
            server.kill()
            lab.site_file.write_text(original)
    assert added.rc == 0, added.stderr
    assert as_user(lab, "gpu2")("source activate_gpu_env && served && needed").rc == 0
    run("setup_env.sh --remove")


@pytest.mark.parametrize("listen", ["never", "port"])
def test_ssh_and_scp_land_inside_the_job(lab, run, tmp_path, listen):
    if listen == "port":
        text = lab.site_file.read_text()
        lab.site_file.write_text(text.replace("sshd: {", "sshd: {listen: port, "))
        assert lab.deploy(deploy="deploys/login.py").returncode == 0
    for name in ("own", "other"):
        lab.run("ssh-keygen", "-t", "ed25519", "-N", "", "-f", tmp_path / name, check=True)
    users = {"own": run} | ({"other": as_user(lab, "head", "labadmin2")} if has_users(lab) else {})
    for name, shell in users.items():
        key = (tmp_path / f"{name}.pub").read_text().strip()
        shell(f"mkdir -p -m 700 .ssh && echo {shlex.quote(key)} > .ssh/authorized_keys")
    block = run("gpu_sshd config").stdout
    config = tmp_path / "config"
    config.write_text(f"{block}UserKnownHostsFile /dev/null\nBatchMode yes\nIdentitiesOnly yes\n")

    def client(program, *arguments, key="own", **options):
        command = program, "-F", config, "-i", tmp_path / key, *arguments
        return lab.run(*command, timeout=300, **options)

    assert "gpu_sshd start" in client("ssh", "test-job", "true").stderr
    assert run("gpu_sshd start --time_limit 61").rc == 2
    started = run("gpu_sshd start --wait")
    assert "running on gpu4" in started.stdout, started.stderr
    number = job_of(lab, started)["JobId"]
    assert "already" in run("gpu_sshd start").stdout
    assert run("gpu_sshd status").rc == 0

    inside = client("ssh", "test-job", "echo $(uname -n) $SLURM_JOB_ID $CUDA_VISIBLE_DEVICES")
    assert re.fullmatch(rf"gpu4 {number} [01]\n", inside.stdout), inside.stderr
    python = f"{ROOT}/generations/main_rome/1/bin/python"
    look = "echo is $(command -v python submit_gpu_job) tasks=$SLURM_NTASKS"
    found = f"is {python} {ROOT}/bin/submit_gpu_job tasks=\n"
    assert client("ssh", "test-job", look).stdout == found
    assert found in client("ssh", "-tt", "test-job", input=f"{look}; exit\n").stdout
    data = tmp_path / "data"
    data.write_bytes(bytes(range(256)) * 4096)
    assert client("scp", data, f"test-job:/tmp/{listen}").returncode == 0
    assert lab.path(f"/tmp/{listen}", "gpu4").read_bytes() == data.read_bytes()
    assert "Permission denied" in client("ssh", "test-job", "true", key="other").stderr
    assert "Permission denied" in client("ssh", "labadmin2@test-job", "true", key="other").stderr

    trusting = config.read_text()
    wrong_key = (tmp_path / "other.pub").read_text().split()[1]
    config.write_text(re.sub(r"AAAA\S+", wrong_key, trusting))
    assert "Host key verification failed" in client("ssh", "test-job", "true").stderr
    config.write_text(trusting)

    held = lab.popen("ssh", "-F", config, "-i", tmp_path / "own", "test-job", "echo in; sleep 900")
    with held:
        assert held.stdout.readline() == "in\n"
        assert run("gpu_sshd stop").stdout == f"Stopped job {number}\n"
        assert held.wait(timeout=300) != 0
    assert run("gpu_sshd status").rc == 1
    assert run("gpu_sshd config").stdout == block


def test_without_sudo_a_former_users_job_and_group_are_named(lab, run):
    if not has_users(lab):
        pytest.skip("only root's lab has several users")

    def drift(*options):
        found = lab.gpuprov("drift", lab.inventory, "--limit=head", "--json", *options)
        report = json.loads(found.stdout)
        return [o for o in report["findings"] + report["unchecked"] if "former" in o["check"]]

    original, snapshot = lab.site_file.read_text(), lab.folder / "left.json"
    root = lab.host("head", "root")
    root.check_output("groupadd -U labuser,labadmin2 vision")
    listed = f"{original}groups: {{vision: {{members: [labuser]}}}}\n"
    lab.site_file.write_text(listed)
    deploy(lab, "login", "--limit=head")
    submit = "sbatch --parsable --hold --job-name=gpu_sshd --wrap=true"
    job, unlisted = (as_user(lab, "head", u)(submit).stdout for u in ("labuser", "labadmin2"))
    lab.site_file.write_text(original)

    assert f"has the gpu_sshd job {job.strip()}." in deploy(lab, "login", "--limit=head")

    cures = sorted(each["fix"].partition(": ")[2] for each in drift("--save", snapshot))
    assert cures == ["gpasswd -d labuser vision", f"scancel {job.strip()}"]
    lab.site_file.write_text(listed)
    assert drift("--from", snapshot) == []
    lab.site_file.write_text(original)
    root.check_output(" && ".join(cures))
    assert drift() == []
    lab.slurm("scancel", unlisted.strip())


@pytest.mark.once
def test_with_no_scheduler_each_job_gets_an_idle_gpu_of_its_own(make_lab):
    lab = make_lab(
        """
        compute: {box: {nodes: box1, gpu: {model: A100, count: 3}}}
        envs: {main: {file: env.yaml}}
        """,
        files={"env.yaml": TINY_ENV},
        warm=True,
    )
    assert lab.deploy().returncode == 0
    lab.fault("box1", "busy", "0")
    first, second = as_user(lab, "box1"), as_user(lab, "box1", "labadmin2")
    code = "import os, time; print('got', os.environ['CUDA_VISIBLE_DEVICES']); time.sleep(900)"
    job = f"submit_gpu_job python -c {shlex.quote(code)}"
    together = first(f"{job} & {job} & {job} & wait")
    assert sorted(re.findall(r"on GPU (\d)", together.stdout)) == ["1", "2"]
    assert "0 of 3 are idle" in together.stderr
    assert "0 of 3 are idle" in second(job).stderr

    gpu, cancel = re.search(r"on GPU (\d)\. To end it: (.*)", together.stdout).groups()
    deadline = time.monotonic() + 300
    while not log_of(lab, together, "box1").endswith(f"got {gpu}\n"):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    assert first(cancel).rc == 0
    while "are idle" in (again := second("submit_gpu_job python -c 'exit(5)' --wait")).stderr:
        assert time.monotonic() < deadline
    assert (again.rc, f"on GPU {gpu}." in again.stdout) == (5, True)

    script = "#SBATCH --gres=none -p theirs\ntrap 'exit 0' TERM; kill 0"
    ended = first(f"echo {shlex.quote(script)} > ends.sh; submit_gpu_job ends.sh --wait")
    assert (ended.rc, "no effect: --partition" in ended.stderr) == (143, True)
    assert first("submit_gpu_job --n_nodes 2 true").rc == 2
