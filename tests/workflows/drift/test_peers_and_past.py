import pytest

from gpuprov.findings import sentence
from gpuprov.probe.frame import Reading
from tests.workflows.drift.readings import found, judged, node, parts, snapshot

MIG = {
    "mig_mode/current_mig": "Enabled",
    "mig_devices/mig_device": [{"fb_memory_usage": {"total": "19968 MiB"}}] * 2,
}
V100 = {"product_name": "Tesla V100", "pci/pci_device_id": "1DB410DE", "vbios_version": "88"}
HUNG = Reading("timeout", 124, "")


@pytest.fixture
def site(make_site):
    return make_site("compute: {big: {nodes: 'gpu[1-4]'}}")


@pytest.mark.parametrize(
    ("odd", "check", "actual", "expected"),
    [
        ({"kernel": "6.1.0"}, "kernel", "6.1.0", "5.14.0"),
        ({"driver": "550.54.15"}, "driver", "550.54.15", "535.104.05"),
        ({"gib": 480}, "memory", "491520 MiB", "524288 MiB"),
        ({"gpus": [{}]}, "gpu.count", "1", "2"),
        ({"gpus": [V100, V100]}, "gpu.model", "Tesla V100", "NVIDIA A100-SXM4-40GB"),
        ({"gpus": [{}, {"vbios_version": "93"}]}, "vbios", "92.00.19.00.01, 93", "92.00.19.00.01"),
        ({"gpus": [{}, MIG]}, "mig", "1 x [19968 19968] MiB", "off"),
        ({"mounts": "nas:/a /data nfs ro 0 0\n"}, "mount /data", "nfs, read-only", "none"),
        ({"toolkits": parts({"/opt/rocm/.info/version": "6.2.4-1"})}, "rocm", "6.2.4", "none"),
    ],
)
def test_the_odd_node_is_named_once(site, odd, check, actual, expected):
    report = judged(site, gpu3=node(**odd))
    assert found(report) == [(f"peers.{check}", "gpu3", actual, expected)]
    passed = {each.check: each.nodes for each in report.passed}
    assert passed[f"peers.{check.split()[0]}"] == ("gpu1", "gpu2", "gpu4")


def test_a_tie_shows_both_sides(site):
    report = judged(site, gpu3=node("6.1.0"), gpu4=node("6.1.0"))
    assert list(map(sentence, report.findings)) == [
        "kernel 5.14.0, but 2 other nodes of class big have 6.1.0",
        "kernel 6.1.0, but 2 other nodes of class big have 5.14.0",
    ]


def test_small_differences_and_passing_mounts_are_not_drift(site):
    idle = "auto.home /home autofs rw 0 0\nsystemd-1 /data autofs rw 0 0\n"
    used = "nas:/ann /home/ann nfs4 rw 0 0\nnas:/d /data nfs4 rw 0 0\nt /run/x tmpfs rw 0 0\n"
    nodes = dict.fromkeys(site.nodes, node(mounts=idle)) | {
        "gpu2": node(gib=509, mounts=idle + used)
    }
    assert judged(site, **nodes).exit_status == 0


def test_classes_may_differ(make_site):
    site = make_site("compute: {big: {nodes: 'gpu[1-3]'}, small: {nodes: gpu4}}")
    assert judged(site, gpu4=node("6.1.0", gpus=[V100])).exit_status == 0


def test_a_majority_against_the_site_file_does_not_outvote_the_rest(make_site):
    site = make_site("compute: {big: {nodes: 'gpu[1-3]', driver: '535'}}")
    report = judged(site, gpu1=node(driver="550.54.15"), gpu2=node(driver="550.54.15"))
    assert found(report) == [("driver", "gpu1,gpu2", "550.54.15", "535")]


def test_the_rest_of_a_node_with_a_hung_tool_is_still_judged(site):
    report = judged(site, gpu2=node("6.1.0", nvidia=HUNG, toolkits=HUNG))
    assert [each[:2] for each in found(report)] == [
        ("nvidia.driver", "gpu2"),
        ("peers.kernel", "gpu2"),
    ]
    assert [(each.check, each.nodes) for each in report.unchecked] == [("toolkits", ("gpu2",))]


def test_a_change_to_every_node_shows_against_the_past_alone(site):
    upgraded = dict.fromkeys(site.nodes, node("6.1.0", gib=511))
    assert found(judged(site, **upgraded)) == []
    report = judged(site, since=snapshot(site), **upgraded)
    assert found(report) == [("past kernel", "gpu1,gpu2,gpu3,gpu4", "6.1.0", "5.14.0")]


def test_a_node_with_no_past_is_unchecked(site):
    earlier = snapshot(site)
    del earlier.answers["gpu4"]
    report = judged(site, since=earlier)
    assert [(each.check, each.nodes) for each in report.unchecked] == [("past", ("gpu4",))]
    assert report.exit_status == 3
