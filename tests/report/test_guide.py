import re
import subprocess
from pathlib import Path

import pytest

from gpuprov.report.guide import render
from gpuprov.site import load_site

SHIPPED = sorted(Path(__file__).parents[2].glob("inventories/*/site.yaml"))


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.parent.name)
def test_each_shipped_site_has_a_guide_in_valid_shell(path):
    site = load_site(path)
    guide = render(site)
    assert all(f"`{name}`" in guide for name in (*site.envs, *site.filesystems))
    assert ("sbatch" in guide) == bool(site.scheduler)
    commands = "\n".join(re.findall(r"```sh\n(.*?)```", guide, re.DOTALL))
    subprocess.run(["bash", "-n"], input=commands, text=True, check=True)


def test_the_sites_words_stay_text_and_its_rules_stay_markdown(make_site):
    site = make_site("""
        compute: {a: {nodes: gpu1}}
        filesystems: {/d: {type: xfs, purpose: "a | <b> {{ c }}"}}
        guide: {rules: "- **Never** kill {{ a }} job."}
    """)
    guide = render(site)
    assert r"| `/d` | a \| \<b\> {{ c }} |" in guide
    assert guide.endswith("## House rules\n\n- **Never** kill {{ a }} job.\n")


def test_examples_ask_for_a_gpu_that_has_the_env_and_secrets_stay_out(make_site):
    text = """
        scheduler: {partition: gpu, gpu_request: gpus-per-node}
        compute:
          old: {nodes: gpu1, gpu: {type: K80}}
          new: {nodes: gpu2, gpu: {type: A100}, partition: big}
        envs: {ml: {file: env.yaml, only: new}}
    """
    pip = "dependencies: [python, pip: ['tool @ https://me:hunter2@example.org/tool.zip']]"
    guide = render(make_site(text, {"env.yaml": pip}))
    assert "--gpu_type A100 --wait" in guide
    assert "#SBATCH --partition=big\n#SBATCH --gpus-per-node=A100:1\n" in guide
    assert "- `ml` on new:" in guide
    assert "hunter2" not in guide


@pytest.mark.parametrize(("jobs", "qos"), [("{}", "normal"), ("{qos: high}", "high")])
def test_the_batch_script_has_the_qos_that_submit_gpu_job_would_use(make_site, jobs, qos):
    site = make_site(f"scheduler: {{qos: normal}}\njobs: {jobs}\ncompute: {{a: {{nodes: gpu1}}}}")
    assert f"#SBATCH --qos={qos}\n" in render(site)
