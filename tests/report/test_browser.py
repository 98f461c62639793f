"""The page in chromium, which must be on PATH. It is driven over its DevTools pipe."""

import json
import os
import shutil
import signal
import subprocess

import pytest

from gpuprov.report import html
from tests.report.sample import sample

pytestmark = pytest.mark.slow

OPTIONS = [
    *("--headless", "--no-sandbox", "--disable-gpu", "--remote-debugging-pipe"),
    *("--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
    "--window-size=1280,900",
]


class Browser:
    def __init__(self, folder):
        chromium = shutil.which("chromium")
        assert chromium, "install Debian's package chromium"
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 1>&2', "-", chromium, *OPTIONS],
            env={"HOME": str(folder), "PATH": os.environ["PATH"]},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        self.session, self.count, self.events, self.unread = {}, 0, [], b""
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Runtime", "Log"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self.count += 1
        message = {"id": self.count, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        return self.wait(lambda reply: reply.get("id") == self.count)["result"]

    def wait(self, wanted):
        while not (found := [event for event in self.events if wanted(event)]):
            chunk = self.process.stdout.read1()
            assert chunk, "chromium has gone"
            *messages, self.unread = (self.unread + chunk).split(b"\0")
            self.events += map(json.loads, messages)
        return found[0]

    def open(self, path):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        self.wait(lambda event: event.get("method") == "Page.loadEventFired")

    def value(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def shown(self, selector):
        found = f"[...document.querySelectorAll('{selector}')].filter((e) => e.offsetParent)"
        return self.value(f"{found}.map((e) => e.title || e.textContent)")

    def click(self, selector):
        self.value(f"document.querySelector('{selector}').click()")

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def page(browser, tmp_path):
    site, report = sample(tmp_path, 1000)
    (tmp_path / "page.html").write_text(html.render(report, site, "drift", 1_900_000_000, {}))
    browser.open(tmp_path / "page.html")
    yield browser
    complaints = ("Runtime.exceptionThrown", "Log.entryAdded")
    assert [event for event in browser.events if event.get("method") in complaints] == []


def test_a_thousand_nodes_fit_a_few_screens(page):
    assert len(page.shown("#map i")) == 1001
    width, height = page.value("[document.body.scrollWidth, document.body.scrollHeight]")
    assert width <= 1280
    assert height < 4 * 900


def test_typing_a_name_leaves_that_node_alone(page):
    page.value("document.querySelector('input').focus()")
    page.call("Input.insertText", text="gpu10")
    assert page.shown("#map i:not(.dim)") == ["gpu10"]
    assert page.shown("#findings .check") == ["peers.kernel"]
    assert page.shown("#grid .check") == page.shown("#matrix .check") == ["a100"]


def test_typing_a_word_leaves_the_nodes_of_its_findings(page):
    page.value("document.querySelector('input').focus()")
    page.call("Input.insertText", text="tampered")
    assert page.shown("#map i:not(.dim)") == ["head"]
    page.call("Input.insertText", text=" nowhere")
    assert page.shown("#findings .none") == ["None."]


def test_states_can_be_hidden(page):
    for state in ("passed", "info", "warning", "error"):
        page.click(f"[name={state}]")
    assert page.shown("#findings .check") == ["node"]
    assert page.shown("#map i:not(.dim)") == page.shown("#map i.unchecked")


def test_a_click_on_a_cell_shows_its_finding(page):
    page.click("#grid .cell.info")
    assert page.shown("#findings .check") == ["peers.vbios"]
