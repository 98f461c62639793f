from dataclasses import replace
from random import Random

import pytest

from gpuprov.errors import InputError
from gpuprov.findings import Measurement, Report
from gpuprov.node.burn_in.protocol import GpuResult
from gpuprov.workflows.burn_in.history import History
from gpuprov.workflows.burn_in.judge import Standards, confirmed
from gpuprov.workflows.burn_in.stress import disagreements

SITE = 'compute: {{h100: {{nodes: "gpu[0-7]", burn_in: {{{}}}}}}}'


@pytest.fixture
def site(make_site):
    return make_site(SITE.format(""))


def figures(values, measure="fp32", per_node=8):
    return [
        Measurement(
            f"gpu{i // per_node}", "h100", measure, v, "H100", i % per_node, "bus", f"id{i}"
        )
        for i, v in enumerate(values)
    ]


def judged(site, first, second=None, seconds=1):
    """`second` is what measuring again gives. By default it is the same."""
    history, report = History(site, seconds), Report()
    standards = Standards(site, history.baselines(), first)
    report.add(*confirmed(standards, first, lambda nodes: first if second is None else second))
    history.save(report.measurements)
    return report


def verdicts(report):
    return [each.verdict for each in report.measurements]


@pytest.mark.parametrize(("measure", "noise"), [("fp32", 0.01), ("to-host", 0.08)])
def test_noise_raises_no_alarm(site, measure, noise):
    random = Random(1)
    for _ in range(25):
        values = [60 * random.uniform(1 - noise / 2, 1 + noise / 2) for _ in range(64)]
        assert set(verdicts(judged(site, figures(values, measure)))) == {"passed"}


def test_a_finding_gives_the_place_the_figure_and_the_expected_one(site):
    [finding] = judged(site, figures([65, 65.2, 58.5, 64.9])).findings
    assert finding.nodes == ("gpu0",)
    assert finding.actual == "GPU 2 at bus (H100): FP32 arithmetic at 58.5 TFLOPS, 10% slow"
    assert finding.expected == "65 TFLOPS, as on its peers"


def test_a_suspect_is_named_only_if_it_is_slow_twice(site):
    first = figures([65, 65, 50])
    assert verdicts(judged(site, first, figures([65, 50, 65]))) == ["passed"] * 3
    report = judged(site, first, [])
    assert report.findings == []
    assert "could not be measured again" in report.unchecked[0].reason


def test_two_gpus_with_no_history_are_not_judged(site):
    report = judged(site, figures([65, 30]))
    assert (verdicts(report), report.passed, report.exit_status) == (["unjudged"] * 2, [], 3)


def test_a_class_that_is_slow_throughout_shows_by_its_history_and_never_becomes_its_norm(site):
    judged(site, figures([65] * 4))
    for _ in range(3):
        slow = judged(site, figures([58] * 4)).measurements
        assert {(each.verdict, each.basis) for each in slow} == {("slow", "history")}
    assert verdicts(judged(site, figures([58] * 4), seconds=600)) == ["passed"] * 4


def test_a_floor_is_exact_and_makes_an_error(make_site):
    site = make_site(SITE.format("floors: {fp32: 60}"))
    [finding] = judged(site, figures([60, 59.9])).findings
    assert (finding.severity, finding.expected) == ("error", "60 TFLOPS, the site's floor")


def test_a_site_can_widen_the_tolerance(make_site):
    assert judged(make_site(SITE.format("tolerance: 12")), figures([65, 65, 58])).findings == []


def test_a_new_gpu_is_judged_by_the_history_of_its_class_but_not_of_the_one_it_replaces(site):
    judged(site, figures([70]))
    replacement = [replace(figures([58])[0], uuid="new")]
    assert verdicts(judged(site, replacement)) == ["unjudged"]
    judged(site, figures([65] * 16)[8:])
    [figure] = judged(site, replacement).measurements
    assert (figure.verdict, figure.basis, figure.expected) == ("slow", "peers", 65)


def test_a_link_is_compared_only_with_the_same_slot_of_other_nodes(site):
    report = judged(site, figures([50, 25, 50, 25, 25, 25], "to-gpu", per_node=2))
    assert [(m.node, m.gpu) for m in report.measurements if m.verdict != "passed"] == [("gpu2", 0)]


@pytest.mark.parametrize(
    ("digests", "named"), [("a", ""), ("aaa", ""), ("aba", "1"), ("ab", "01"), ("aabb", "0123")]
)
def test_gpus_that_disagree_are_outvoted(digests, named):
    gpus = [(str(i), GpuResult(0, "bus", "H100", "", digest=d)) for i, d in enumerate(digests)]
    assert "".join(finding.nodes[0] for finding in disagreements(gpus)) == named


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("<<<<<<< HEAD", r"burn-in.json:1: .* delete it"),
        ('{"schema": 2}', "older than it"),
        ('{"schema": 1, "series": [{"node": "gpu1"}]}', "burn-in.json.*measure"),
    ],
)
def test_a_history_that_cannot_be_read_is_refused(site, text, said):
    site.locks.mkdir()
    (site.locks / "burn-in.json").write_text(text)
    with pytest.raises(InputError, match=said):
        History(site, 1)


def test_a_floor_for_an_unknown_measure_is_refused(make_site):
    with pytest.raises(InputError, match=r'site.yaml:4.*Did you mean "fp32"'):
        make_site(SITE.format("floors: {fp33: 60}"))
