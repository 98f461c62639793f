from click.testing import CliRunner

from gpuprov.cli import main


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
