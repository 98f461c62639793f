"""Tells `gpuprov env gc` that a user is using a generation. activation/lease.sh does the same.

A lease is an empty file, named for the user and the period. Only the first process of a period
creates it, so the other ranks of a job write nothing. A copy of this runs whenever an env's
Python starts, which may be as old as 3.7.
"""

import os
import time

PERIOD_SECONDS = 10


def renew(folder: str) -> None:
    user, period = f"{os.getuid()}.", int(time.time() // PERIOD_SECONDS)
    path = f"{folder}/{user}{period}"
    try:
        if not os.path.lexists(path):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o644))
            for name in os.listdir(folder):
                if name.startswith(user) and name < f"{user}{period}":
                    os.unlink(f"{folder}/{name}")
    except OSError:  # A full or read-only root must not stop the job.
        return
