import re
from html.parser import HTMLParser

from gpuprov.findings import Finding, Passed, Report, Unchecked
from gpuprov.report import grid, html, prometheus
from tests.report.sample import sample

MARKUP = '"><img src=x></script><script>alert(1)</script>'


class Page(HTMLParser):
    def __init__(self, report, site):
        super().__init__()
        self.tags, self.text = [], ""
        self.source = html.render(report, site, "drift", 1_900_000_000, {})
        self.feed(self.source)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_the_page_holds_findings_nodes_and_the_matrix_and_needs_nothing_else(tmp_path):
    site, report = sample(tmp_path, 20)
    page = Page(report, site)
    assert "NVIDIA driver 550.54.15, but class a100 wants 570.86.15" in page.text
    assert "has no code for sm_61" in page.text
    squares = {attributes["title"]: attributes["class"] for t, attributes in page.tags if t == "i"}
    assert squares.keys() == set(site.nodes)
    assert [squares[f"gpu{n}"] for n in (1, 2, 7, 10)] == [
        "error",
        "passed",
        "unchecked",
        "warning",
    ]
    assert not any({"src", "href"} & attributes.keys() for _, attributes in page.tags)
    assert not re.search(r"url\(|@import", page.source)


def test_text_from_nodes_stays_text(tmp_path):
    site, _ = sample(tmp_path, 4)
    finding = Finding(("gpu1",), MARKUP, "error", MARKUP, MARKUP, MARKUP)
    page = Page(Report([finding], [Unchecked(("gpu2",), MARKUP, MARKUP)]), site)
    tags = [tag for tag, _ in page.tags]
    assert ("img" in tags, tags.count("script")) == (False, 1)
    assert f"{MARKUP} (expected {MARKUP})" in page.text


def test_a_broken_env_file_costs_only_the_matrix(tmp_path):
    site, report = sample(tmp_path, 20)
    (tmp_path / "train.yaml").write_text("dependencies: [")
    text = Page(report, site).text
    assert "not valid YAML" in text
    assert "550.54.15" in text


def test_a_thousand_nodes_take_few_rows_and_none_is_lost(tmp_path):
    site, report = sample(tmp_path, 1000)
    rows = grid.rows(report, site)
    assert len(rows) < 25
    assert sorted(node for row in rows for node in row.nodes) == sorted(site.nodes)
    (row,) = (row for row in rows if "gpu62" in row.nodes)
    assert (row.cells["driver"], row.cells["cpu"]) == ("error", "passed")


def test_metrics_name_each_series_once_and_quote_their_labels():
    check = 'file a"b\\c\nd'
    findings = [Finding(("gpu1",), check, "error", "x", actual, "") for actual in "yz"]
    unchecked = [Unchecked(("gpu2",), "node", reason) for reason in "ab"]
    report = Report(findings, unchecked, [Passed(("gpu1", "gpu2", "gpu3"), "cpu")])
    lines = prometheus.render(report, "lab", "drift", 12.5).splitlines()
    samples = [line.replace('site="lab",command="drift"', "") for line in lines if line[0] != "#"]
    assert samples == [
        "gpuprov_report_timestamp_seconds{} 12",
        "gpuprov_exit_status{} 1",
        'gpuprov_findings{,severity="error"} 2',
        'gpuprov_findings{,severity="warning"} 0',
        'gpuprov_findings{,severity="info"} 0',
        'gpuprov_node_status{,node="gpu1"} 1',
        'gpuprov_node_status{,node="gpu2"} 3',
        'gpuprov_node_status{,node="gpu3"} 0',
        r'gpuprov_node_findings{,node="gpu1",check="file a\"b\\c\nd",severity="error",'
        'mendable="false"} 2',
        'gpuprov_node_unchecked{,node="gpu2",check="node"} 1',
    ]
