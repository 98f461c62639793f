"""Roots that are too long to install in. Such a site still loads, for commands that only read."""

from gpuprov.errors import InputError
from gpuprov.site.software import RootSettings, Software

# Past this, conda and micromamba write `#!/usr/bin/env python`, whatever the kernel allows. An
# activated env survives that, but the base conda is run by its path.
_LONGEST_SHEBANG = 127
# Conda's binaries have this much room for their prefix, and crash with a longer one.
_LONGEST_PREFIX = 255


def refuse_long_root(site: RootSettings, installs_conda: bool = True) -> None:
    limits = {}
    if installs_conda and not site.conda.prefix:
        limits["the base conda's #! line"] = _LONGEST_SHEBANG - len("#!/conda/bin/python")
    prefixes = ["/tools/linux-aarch64-01234567"]
    if isinstance(site, Software):
        for name, env in site.envs.items():
            prefixes += [f"/generations/{name}_{arch}/999" for arch in env.only or site.archs]
    longest = max(prefixes, key=len)
    limits[f"conda's limit on a prefix such as ROOT{longest}"] = _LONGEST_PREFIX - len(longest)
    cause, limit = min(limits.items(), key=lambda item: item[1])
    if (length := len(site.root.encode())) > limit:
        raise InputError(
            f"the root {site.root} has {length} characters, and {cause} allows {limit}. "
            "Choose a shorter one."
        )
