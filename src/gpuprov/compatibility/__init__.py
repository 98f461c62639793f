"""Whether an env will run on a class of node, judged before anything is built."""

from gpuprov.compatibility.matrix import check_site
from gpuprov.compatibility.refusal import judge_on_nodes
from gpuprov.compatibility.verdicts import Result

__all__ = ["Result", "check_site", "judge_on_nodes"]
