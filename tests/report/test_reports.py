import json

import click

from gpuprov.findings import Difference, Finding, Passed, Report, Unchecked
from gpuprov.report import json as json_report
from gpuprov.report import terminal


def driver(node):
    words = {"subject": "NVIDIA driver", "wanted_by": "class a100"}
    return Difference((node,), "driver", "error", "535.104.05", "550.54.15", "Install it.", **words)


def sample():
    report = Report()
    report.add(
        Finding(("gpu9",), "a.mode", "info", "on", "mode is off", "Turn it on.", mendable=True),
        driver("gpu10"),
        driver("gpu9"),
        Unchecked(("gpu2",), "node", "no route"),
        Unchecked(("gpu1",), "node", "no route"),
        *(Passed((f"gpu{number}",), "driver") for number in (3, 4, 9)),
    )
    return report


def test_the_terminal_report_is_folded_and_worst_first():
    assert click.unstyle(terminal.render(sample())).splitlines() == [
        "error      gpu[9-10]  NVIDIA driver 550.54.15, but class a100 wants 535.104.05",
        "           Install it.",
        "info       gpu9  mode is off (expected on)",
        "           Turn it on. The next deploy fixes this.",
        "unchecked  gpu[1-2]  node: no route",
        "",
        "1 error, 1 note, 1 unchecked. 1 check passed on 2 nodes.",
    ]
    assert terminal.render(Report()) == "No findings. 0 checks passed."


def test_the_json_report_has_whole_names_and_bare_values():
    document = json.loads(json_report.render(sample()))
    assert document["schema"] == 1
    assert document["findings"][0] == {
        "nodes": ["gpu9", "gpu10"],
        "check": "driver",
        "severity": "error",
        "expected": "535.104.05",
        "actual": "550.54.15",
        "fix": "Install it.",
        "mendable": False,
    }
    assert document["unchecked"] == [
        {"nodes": ["gpu1", "gpu2"], "check": "node", "reason": "no route"}
    ]
    assert document["passed"] == [{"nodes": ["gpu3", "gpu4"], "check": "driver"}]


def test_one_fault_found_twice_is_said_once_at_its_gravest():
    views = [Finding(("n",), "driver", grade, "up", "down", "") for grade in ("info", "error")]
    findings = json.loads(json_report.render(Report(views)))["findings"]
    assert [finding["severity"] for finding in findings] == ["error"]


def test_a_node_cannot_send_escapes_to_the_terminal():
    finding = Finding(("n",), "driver", "error", "", "\x1b]0;title\x07bad", "")
    assert "\x1b]" not in terminal.render(Report([finding]))


def test_a_token_that_a_node_repeats_reaches_no_report():
    said, report = "curl: https://me:s3cret@example.org/x?token=s3cret failed", Report()
    report.add(Finding(("gpu1",), "a", "error", "", said, said), Unchecked(("gpu2",), "b", said))
    for text in (terminal.render(report), json_report.render(report)):
        assert (text.count("example.org"), text.count("s3cret")) == (3, 0)
