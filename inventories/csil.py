from pathlib import Path

from gpuprov.inventory import groups

globals().update(groups(Path(__file__).parent / "csil" / "site.yaml"))
