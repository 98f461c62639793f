"""`scheduler.include`, against a real Slurm that lacks some of the site's nodes."""

import json
import re

import pytest

from gpuprov.lab.plan import CONTROLLER

NODES, GRES = "/shared/slurm/nodes.conf", "/shared/slurm/gres.conf"
SITE = """
    scheduler:
      partition: gpu
      include: {slurm_conf: FOLDER/nodes.conf, gres_conf: FOLDER/gres.conf}
    login: {nodes: head}
    probe_timeout: 120
    compute:
      a100: {nodes: gpu1, cpu: zen2, gpu: {model: A100, count: 2, type: A100}}
      h100: {nodes: "gpu[2-3]", cpu: zen4, gpu: {model: H100, count: 4, type: H100}}
"""
DEPLOY = "from gpuprov.deploys import steps\n\nsteps.slurm_includes()\n"


class Cluster:
    """Its Slurm has gpu1 alone."""

    def __init__(self, make_lab, folder="/shared/slurm", **options):
        self.lab = make_lab(SITE.replace("FOLDER", folder), files={"deploy.py": DEPLOY}, **options)
        self.head, self.etc = self.lab.host("head"), self.lab.lab.folder.common / "slurm"
        self.edit("slurm.conf", r"NodeName=gpu[23] .*\n", "")
        self.edit("slurm.conf", r"Nodes=\S+", "Nodes=ALL")
        self.edit("gres.conf", r"NodeName=gpu[23] .*\n", "")
        self.lab.fault(CONTROLLER, "reboot")

    def edit(self, name, pattern, text):
        (self.etc / name).write_text(re.sub(pattern, text, (self.etc / name).read_text()))

    def deploy(self, *arguments, status=0):
        done = self.lab.deploy(*arguments, deploy=self.lab.folder / "deploy.py")
        assert done.returncode == status, done.stderr
        return done.stderr

    def lines(self, path):
        return self.head.file(path).content_string.splitlines()[1:]

    def drift(self):
        report = json.loads(self.lab.gpuprov("drift", self.lab.inventory, "--json").stdout)
        found = [*report["findings"], *report["unchecked"]]
        return [f.get("actual") or f["reason"] for f in found if f["check"] == "slurm.include"]


def test_the_lines_are_written_once_and_slurm_runs_a_job_by_them(make_lab):
    cluster = Cluster(make_lab)
    lab, head = cluster.lab, cluster.head
    lab.fault("gpu2", "driver-not-loaded")
    assert "+NodeName=gpu[2-3] Name=gpu Type=H100" in cluster.deploy("--dry", "--diff")
    assert not head.file(NODES).exists

    said = cluster.deploy()
    assert f"Add the line `Include {NODES}`" in said
    assert "Add gpu[2-3] to the Nodes of PartitionName=gpu. Restart slurmctld" in said
    assert cluster.lines(GRES) == ["NodeName=gpu[2-3] Name=gpu Type=H100 File=/dev/nvidia[0-3]"]
    [line] = cluster.lines(NODES)
    assert re.fullmatch(r"NodeName=gpu\[2-3\] CPUs=.* Features=h100 Gres=gpu:H100:4", line)
    assert (head.file(NODES).user, head.file(NODES).mode) == ("labadmin", 0o644)
    assert "gpu2" not in lab.slurm("sinfo", "-h", "-o", "%n")

    # The lab's nodes differ from real ones in sharing one address, each with its own port.
    port = lab.lab.running().node("gpu3").slurm_port
    cluster.edit("slurm.conf", r"\Z", f"NodeName=DEFAULT Port={port}\nInclude {NODES}\n")
    cluster.edit("gres.conf", r"\Z", f"include {GRES}\n")
    for node in (CONTROLLER, "gpu3"):
        lab.fault(node, "reboot")
    job = "srun -I120 -w gpu3 -C h100 --gres=gpu:H100:4 printenv CUDA_VISIBLE_DEVICES"
    assert head.check_output(job) == "0,1,2,3"
    before = head.check_output(f"stat -c '%i %y' {NODES} {GRES}")
    said = cluster.deploy("--debug")
    assert "Restart" not in said
    asked = [*lab.site.nodes, "head"]  # It is first asked which nodes Slurm has up.
    assert sorted(re.findall(r"Running a command on (\w+)", said)) == sorted(asked)
    assert head.check_output(f"stat -c '%i %y' {NODES} {GRES}") == before
    assert cluster.drift() == []


@pytest.mark.slow
def test_no_node_is_defined_twice_or_dropped(make_lab):
    cluster = Cluster(make_lab)
    lab, head = cluster.lab, cluster.head
    cluster.deploy()
    written = cluster.lines(NODES)
    lab.fault("gpu2", "gpu-count", "3")
    lab.fault("gpu3", "mismatch")
    said = cluster.deploy()
    assert "GPU count 3, but class h100 wants 4" in said
    assert "version mismatch" in said
    assert "is not in this run" in cluster.deploy("--limit", "head")
    assert cluster.lines(NODES) == written
    lab.clear_faults()

    head.check_output(f"sed -i s/H100:4/H100:2/ {NODES}")
    assert f"{NODES} is out of date for gpu[2-3]" in cluster.drift()
    # An administrator defines one by hand, in a file of theirs that slurmctld has yet to read.
    (cluster.etc / "theirs.conf").write_text('nodename="gpu3" Weight=2 # new\n')
    cluster.edit("slurm.conf", r"\Z", f"Include theirs.conf\nInclude {NODES}\n")
    cluster.deploy()
    assert cluster.lines(NODES) == [written[0].replace("gpu[2-3]", "gpu2")]
    assert [line.split()[0] for line in cluster.lines(GRES)] == ["NodeName=gpu2"]
    lab.fault(CONTROLLER, "reboot")
    assert "gpu:H100:4" in lab.slurm("sinfo", "-h", "-n", "gpu2", "-o", "%G")

    head.check_output(f"sed -i /NodeName/d {NODES}")
    assert "add the line `NodeName=gpu2`" in cluster.deploy()
    head.check_output(f"echo NodeName=gpu2 >>{NODES}")
    cluster.deploy()
    assert cluster.lines(NODES) == [written[0].replace("gpu[2-3]", "gpu2")]

    head.check_output(f"echo SchedulerType=sched/builtin >{NODES}")
    assert f"gpuprov did not write {NODES}" in cluster.deploy(status=1)
    assert head.file(NODES).content_string == "SchedulerType=sched/builtin\n"


@pytest.mark.slow
def test_root_is_used_only_where_it_is_allowed_and_needed(make_lab):
    cluster = Cluster(make_lab, "/etc/slurm.d", lab="sudo: true")
    site_file, head = cluster.lab.site_file, cluster.head
    assert "allow root with `system: {sudo: true}`" in cluster.deploy()
    assert not head.file("/etc/slurm.d").exists
    text = site_file.read_text().replace("/etc/slurm.d/gres.conf", GRES)
    site_file.write_text(f"{text}system: {{sudo: login}}\n")
    cluster.deploy()
    owners = [head.file(path).user for path in ("/etc/slurm.d/nodes.conf", GRES)]
    assert owners == ["root", "labadmin"]
