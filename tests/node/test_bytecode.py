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
