"""How the controller reaches the nodes."""

from gpuprov.site.values import LocalPath, Model


class Connection(Model):
    ssh_config: LocalPath | None = None
    """Read in place of ~/.ssh/config."""
