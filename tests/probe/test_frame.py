import os
import shutil
import signal

from gpuprov.probe.frame import MAX_SECTION_BYTES, Reading, Section, read_answers
from tests.probe.machine import Machine


def test_each_section_has_its_own_status_and_any_bytes(tmp_path):
    scripts = {
        "ok": r"printf 'a\377b\nexit 5\n'",
        "absent": "exit 127",
        "error": "echo why >&2; exit 3",
        "flood": f"head -c {MAX_SECTION_BYTES + 1} /dev/zero",
    }
    assert Machine(tmp_path).read([Section(*pair) for pair in scripts.items()]) == {
        "ok": Reading("ok", 0, "a\ufffdb\nexit 5\n"),
        "absent": Reading("absent", 127, ""),
        "error": Reading("error", 3, "why\n"),
        "flood": Reading("error", None, "more than 4 MiB of output"),
    }


def test_a_process_that_outlives_the_timeout_loses_nothing_that_was_said(tmp_path):
    # In a session of its own it escapes the kill, like a process that is stuck in a driver.
    stuck = Section("stuck", f"{shutil.which('setsid')} sleep 60 & echo $!; wait")
    reading = Machine(tmp_path).read([stuck], seconds=2)["stuck"]
    assert reading.status == "timeout"
    os.kill(int(reading.text), signal.SIGKILL)


def test_a_section_with_no_answer_is_not_ok():
    readings = read_answers([Section("a", ""), Section("b", "")], ["Welcome!", "@gpuprov 1 YQ"])
    assert [reading.status for reading in readings.values()] == ["timeout", "error"]
