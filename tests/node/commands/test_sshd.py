from gpuprov.node.commands import sshd_server
from gpuprov.node.commands.settings import Settings


def test_the_jobs_variables_reach_a_login_but_no_token_and_none_reaches_ps(tmp_path, monkeypatch):
    variables = {"SLURM_JOB_ID": "7", "CUDA_VISIBLE_DEVICES": "1", "SLURM_JWT": "token"}
    for name, value in (variables | {"HOME": str(tmp_path), "CLUSTER_GPU_ENV": ""}).items():
        monkeypatch.setenv(name, value)
    settings = Settings("/root", None, None, {}, "", "", False, {}, {}, {})
    command = sshd_server.sshd_command("sshd", sshd_server.login_variables(settings))
    config = tmp_path / command[2]
    assert '"SLURM_JOB_ID=7" "CUDA_VISIBLE_DEVICES=1" "ON_CLUSTER=1"' in config.read_text()
    assert "SLURM_JWT" not in config.read_text()
    assert (config.stat().st_mode & 0o077, "SLURM" in str(command)) == (0, False)


def test_the_domain_of_a_users_name_is_not_taken_for_a_host(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(sshd_server, "user_name", lambda: "alice@ad.example")
    assert "-oAllowUsers alice?ad.example" in sshd_server.sshd_command("sshd", {})
