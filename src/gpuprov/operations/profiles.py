"""Module profiles."""

from typing import Any

from gpuprov.operations.define import checked, manages
from gpuprov.resources import Resource
from gpuprov.resources.profiles.resource import ProfileFiles, ProfilesLoad
from gpuprov.resources.root.resource import Root
from gpuprov.site import RootSettings
from gpuprov.site.profiles import Profile
from gpuprov.site.values import Name


class _Arguments(RootSettings):
    profiles: dict[Name, Profile]


@manages("profiles")
def installed(
    root: str, profile: str, modules: list[str] | None = None, steps: list[Any] | None = None
) -> list[Resource]:
    """Prove a profile by loading it on this host, then write ROOT/profiles/PROFILE.profile.

    + root: a new or empty folder, or one that gpuprov has used
    + profile: its name
    + modules: loaded in order, after a purge
    + steps: as in the site file

    **Example:**

    .. code:: python

        profiles.installed(root="/shared/gpuprov", profile="cuda", modules=["GCC", "CUDA/12.4"])
    """
    given = checked(_Arguments, root=root, profiles={profile: {"modules": modules, "steps": steps}})
    return [
        ProfilesLoad(given.profiles, "default"),
        Root(given),
        ProfileFiles(given, given.profiles),
    ]
