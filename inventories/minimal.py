from pathlib import Path

from gpuprov.inventory import groups

globals().update(groups(Path(__file__).parent / "minimal" / "site.yaml"))
