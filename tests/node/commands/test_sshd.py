from gpuprov.node.commands import sshd_server


def test_the_jobs_variables_reach_a_login_but_no_token_reaches_ps():
    environment = {"SLURM_JOB_ID": "7", "CUDA_VISIBLE_DEVICES": "1", "SLURM_JWT": "token"}
    *_, option = sshd_server.sshd_command("sshd", environment)
    assert option == '-oSetEnv ON_CLUSTER=1 "SLURM_JOB_ID=7" "CUDA_VISIBLE_DEVICES=1"'


def test_the_domain_of_a_users_name_is_not_taken_for_a_host(monkeypatch):
    monkeypatch.setattr(sshd_server, "user_name", lambda: "alice@ad.example")
    assert "-oAllowUsers alice?ad.example" in sshd_server.sshd_command("sshd", {})
