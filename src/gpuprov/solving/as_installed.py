"""The verdict on what an env file's own tool would install today. Nothing is held back."""

from dataclasses import replace

from gpuprov.compatibility import Result
from gpuprov.compatibility.contents import read_contents
from gpuprov.compatibility.matrix import NOT_SEARCHED, check_classes
from gpuprov.envs.locking import solve
from gpuprov.envs.request import EnvRequest
from gpuprov.envs.solve_conda import UnsolvableError
from gpuprov.envs.solve_pip import InconclusiveError
from gpuprov.errors import GpuprovError, InputError
from gpuprov.solving.advice import with_advice
from gpuprov.solving.examining import Examiner
from gpuprov.solving.search import Search


def judge_as_installed(request: EnvRequest, examiner: Examiner) -> Result:
    """For an arch of one class. It downloads nothing if the tables rule the env out."""
    [name] = request.site.archs[request.arch]
    targets = {name: request.target}
    by_pins = check_classes(read_contents(request, None, None), targets, targets)[name]
    if by_pins.verdict == "fails" and by_pins.fix:
        return by_pins
    examiner.log("solving")
    try:
        lock = solve(request, None)
    except InputError:
        raise
    except GpuprovError as error:
        return _unsolved(by_pins, error)
    search = Search(request, targets, examiner, None)
    found = search.judge_tables_first(lock)
    if NOT_SEARCHED in found.result.fix:
        found = with_advice(search, search.examined(found), examiner, as_installed=True)
    examiner.keep_only()  # What was learnt from each package stays, and takes far less room.
    result = found.results[name]
    is_unread = result.verdict == "unknown" and not found.examination
    return replace(result, fix="") if is_unread else result  # The examiner has said why.


def _unsolved(by_pins: Result, error: GpuprovError) -> Result:
    if by_pins.verdict == "fails":
        return by_pins
    lines = str(error).splitlines()
    is_conflict = isinstance(error, UnsolvableError)
    cause = "\n".join(lines[1:] if is_conflict else lines)  # The first names the site's class.
    if is_conflict and not isinstance(error, InconclusiveError):
        return replace(by_pins, verdict="fails", reason=f"It cannot be installed. {cause}", fix="")
    return replace(by_pins, verdict="unknown", reason=f"It could not be solved. {cause}", fix="")
