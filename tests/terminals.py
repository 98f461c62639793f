"""Running a command whose output goes to a terminal."""

import os
import pty
import re
import subprocess
import termios
from contextlib import suppress


def shown_on_a_terminal(popen, *command, env=None):
    """Everything that it wrote, with the escape codes. `popen` takes the command's words."""
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (50, 200))
    streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
    process = popen(*command, env=(env or {}) | {"TERM": "xterm", "COLUMNS": "200"}, **streams)
    os.close(terminal)
    shown = b""
    with suppress(OSError):  # The end of a terminal's output is an error.
        while chunk := os.read(screen, 1 << 16):
            shown += chunk
    os.close(screen)
    assert process.wait() == 0, shown.decode()
    return shown.decode()


def without_colour(shown):
    return re.sub(r"\x1b\[[\d;]*m", "", shown)


def left_on_the_screen(shown):
    """The lines that were not erased again."""
    lines, row, column = [""], 0, 0
    for part in re.split(r"(\x1b\[[?\d;]*\w|[\r\n])", without_colour(shown)):
        if part == "\n":
            row += 1
            lines += [""] * (row == len(lines))
        elif part == "\r":
            column = 0
        elif part == "\x1b[1A":
            row -= 1
        elif part in ("\x1b[2K", "\x1b[K"):
            lines[row] = lines[row][: column * (part == "\x1b[K")]
        elif not part.startswith("\x1b"):
            lines[row] = lines[row][:column] + part + lines[row][column + len(part) :]
            column += len(part)
    return "\n".join(lines)
