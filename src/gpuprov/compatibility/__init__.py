"""Whether an env will run on a class of node, judged before anything is built."""

from gpuprov.compatibility.matrix import check_site
from gpuprov.compatibility.refusal import judge_on_nodes
from gpuprov.compatibility.verdicts import Result, Verdict

__all__ = ["Result", "Verdict", "check_site", "judge_on_nodes"]
