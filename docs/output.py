"""Makes output.svg from real commands in the lab: python docs/output.py"""

import html
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
SITE = """
schema: 1
name: mylab
root: /shared/mylab/gpuprov
scheduler: {partition: gpu}
login: {nodes: cluster}
compute:
  skylake: {nodes: "gpu[1-2]", cpu: skylake_avx512, driver: 535.104.05, gpu: {model: V100}}
  rome: {nodes: "gpu[3-6]", cpu: zen2, driver: 535.104.05, gpu: {model: A100, count: 4}}
envs: {train: {file: environment.yml, imports: [numpy]}}
"""
FILES = {
    "site.yaml": SITE,
    "environment.yml": "dependencies: [python=3.12, numpy]\n",
    "mylab.py": "from gpuprov.inventory import groups\nglobals().update(groups('site.yaml'))\n",
    "gpu_env.py": (CHECKOUT / "deploys/gpu_env.py").read_text(),
}
DEPLOY = "pyinfra -y mylab.py gpu_env.py"
FAULT = "gpuprov lab fault mylab.py gpu5 driver=525.60.13"
DRIFT = "gpuprov drift mylab.py"
COLOURS = {"$": "#7ee787", "error": "#ff7b72", "warning": "#e3b341"}
WIDTH, HEIGHT = 7.9, 18


def output(command: str) -> list[str]:
    done = subprocess.run(command.split(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.stdout.decode().splitlines()


def picture(lines: list[str]) -> str:
    width, height = int(max(map(len, lines)) * WIDTH) + 32, len(lines) * HEIGHT + 24
    texts = [
        f'<text x="16" y="{26 + row * HEIGHT}" xml:space="preserve" '
        f'fill="{COLOURS.get(line.split()[0].lower(), "#e6edf3")}">{html.escape(line)}</text>\n'
        for row, line in enumerate(lines)
        if line.strip()
    ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" '
        'font-family="monospace" font-size="13">\n'
        f'<rect width="100%" height="100%" rx="8" fill="#0d1117"/>\n{"".join(texts)}</svg>\n'
    )


def main() -> None:
    if "GPUPROV_OVERLAY" in os.environ:
        builds = [line for line in output(DEPLOY) if " train_" in line]
        lines = [f"$ {DEPLOY}", "    ...", *builds, "    ...", "", f"$ {FAULT}", *output(FAULT)]
        lines += [f"$ {DRIFT}", *output(DRIFT)]
        (CHECKOUT / "docs/output.svg").write_text(picture(lines))
        return
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        inside = [sys.executable, Path(__file__).resolve()]
        subprocess.run(["gpuprov", "lab", "run", "mylab.py", "--", *inside], cwd=folder, check=True)


if __name__ == "__main__":
    main()
