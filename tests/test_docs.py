"""The manual's links lead somewhere, and its site-file examples are valid."""

import re

import pytest
import yaml

from gpuprov.site import Site, load_site
from tests.conftest import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").glob("*.md"))]
BASE = """
schema: 1
name: example
root: /shared/gpuprov
login: {nodes: head}
compute: {haswell: {nodes: n1}, other: {nodes: "gpu[14,17]"}}
profiles: {pytorch: {modules: [PyTorch]}}
envs: {cluster_gpu: {file: env.yaml, profile: pytorch}}
"""


def site_examples():
    for page in PAGES:
        for number, text in enumerate(
            re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL)
        ):
            if text.startswith("    "):
                text = f"envs:\n  cluster_gpu:\n{text}"
            is_for_site = set(yaml.safe_load(text)) <= {"schema", *Site.model_fields}
            if is_for_site and "AAAA..." not in text:
                yield pytest.param(text, id=f"{page.stem}-{number}")


@pytest.mark.parametrize("text", list(site_examples()))
def test_an_example_is_valid(tmp_path, text):
    has_nodes = "compute" in yaml.safe_load(text)
    (tmp_path / "site.yaml").write_text(re.sub("compute: .*", "", BASE) if has_nodes else BASE)
    (tmp_path / "example.yaml").write_text(text.replace("SHA256_OF_THE_INSTALLER", "0" * 64))
    assert load_site(tmp_path / "site.yaml", tmp_path / "example.yaml").nodes


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = (page.parent / path if path else page).read_text()
        headings = re.findall(r"^#+ (.*)", target, re.MULTILINE)
        slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
        assert not anchor or anchor in slugs, f"{path}#{anchor}"
