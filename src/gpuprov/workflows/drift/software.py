"""A root against the site file, by the comparison that the deploy acts on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from gpuprov.checks.installed import check_conda, check_env, check_files, check_root
from gpuprov.compatibility import judge_on_nodes
from gpuprov.compatibility.contents import stored_contents
from gpuprov.envs.locking import request_for, valid_lock
from gpuprov.envs.request import EnvRequest
from gpuprov.envs.site_files import Files, condarc, root_files
from gpuprov.envs.targets import Observer
from gpuprov.errors import GpuprovError
from gpuprov.findings import Finding, Outcome, Passed, Unchecked
from gpuprov.probe.state import NOT_ASKED, NodeState
from gpuprov.resources.commands.programs import check_programs
from gpuprov.resources.conda.probe import parse_conda
from gpuprov.resources.envs.hashes import parse_hashes
from gpuprov.resources.envs.planning import Planner
from gpuprov.resources.profiles.probe import LoadedProfile, parse_profile
from gpuprov.resources.root.probe import Installed, PublishedEnv, parse_edits, parse_installed
from gpuprov.site import Site
from gpuprov.workflows.drift.snapshot import Readings


class Software:
    """What the site asks for is worked out once, however many roots there are."""

    def __init__(self, site: Site, observer: Observer, deep: bool) -> None:
        self.site, self.observer, self.deep = site, observer, deep
        self._files = cache(self._wanted_files)
        self._spec = cache(self._wanted_spec)
        self._refusal = cache(self._why_refused)

    def outcomes(
        self, node: str, readings: Readings, witnesses: Mapping[str, Readings]
    ) -> Iterator[Outcome]:
        """`witnesses` has each architecture to judge, with the readings of one of its nodes."""
        site, installed = self.site, parse_installed(readings["installed"])
        finding = check_root(node, site, installed)
        yield finding or Passed((node,), "root")
        if finding and (installed.format is None or not finding.mendable):
            return
        yield self._conda(node, readings, installed)
        archs = tuple(site.archs if site.is_shared else witnesses)
        programs = check_programs(node, site, installed, NodeState(readings).cpu.microarch)
        files = [*programs, *check_files(node, self._files(archs), installed)]
        yield from (replace(finding, check=_file_check(finding.check)) for finding in files)
        if not files:
            yield Passed((node,), "file")
        for arch, witness in witnesses.items():
            for name in site.envs_on(arch):
                published = installed.envs.get(f"{name}_{arch}")
                yield self._env(node, name, arch, published, readings, witness)
                if published:
                    yield from self._unseen_edits(node, f"{name}_{arch}", published, readings)

    def _conda(self, node: str, readings: Readings, installed: Installed) -> Outcome:
        prefix = self.site.conda.prefix
        if not prefix:
            finding = check_conda(node, self.site, installed)
            return (
                replace(finding, check="conda base") if finding else Passed((node,), "conda base")
            )
        reading = readings.get("conda", NOT_ASKED)
        if reading.exit_code is None or reading.status == "timeout":
            return Unchecked((node,), "conda base", f"{prefix} could not be read")
        if parse_conda(reading).status == "ok":
            return Passed((node,), "conda base")
        fix = "Install it, or correct conda's prefix."
        return Finding((node,), "conda base", "error", f"conda at {prefix}", "none works", fix)

    def _env(
        self,
        node: str,
        name: str,
        arch: str,
        published: PublishedEnv | None,
        readings: Readings,
        witness: Readings,
    ) -> Outcome:
        label, env = f"{name}_{arch}", self.site.envs[name].on(arch)
        reading = witness.get(f"profile {env.profile}")
        profile = parse_profile(reading) if reading else None
        edits = readings.get("edits", NOT_ASKED)
        try:
            spec = self._spec(name, arch)
            edited = parse_edits(edits).get(label, [])
            if finding := check_env(node, label, spec, published, profile, edited):
                by_tables = not (published and env.from_module)
                obstacle = _obstacle(profile) or (self._refusal(name, arch) if by_tables else None)
                blocked = obstacle and finding.mendable
                return replace(finding, mendable=False, fix=obstacle or "") if blocked else finding
        except GpuprovError as error:
            return Unchecked((node,), f"env {label}", str(error))
        if env.profile and not (profile and profile.stamp):
            return Unchecked((node,), f"env {label}", f"no node of {arch} loaded its profile")
        if edits.status != "ok":
            return Unchecked((node,), f"env {label}", "the search for edits did not finish")
        return Passed((node,), f"env {label}")

    def _unseen_edits(
        self, node: str, label: str, published: PublishedEnv, readings: Readings
    ) -> Iterator[Outcome]:
        """Those that the deploy would leave: it keeps a held env, and goes by files' times."""
        if edits := parse_edits(readings.get("edits", NOT_ASKED)).get(label):
            if published.held_at:
                fix = "End the hold with `gpuprov env rollback --release`, and run the deploy."
                actual = f"tampered with ({', '.join(edits[-3:])})"
                yield Finding((node,), f"env {label}", "error", "as sealed", actual, fix)
            return
        if not self.deep:
            return
        check, hashed = f"hashes {label}", parse_hashes(readings.get("hashes", NOT_ASKED), label)
        if hashed.problem:
            yield Unchecked((node,), check, hashed.problem)
        elif hashed.changed:
            actual = f"changed or missing: {_some(hashed.paths, hashed.changed)}"
            mark = f"touch {self.site.root}/envs/{label}/conda-meta"
            fix = f"Mark it as edited with `{mark}`, and run the deploy."
            yield Finding((node,), check, "error", "the recorded hashes", actual, fix)
        else:
            yield Passed((node,), check)

    def _wanted_files(self, archs: tuple[str, ...]) -> Files:
        return condarc(self.site) | root_files(self.site, list(archs))

    def _wanted_spec(self, name: str, arch: str) -> str | None:
        request = request_for(self.site, name, arch, self.observer)
        lock = valid_lock(request)
        return Planner(request, lock).spec if lock else None

    def _why_refused(self, name: str, arch: str) -> str | None:
        site = self.site
        if "compatibility" in site.waive | site.envs[name].on(arch).waive:
            return None
        request = EnvRequest(site, name, arch, next(iter(site.archs[arch].values())).declared)
        for judgement in judge_on_nodes(stored_contents(request), self.observer):
            if judgement.result.verdict == "fails":
                return f"The deploy would refuse it, as on {judgement.where} it {judgement.result}"
        return None


def _file_check(path: str) -> str:
    """gpuprov's own files count as one, since an upgrade changes dozens."""
    return "file libexec/*" if path.startswith("libexec/") else f"file {path}"


def _obstacle(profile: LoadedProfile | None) -> str | None:
    return "Mend its profile, then run the deploy." if profile and profile.problem else None


def _some(paths: Sequence[str], count: int) -> str:
    return ", ".join(paths) + (f" and {count - len(paths)} more" if count > len(paths) else "")
