import resource
import subprocess
import sys

from gpuprov.node.agent import bytecode


def test_bytecode_that_did_not_fit_on_the_disk_reaches_no_env(tmp_path):
    env, cache = tmp_path / "env", tmp_path / "cache"
    env.mkdir()
    (env / "large.py").write_text(f"text = '{'x ' * 10_000}'")
    (env / "small.py").write_text("text = 'x'")
    subprocess.run(
        [sys.executable, "-BIS", bytecode.__file__, env, cache, "1"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (8192, 8192)),
        check=True,
    )
    assert [path.name.partition(".")[0] for path in env.rglob("*.pyc")] == ["small"]
    assert len(list(cache.glob("*/*"))) == 1


def test_only_the_test_suites_of_packages_go_without_bytecode(tmp_path):
    for folder in ("demo", "demo/testing", "demo/test", "demo/tests", "demo/tests/deep"):
        (tmp_path / "env" / folder).mkdir(parents=True)
        (tmp_path / "env" / folder / "part.py").write_text(f"name = '{folder}'")
    arguments = tmp_path / "env", tmp_path / "cache", "1"
    subprocess.run([sys.executable, "-BIS", bytecode.__file__, *arguments], check=True)
    compiled = {path.parents[1].name for path in tmp_path.glob("env/**/*.pyc")}
    assert compiled == {"demo", "testing", "test"}
