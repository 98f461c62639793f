import json
from dataclasses import replace

import pytest

from gpuprov.errors import InputError
from gpuprov.probe.frame import Reading
from gpuprov.slurm.nodes import SlurmNode, parse_gres
from gpuprov.workflows.drift.collecting import questions
from tests.workflows.drift.readings import found, judged, node, ok

SLURM = """
scheduler: {partition: gpu, gpu_request: %s}
compute: {big: {nodes: gpu1, gpu: {count: 2, type: A100}}}
"""
OFFERED = SlurmNode("gpu1", partitions=("gpu",), features=("gpu=A100",))
SHARED = """
login: {nodes: head}
shared_root: true
compute: {big: {nodes: 'gpu[1-3]', cpu: haswell, glibc: '2.34', driver: '535', gpu: {model: A100}}}
profiles: {gcc: {modules: GCC}}
envs: {train: {file: env.yaml, profile: gcc}}
"""
RECORD = json.dumps({"number": 1, "spec": None, "module_stamp": "1", "modules": ["GCC/12"]})
INSTALLED = ok(f"format 1\nfolders ops 755\nenv train_big {RECORD}\n")
HUNG = Reading("timeout", 124, "")


@pytest.mark.parametrize(
    ("request_by", "gres", "changes", "checks"),
    [
        ("gres", "gpu:A100:2", {}, []),
        ("gres", "gpu:A100:3", {}, ["slurm.gres"]),
        ("gres", "gpu:2", {}, ["slurm.gres"]),
        ("gres", "gpu:A100:2", {"features": ()}, []),
        ("gres", "gpu:A100:2", {"partitions": ("cpu",)}, ["slurm.partition"]),
        ("feature", "gpu:2", {}, []),
        ("feature", "", {"features": ()}, ["slurm.features", "slurm.gres"]),
        ("none", "", {}, []),
        ("none, constraint: ib|opa", "", {"features": ("opa",)}, []),
        ("none, constraint: ib|opa", "", {}, ["slurm.constraint"]),
    ],
)
def test_slurm_must_offer_what_jobs_ask_for(make_site, request_by, gres, changes, checks):
    slurm = {"gpu1": replace(OFFERED, gres=parse_gres(gres), **changes)}
    assert [each[0] for each in found(judged(make_site(SLURM % request_by), slurm))] == checks


def test_slurm_may_count_mig_devices(make_site):
    devices = [{"fb_memory_usage": {"total": "4864 MiB"}}] * 7
    mig = {"mig_mode/current_mig": "Enabled", "mig_devices/mig_device": devices}
    slurm = {"gpu1": replace(OFFERED, gres=parse_gres("gpu:A100:1,gpu:1g.5gb:7"))}
    assert judged(make_site(SLURM % "gres"), slurm, gpu1=node(gpus=[{}, mig])).exit_status == 0


def test_a_silent_slurm_is_unchecked_and_a_node_that_it_lacks_is_an_error(make_site):
    site = make_site(SLURM % "gres")
    assert [each.check for each in judged(site).unchecked] == ["slurm"]
    assert found(judged(site, {"other": OFFERED}))[0][:2] == ("slurm.node", "gpu1")


@pytest.fixture
def shared(make_site):
    return make_site(SHARED, {"env.yaml": "dependencies: [python]"})


def test_shared_things_are_asked_of_one_node(shared):
    def asked(section, present):
        ask = questions(shared, present)
        return [name for name in present if section in {s.name for s in ask(name)}]

    assert asked("installed", shared.nodes) == asked("edits", shared.nodes) == ["head"]
    assert asked("profile gcc", shared.nodes) == ["gpu1"]
    assert (
        asked("installed", ["gpu2", "gpu3"]) == asked("profile gcc", ["gpu2", "gpu3"]) == ["gpu2"]
    )


def test_a_root_that_one_node_cannot_see_is_that_nodes_finding(shared):
    missing = Reading("error", 1, "cat: /shared/gpuprov/.gpuprov: No such file or directory")
    report = judged(shared, head=node(root=ok("1")), gpu2=node(root=missing), gpu3=node(root=HUNG))
    assert [each[:2] for each in found(report)] == [("root", "gpu2"), ("root", "gpu3")]


def test_a_root_that_was_never_deployed_is_one_finding(shared):
    missing = node(root=Reading("error", 1, "No such file"))
    head = missing | {"installed": Reading("absent", 127, "")}
    report = judged(shared, head=head, gpu1=missing, gpu2=missing, gpu3=missing)
    assert [(f.check, f.nodes, f.mendable) for f in report.findings] == [("root", ("head",), True)]


@pytest.mark.parametrize(
    ("profile", "edits", "reason"),
    [
        ({}, ok(), "no node of big loaded its profile"),
        ({"profile gcc": ok("@modules GCC/12\n@stamp 1")}, HUNG, "edits did not finish"),
    ],
)
def test_an_env_that_was_half_checked_has_not_passed(shared, profile, edits, reason):
    report = judged(shared, head=node(installed=INSTALLED, edits=edits), gpu1=node(**profile))
    (unchecked,) = report.unchecked
    assert unchecked.check == "env train_big"
    assert reason in unchecked.reason


def test_an_env_whose_profile_fails_is_not_promised_to_be_mended(shared):
    head = node(installed=INSTALLED, edits=ok("train_big bin/python"))
    report = judged(shared, head=head, gpu1=node(**{"profile gcc": Reading("error", 1, "no GCC")}))
    mendable = {finding.check: finding.mendable for finding in report.findings}
    assert (mendable["env train_big"], mendable["profile gcc"]) == (False, False)


def accepting(make_site, entry):
    site = make_site(f"""
        compute: {{big: {{nodes: 'gpu[1-2]', driver: '535'}}}}
        accepted: [{{reason: a trial, {entry}}}]
    """)
    return judged(site, **dict.fromkeys(site.nodes, node(driver="550.54.15")))


@pytest.mark.parametrize(
    ("entry", "severities"),
    [
        ("check: driver", {"gpu1": "info", "gpu2": "info"}),
        ("check: 'dri*', nodes: big", {"gpu1": "info", "gpu2": "info"}),
        ("check: driver, nodes: gpu2, actual: 550.54.15", {"gpu1": "error", "gpu2": "info"}),
        ("check: driver, actual: 545.23.08", {"gpu1": "error", "gpu2": "error"}),
        ("check: glibc", {"gpu1": "error", "gpu2": "error"}),
    ],
)
def test_an_accepted_difference_is_a_note(make_site, entry, severities):
    report = accepting(make_site, f"{entry}, until: 2030-12-31")
    assert {name: f.severity for f in report.findings for name in f.nodes} == severities
    assert report.exit_status == ("error" in severities.values())


def test_an_acceptance_ends(make_site):
    (finding,) = accepting(make_site, "check: driver, until: 2030-01-31").findings
    assert finding.severity == "error"
    assert finding.fix.endswith("It was accepted only until 2030-01-31: a trial")


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("check: driver", '"until" is missing'),
        ("check: driver, until: soon", "'soon' is not a date"),
        ("check: driver, until: 2030-01-31, nodes: gpu9", "no node or class gpu9"),
    ],
)
def test_a_bad_acceptance_is_refused(make_site, entry, said):
    with pytest.raises(InputError, match=rf"site.yaml:\d+: .*{said}"):
        accepting(make_site, entry)


@pytest.mark.parametrize(
    ("section", "check"),
    [("permissions", "permissions"), ("programs", "file tools"), ("conda damage", "conda base")],
)
def test_a_search_for_damage_that_hangs_has_not_passed(make_site, section, check):
    site = make_site("compute: {big: {nodes: gpu1}}")
    installed = ok("format 1\nfolders ops 755\nconda conda-forge-any\n")
    assert not judged(site, gpu1=node(installed=installed)).unchecked  # an older snapshot
    report = judged(site, gpu1=node(installed=installed, **{section: HUNG}))
    assert [each.check for each in report.unchecked] == [check]
    assert check not in [each.check for each in report.passed]
