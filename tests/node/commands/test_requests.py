"""From a command line and Slurm's listing to sbatch's options."""

from dataclasses import replace

import pytest

from gpuprov.node.commands import RefusalError
from gpuprov.node.commands.placement import place
from gpuprov.node.commands.request import parse
from gpuprov.node.commands.resources import requested
from gpuprov.site.commands import Jobs
from gpuprov.slurm.client import Slurm
from gpuprov.slurm.nodes import parse_sinfo

SINFO = """\
a1|short*|32|256000|4:00:00|gpu:A100:4(S:0,1),shard:8|mix|up|rome,gpu=A100
a1|long|32|256000|7-00:00:00|gpu:A100:4(S:0,1),shard:8|mix|up|rome,gpu=A100
a2|short*|64|512000|4:00:00|gpu:A100:8|idle~|up|rome,gpu=A100
new|short*|64|512000|4:00:00|gpu:A100:8|idle|up|genoa,gpu=A100
v1|short*|16|64000|4:00:00|gpu:V100:2|drain|up|gpu=V100
h1|private|16|64000|infinite|gpu:H100:2|idle|up|gpu=H100
"""


def placed(line, way="gres", excluded=(), partitions=("", "long")):
    scheduler = Slurm("lab", way, None, list(partitions))
    wanted = requested(Jobs(gpu_type="A100").model_dump(), parse(line.split()).given)
    slots = parse_sinfo(SINFO, partitions, way == "feature")
    arch_of = dict.fromkeys(["a1", "a2", "v1", "h1"], "rome")
    return place(scheduler, slots, arch_of, replace(wanted, exclude=excluded))


def test_options_stand_anywhere_in_either_spelling():
    line = "--n-gpus=2 run.py array --lr 1 --gpu_type A100 -h --wait -- --qos --"
    request = parse(line.split())
    assert request.command == ["run.py", "array", "--lr", "1", "-h", "--qos", "--"]
    assert request.given == {"n_gpus": "2", "gpu_type": "A100", "wait": ""}


@pytest.mark.parametrize("line", ["run.py --qos", "run.py --qos --wait", "--lr 1 run.py"])
def test_a_wrong_command_line_is_refused(line):
    with pytest.raises(RefusalError):
        parse(line.split())


@pytest.mark.parametrize("option", ["array", "exclude_nodes", "mail_address", "qos", "mem_limit"])
def test_no_value_can_add_a_directive(option):
    request = parse(["run.py", f"--{option}", "1\n#SBATCH --hold"])
    with pytest.raises(RefusalError, match=option):
        _ = (
            (request.array, request.excluded, request.mail_address(None)),
            requested(Jobs().model_dump(), request.given),
        )


def test_the_tasks_of_an_array():
    assert parse(["run.py", "--array", "0-4:2,9%2"]).tasks == {"0", "2", "4", "9"}


@pytest.mark.parametrize(
    ("way", "gpus"),
    [
        ("gres", ["--gres=gpu:A100:2"]),
        ("feature", ["--gres=gpu:2", "--constraint=gpu=A100"]),
        ("gpus-per-node", ["--gpus-per-node=A100:2"]),
    ],
)
def test_gpus_are_asked_for_in_the_sites_way(way, gpus):
    assert placed("--n_gpus 2 --gpu_type a100 --mem_limit 2G --qos low", way).options == [
        *("--account=lab", "--partition=short,long", "--qos=low", "--nodes=1", "--ntasks=1"),
        *("--mem=2G", *gpus, "--exclude=new"),
    ]


def test_only_partitions_that_fit_are_named():
    assert "--partition=short,long" in placed("--time_limit 240").options
    assert "--partition=long" in placed("--time_limit 2-00:00").options


def test_no_time_limit_needs_a_partition_with_none():
    with pytest.raises(RefusalError, match="The most is 10080 minutes"):
        placed("--time_limit 0")
    options = placed("--time_limit 0 --gpu_type any", partitions=("", "private")).options
    assert {"--partition=private", "--time=0"} <= set(options)


def test_hidden_partitions_serve_where_no_other_does(tmp_path):
    shown, hidden = SINFO.splitlines()[0], SINFO.splitlines()[-1]
    sinfo = tmp_path / "sinfo"
    sinfo.write_text(f"#!/bin/sh\necho '{shown}'\ncase $* in *--all*) echo '{hidden}' ;; esac\n")
    sinfo.chmod(0o755)

    def nodes(*partitions):
        slurm = Slurm(None, "gres", str(tmp_path), partitions)
        return [slot.node for slot in slurm.slots()]

    assert nodes("private") == ["h1"]
    assert nodes("short", "private") == ["a1"]


def test_a_node_that_the_site_does_not_list_is_avoided():
    placement = placed("", excluded=["a1"])
    assert "--exclude=a1,new" in placement.options
    assert [slot.node for slot in placement.slots] == ["a2"]
    assert placement.notes == ["left out, as the site file does not list them: new"]


def test_with_no_gpu_the_default_type_is_dropped_and_a_named_one_kept():
    assert {slot.node for slot in placed("--n_gpus 0").slots} == {"a1", "a2", "v1"}
    options = placed("--n_gpus 0 --gpu_type V100").options
    assert "--exclude=a1,a2,new" in options
    assert not any("gres" in option for option in options)


def test_drained_nodes_are_worth_a_word_and_sleeping_ones_are_not():
    assert "the job will wait" in placed("--gpu_type V100").notes[0]
    assert not any("wait" in note for note in placed("--n_gpus 8").notes)


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("--gpu_type H100", "takes: A100, V100, any"),
        ("--n_threads 65", "The most is 64"),
        ("--mem_limit 1T", "--mem_limit 1024G. The most is 500G"),
        ("--n_gpus 8 --time_limit 241", "The most is 240 minutes"),
    ],
)
def test_refusals_name_what_can_be_had(line, said):
    with pytest.raises(RefusalError, match=said):
        placed(line)


def test_excluding_every_node_is_refused():
    with pytest.raises(RefusalError, match="every A100 node: a1,a2"):
        placed("", excluded=["a1", "a2"])
