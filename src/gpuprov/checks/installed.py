"""What should be under the root, against what is. The deploy acts on these very findings."""

from collections.abc import Iterator, Sequence

from gpuprov.envs.site_files import Files
from gpuprov.findings import Finding, Severity
from gpuprov.node.layout import FORMAT
from gpuprov.resources.profiles.probe import LoadedProfile
from gpuprov.resources.root.bootstrap import conda_recipe
from gpuprov.resources.root.probe import Installed, PublishedEnv
from gpuprov.site import Site

_DEPLOY = "Run the deploy."


def check_root(node: str, site: Site, installed: Installed) -> Finding | None:
    def unusable(actual: str, fix: str) -> Finding:
        return Finding((node,), "root", "error", f"gpuprov's folder {site.root}", actual, fix)

    if installed.problem:
        return unusable(f"{site.root} is unreadable: {installed.problem}", "Check the mount.")
    if installed.foreign:
        actual = f"{site.root} holds files that gpuprov did not make"
        return unusable(actual, 'Set "root" to a new or empty folder.')
    if installed.format not in (None, "", str(FORMAT)):
        return unusable(f"{site.root} has the newer format {installed.format}", "Upgrade gpuprov.")
    if installed.folders is None:
        return _mendable(node, "root", site.root, "not set up")
    if site.group and installed.folders != (site.group, "2775"):
        actual = "group {}, mode {}".format(*installed.folders)
        return _mendable(node, "root", f"group {site.group}, mode 2775", actual)
    return None


def check_conda(node: str, site: Site, installed: Installed) -> Finding | None:
    wanted = conda_recipe(site.conda)
    if site.conda.distribution == "existing" or installed.conda == wanted:
        return None
    return _mendable(node, "conda", wanted, installed.conda or "not installed")


def check_files(node: str, wanted: Files, installed: Installed) -> Iterator[Finding]:
    """Each finding's check is the file's path under the root."""
    for path, file in wanted.items():
        if path not in installed.sha256:
            yield _mendable(node, path, "as the site file has it", "missing")
        elif installed.sha256[path] != file.sha256:
            yield _mendable(node, path, "as the site file has it", "different")
        elif installed.modes.get(path) != file.mode:
            yield _mendable(node, path, f"mode {file.mode}", f"mode {installed.modes.get(path)}")


def check_profile(node: str, name: str, loaded: LoadedProfile) -> Finding | None:
    if not loaded.problem:
        return None
    fix = f"Correct the profile {name}, or ask the site for the module."
    return Finding((node,), f"profile {name}", "error", "loads", loaded.problem, fix)


def check_env(
    node: str,
    label: str,
    spec: str | None,
    published: PublishedEnv | None,
    profile: LoadedProfile | None,
    edits: Sequence[str] = (),
) -> Finding | None:
    """`spec` is None where there is no valid lock; `profile`, where no node could load it."""
    check = f"env {label}"
    if published is None:
        return _mendable(node, check, "built", "not built")
    if spec and spec == published.held_at:
        actual = f"held at generation {published.generation} by a rollback"
        fix = "Change the env, or end the hold with `gpuprov env rollback --release`."
        actual += f", and tampered with ({edits[-1]})" if edits else ""
        return Finding((node,), check, "error" if edits else "info", "as locked", actual, fix)
    if edits:
        return _mendable(node, check, "as sealed", f"tampered with ({', '.join(edits[-3:])})")
    if spec != published.spec:
        actual = "out of date with its lock" if spec else "not locked as its files are now"
        return _mendable(node, check, "as locked", actual, "warning")
    if profile and profile.stamp and profile.stamp != published.module_stamp:
        then, now = ", ".join(published.modules), ", ".join(profile.modules)
        actual = f"built with {then}" + (", since changed by the site" if then == now else "")
        return _mendable(node, check, f"built with today's {now}", actual, "warning")
    return None


def _mendable(
    node: str, check: str, expected: str, actual: str, severity: Severity = "error"
) -> Finding:
    return Finding((node,), check, severity, expected, actual, _DEPLOY, mendable=True)
