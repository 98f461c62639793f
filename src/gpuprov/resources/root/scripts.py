"""Shell scripts that change the root."""

from pathlib import Path

from gpuprov import node

HERE = Path(__file__).parent


def root_script(root: str, *scripts: str | Path, **variables: object) -> str:
    """A name stands for a script of node/install, which the build agent uses too."""
    paths = [f"install/{s}.sh" if isinstance(s, str) else s for s in ("root", *scripts)]
    return node.script(*paths, root=root, **variables)
