import runpy

import pytest
from click.testing import CliRunner

from gpuprov.cli import main
from gpuprov.site import load_site
from gpuprov.site.locate import HOST_DATA_KEY
from tests.conftest import CHECKOUT


def gpuprov(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def test_the_folder_holds_valid_sites_and_is_never_overwritten(tmp_path):
    assert gpuprov("init", tmp_path, "--from", "embl").exit_code == 0
    for site in ("local", "embl"):
        assert gpuprov("validate", tmp_path / f"inventories/{site}.py").exit_code == 0
    assert (tmp_path / "facts/cuda.py").exists()
    (tmp_path / "deploys/gpu_env.py").write_text("mine")
    again = gpuprov("init", tmp_path)
    assert (again.exit_code, (tmp_path / "deploys/gpu_env.py").read_text()) == (2, "mine")


def test_an_unknown_example_is_refused(tmp_path):
    assert 'Did you mean "embl"' in gpuprov("init", tmp_path, "--from", "embel").output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["mylab", "my.lab-2", "local", "2024", "null"])
@pytest.mark.parametrize(
    ("options", "node"), [((), "gpu01"), (("--from", "embl"), "gpu23")], ids=["minimal", "embl"]
)
def test_a_named_site_is_the_only_one_and_its_inventory_loads_it(tmp_path, name, options, node):
    done = gpuprov("init", tmp_path, "--name", name, *options)
    assert f"gpuprov lab run inventories/{name}.py" in done.output
    assert {path.name for path in (tmp_path / "inventories").iterdir()} == {name, f"{name}.py"}
    inventory = tmp_path / f"inventories/{name}.py"
    assert gpuprov("validate", inventory).exit_code == 0
    _, data = runpy.run_path(str(inventory))["all"]
    site = load_site(data[HOST_DATA_KEY])
    assert site.name == name
    assert node in site.nodes


@pytest.mark.parametrize("name", ["", "my lab", "../up", "a/b", ".hidden", 'a"b', "\u03b1"])
def test_a_bad_name_is_refused(tmp_path, name):
    done = gpuprov("init", tmp_path / "new", "--name", name)
    assert (done.exit_code, "cannot name a site" in done.output) == (2, True)
    assert not list(tmp_path.iterdir())


def test_a_folder_that_cannot_be_made_is_named(tmp_path):
    (tmp_path / "file").touch()
    done = gpuprov("init", tmp_path / "file")
    assert (done.exit_code, "Not a directory" in done.output) == (2, True)


def test_the_first_site_page_shows_what_is_written(tmp_path):
    gpuprov("init", tmp_path, "--name", "mylab")
    page = (CHECKOUT / "docs/first-site.md").read_text()
    for file in ("site.yaml", "environment.yml"):
        assert (tmp_path / "inventories/mylab" / file).read_text() in page
