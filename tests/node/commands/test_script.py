"""Scripts, as people save them."""

import subprocess

import pytest

from gpuprov.node.commands import RefusalError
from gpuprov.node.commands.script import read_script

SHELL = "#!/bin/bash\n#SBATCH --time=5\necho done\n"


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text, encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return name

    return write


@pytest.mark.parametrize("before", [[], ["bash"]])
@pytest.mark.parametrize(
    ("text", "said"),
    [
        (SHELL.replace("\n", "\r\n"), ":1: .*CRLF"),
        (SHELL.replace("\n", "\r"), ":1: .*carriage return"),
        (SHELL.replace("done\n", "done\r\n"), ":3: .*CRLF"),
        (f"\ufeff{SHELL}", ":1: .*byte order mark"),
    ],
)
def test_what_a_shell_would_misread_is_refused_with_a_cure(save, before, text, said):
    command = [*before, save("my job.sh", text)]
    with pytest.raises(RefusalError, match=said) as refused:
        read_script(command)
    subprocess.run(str(refused.value).partition("with: ")[2], shell=True, check=True)
    assert subprocess.check_output(read_script(command).command) == b"done\n"


def test_utf_16_is_refused(save):
    with pytest.raises(RefusalError, match="UTF-16"):
        read_script([save("train.py", "print(1)\n", "utf-16")])


def test_python_may_come_from_windows(save):
    text = "#!/usr/bin/env python\r\n#SBATCH --time=5 # caf\xe9\r\n\r\n#SBATCH -c 2\r\nprint(1)\r\n"
    for encoding in ("utf-8-sig", "cp1252"):
        script = read_script([save("train", text, encoding)])
        assert script.command[0] == "python"
        assert list(map(str, script.header)) == ["--time=5", "--cpus-per-task=2"]


def test_a_batch_script_needs_no_suffix_and_no_first_line(save):
    assert read_script([save("run", "#SBATCH -t 5\necho\n")]).command[0] == "bash"


def test_lines_that_sbatch_passes_over_are_named(save):
    script = read_script([save("a.sh", f"{SHELL}#SBATCH --hold\n##SBATCH -c 2\n")])
    assert list(map(str, script.header)) == ["--time=5"]
    assert script.notes[0].startswith("a.sh:4: ")


@pytest.mark.parametrize(
    ("line", "starts_tasks"),
    [
        ("srun python a.py", True),
        ("time /usr/bin/mpirun -n 2 a", True),
        ('LAUNCH="srun --label"', True),
        ("[ $# = 0 ] || srun a", True),
        ("python a.py  # not with srun", False),
        ("python srun.py --no-srun", False),
        ('echo "started without srun"', False),
    ],
)
def test_a_script_that_starts_its_own_tasks_is_known(save, line, starts_tasks):
    assert read_script([save("a.sh", f"{line}\n")]).starts_tasks == starts_tasks
