"""From a script's #SBATCH lines and a command line to the options that sbatch gets."""

import shlex
from dataclasses import replace

import pytest

from gpuprov.node.commands import RefusalError, submit
from gpuprov.node.commands.request import parse
from gpuprov.node.commands.settings import Settings
from gpuprov.site.commands import Jobs
from gpuprov.slurm import SlurmError
from gpuprov.slurm.client import Slurm
from gpuprov.slurm.features import may_satisfy

SINFO = """\
a1|gpu*|32|256000|1-00:00:00|gpu:A100:4|mix|up|rome,ib,gpu=A100
a2|gpu*|32|256000|1-00:00:00|gpu:A100:4|idle|up|rome,ib,gpu=A100
h1|gpu*|32|256000|1-00:00:00|gpu:H100:4|idle|up|genoa,gpu=H100
h2|gpu*|32|256000|1-00:00:00|gpu:H100:4|idle|up|genoa,gpu=H100
mig|gpu*|32|256000|1-00:00:00|gpu:A100:1,gpu:1g.5gb:7|idle|up|rome,gpu=A100
v1|gpu*|16|64000|1-00:00:00|gpu:V100:2|idle|up|haswell,gpu=V100
v1|debug|16|64000|30:00|gpu:V100:2|idle|up|haswell,gpu=V100
c1|cpu|16|64000|30:00|(null)|idle|up|(null)
"""
ARCHS = {"rome": ["a1", "a2", "mig"], "genoa": ["h1", "h2"], "haswell": ["v1"]}


@pytest.fixture
def asked(tmp_path, monkeypatch, capsys):
    """The options of a dry run, given the script's #SBATCH lines."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CLUSTER_GPU_ENV", raising=False)
    programs = {"sinfo": f"echo '{SINFO}'", "scontrol": 'echo "$3" | tr , " "'}
    for name, body in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    slurm, jobs = Slurm("lab", "gres", str(tmp_path)), Jobs(cpus=2, gpu_type="A100", memory="8G")
    site = Settings(
        str(tmp_path), None, slurm, ARCHS, "", "/none", False, {}, jobs.model_dump(), {}
    )

    def run(line="job.sh", *header, way="gres"):
        lines = ["#!/bin/bash", *(f"#SBATCH {option}" for option in header), "srun true"]
        (tmp_path / "job.sh").write_text("\n".join(lines))
        settings = replace(site, scheduler=replace(slurm, gpu_request=way))
        submit.main(settings, ["--dry-run", *shlex.split(line)])
        text = capsys.readouterr().out
        words = [shlex.split(row)[1] for row in text.splitlines() if row.startswith("#SBATCH")]
        options = dict(word[2:].partition("=")[::2] for word in words)
        assert len(options) == len(words), words
        return options

    return run


def test_new_options_after_the_script_are_the_scripts():
    words = "--env prod --partition train --n_nodes 3 --account=x --mpi --sbatch --dependency 1"
    request = parse(["--n-nodes", "2", "run.py", *words.split(), "--n_gpus", "4"])
    assert request.command == ["run.py", *words.split()]
    assert (request.given, request.sbatch) == ({"n_nodes": "2", "n_gpus": "4"}, [])


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        (["-c4 -t 1:30:00  # it's long", "--mem 32gb"], "cpus-per-task=4 time=90 mem=32G"),
        (["--job='a b'", "-A other", "--part=debug"], "job-name='a b' account=other gres=gpu:1"),
        (["--gres=gpu:h100:2,scratch:10G"], "gres=gpu:H100:2,scratch:10G"),
        (["--gres=gpu:v100"], "gres=gpu:V100:1"),
        (["--gres=gpu:1g.5gb:2"], "gres=gpu:1g.5gb:2"),
        (["--gres=gpu"], "gres=gpu:A100:1"),
        (["--gres=none"], "gres="),
        (["-N 2", "--gpus=6"], "nodes=2 gres=gpu:A100:3 gpus="),
        (["-G 8"], "nodes=2 gres=gpu:A100:4"),
        (["-n 8", "--gpus-per-task=1"], "nodes=2 ntasks=8 gpus-per-task=A100:1 gres="),
        (["-N2", "--tasks-per-node=4"], "ntasks=8 ntasks-per-node=4 cpus-per-task="),
        (["--mem-per-cpu=4G"], "mem-per-cpu=4G mem="),
        (["--cpus-per-gpu 3"], "cpus-per-gpu=3 cpus-per-task="),
        (["--constraint=genoa"], "constraint=genoa gres=gpu:1"),
        (["-w h1,h2"], "nodes=2 nodelist=h1,h2 gres=gpu:1"),
        (["-N1 -w a1,a2"], "nodelist= exclude=h1,h2,mig,v1"),
        (["--mail-type=begin", "--mail-type=end"], "mail-type=begin,end"),
        (["--dependency=", "--nodes=1-4"], "dependency= nodes=1"),
        (["--new-in-slurm 3", "--open-mode=truncate"], "new-in-slurm=3 open-mode=truncate"),
    ],
)
def test_a_header_outranks_the_sites_defaults(asked, header, expected):
    options = asked("job.sh", *header)
    wanted = dict(pair.partition("=")[::2] for pair in shlex.split(expected))
    assert {name: options.get(name, "") for name in wanted} == wanted


def test_the_command_line_outranks_the_header(asked):
    header = "--gres=gpu:h100:4 --mem-per-cpu=9T -t 99-0 -p theirs -A theirs --nice=1 --hold"
    line = "--partition gpu --sbatch=--nice=5 --sbatch '-A ours' job.sh --n_gpus 2 --mem_limit 1G"
    options = asked(f"{line} --time_limit 5", header)
    wanted = {"gres": "gpu:H100:2", "mem": "1G", "time": "5", "account": "ours", "nice": "5"}
    assert options.items() >= (wanted | {"hold": "", "partition": "gpu"}).items()
    assert "mem-per-cpu" not in options


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("--time=2-0", "The most is 1440 minutes"),
        ("--time=soon", "takes minutes"),
        ("--gres=gpu:k80:1", 'no GPU type "k80"'),
        ("--gpus-per-node=8", "The most is 4"),
        ("--mem-per-gpu=1T", "The most is 250G"),
        ("--ntasks-per-node=33", "The most is 32"),
        ("--partition=cpu", "takes: debug, gpu"),
        ("--nodes=4", "of one architecture"),
        ("--constraint=volta", "The features are: genoa"),
        ("--nodelist=c1", "cannot use c1"),
        ("--chdir=/no/such", "there is no folder"),
        ("--ntasks=$N", "takes a number"),
        ("--mem", "needs a value"),
        ("\N{EN DASH}time=5", r"\\u2013time=5' is not an option"),
        ("--comment=it's", "no closing quotation"),
        ("hetjob", "with sbatch itself"),
        ("--wrap=true", "cannot be used here"),
    ],
)
def test_a_header_is_checked_and_its_line_named(asked, line, said):
    with pytest.raises((RefusalError, SlurmError), match=rf"^job\.sh:3: .*{said}") as refused:
        asked("job.sh", "--hold", line)
    assert refused.value.status == 2


def test_several_gpu_types_keep_the_job_off_nodes_with_any_other(asked):
    options = asked("job.sh --gpu_type a100,H100")
    assert (options["gres"], options["exclude"]) == ("gpu:1", "mig,v1")
    by_feature = asked("job.sh --gpu_type A100,H100", "-C 'ib|genoa'", way="feature")
    assert by_feature["constraint"] == "(ib|genoa)&(gpu=A100|gpu=H100)"


def test_several_nodes_are_of_one_kind_and_idle_if_possible(asked):
    options = asked("--n_nodes 2 --n_gpus 4 --gpu_type A100,H100 job.sh")
    assert (options["gres"], options["ntasks-per-node"]) == ("gpu:H100:4", "1")
    assert asked("--n_nodes 3 --gpu_type any job.sh")["gres"] == "gpu:A100:1"
    assert asked("--n_nodes 3 --n_gpus 0 job.sh")["exclude"] == "h1,h2,v1"
    with pytest.raises(RefusalError, match="The most is 3"):
        asked("--n_nodes 4 --gpu_type any job.sh")


def test_a_value_for_sbatch_stays_text(asked):
    text = 'a "b" #c \\d $e'
    assert asked(f"--sbatch {shlex.quote(f'--comment={text}')} job.sh")["comment"] == text
    with pytest.raises(SlurmError, match="cannot take"):
        asked("--sbatch '--comment=a\n#SBATCH --hold' job.sh")


@pytest.mark.parametrize(
    ("constraint", "holds"),
    [("a&b", True), ("a&c", False), ("c|a", True), ("a|b&c", False), ("[c|(a&b)]", True)],
)
def test_constraints_are_read_from_left_to_right(constraint, holds):
    assert may_satisfy(constraint, {"a", "b"}) == holds
