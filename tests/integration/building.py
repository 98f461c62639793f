"""What the tests of builds share."""

import time

from tests.integration.warm_root import ROOT

ONE_ARCH = """
scheduler: {partition: gpu}
login: {nodes: head}
compute:
  rome: {nodes: gpu1, cpu: zen2, glibc: "2.28", driver: 535.104.05, gpu: {model: A100, count: 2}}
"""


def write_site(lab, text):
    lab.site_file.write_text(f"schema: 1\nname: test\nroot: {ROOT}\n{text}")


def deployed(lab, *arguments, **options):
    """The output of a deploy that must succeed."""
    result = lab.deploy(*arguments, **options)
    assert result.returncode == 0, result.stderr
    return result.stderr


def refused(lab, *arguments, **options):
    """The output of a deploy that must fail, and cleanly."""
    result = lab.deploy(*arguments, **options)
    assert result.returncode == 1, result.stderr
    assert "\nTraceback" not in result.stderr, result.stderr
    return result.stderr


def in_env(host, command, name="", shell="bash", root=ROOT):
    return host.run(f"{shell} -euc %s", f"source {root}/bin/activate_gpu_env {name}\n{command}")


def output_in_env(host, command, **options):
    result = in_env(host, command, **options)
    assert result.rc == 0, result.stderr
    return result.stdout.strip()


def generation(lab, label, root=ROOT):
    return int(lab.path(f"{root}/envs/{label}").readlink().name)


def build_jobs(lab):
    return [job for job in lab.jobs() if job["JobName"].startswith("gpuprov-")]


def eventually(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen"
        time.sleep(0.2)
    return value


def resume(lab, nodes):
    """Slurm has them as not responding until it has pinged them."""
    lab.slurm("scontrol", "update", f"NodeName={nodes}", "State=RESUME")
    eventually(lambda: "*" not in lab.slurm("sinfo", "-h", "-n", nodes, "-o%t"))


def listing(host, *folders):
    """Every path with its size and time of last change."""
    return host.check_output(f"find {' '.join(folders)} -printf '%p %s %C@\\n' | sort")
