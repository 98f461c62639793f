"""The group's own checkouts and build trees, shown in the env as they are at any moment."""

from pathlib import Path

from gpuprov.node.agent import AgentError
from gpuprov.node.agent.context import BuildContext


def link_checkouts(context: BuildContext) -> None:
    """A package or module is linked alone. Any other folder joins sys.path, or its src/ does."""
    private = context.own / "links"
    folders = [private]
    for path in map(Path, context.plan.contents.links):
        if not path.exists():
            raise AgentError(f"the link {path} leads nowhere on this node")
        if path.is_dir() and not (path / "__init__.py").exists():
            is_src_layout = any(path.glob("src/*/__init__.py"))
            folders.append(path / "src" if is_src_layout else path)
        elif (context.site_packages / path.name).exists() or (private / path.name).exists():
            raise AgentError(f"the link {path} would be hidden by the env's own {path.name}")
        else:
            private.mkdir(exist_ok=True)
            (private / path.name).symlink_to(path)
    if context.plan.contents.links:
        (context.site_packages / "gpuprov-links.pth").write_text("".join(f"{f}\n" for f in folders))
