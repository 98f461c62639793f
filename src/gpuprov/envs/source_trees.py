"""Source code on the controller: checked out, read for its build requirements, and packed."""

import gzip
import os
import re
import subprocess
import tarfile
import tempfile
import tomllib
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from pathspec import GitIgnoreSpec

from gpuprov.envs.digest import digest, file_sha256
from gpuprov.envs.downloads import Downloads
from gpuprov.envs.trusted_hosts import is_trusted
from gpuprov.errors import GpuprovError, InputError, redact
from gpuprov.node.atomic import replacing
from gpuprov.site.yamlfile import read_text

_LEGACY_BUILD_REQUIRES = ["setuptools", "wheel"]
_NOT_SOURCE = re.compile(r"\.git|\.cache|\.lab|\.venv|__pycache__|.*\.egg-info")
_PRIVATE = ("site.yaml", ".env", ".netrc")  # the cluster's cache is world-readable
_NOT_SOURCE_AT_TOP = ("build", "dist", "locks")
_MAX_PROJECT_BYTES = 1 << 30
_ENV_MARKS = ("pyvenv.cfg", "conda-meta", ".gpuprov")


def resolve_ref(downloads: Downloads, url: str, ref: str | None) -> str:
    if ref and re.fullmatch(r"[0-9a-f]{40}", ref):
        return ref
    ref = ref or "HEAD"
    listing = _git(downloads, url, None, "ls-remote", "--", url, ref, f"{ref}^{{}}")
    commits = {name: commit for commit, name in map(str.split, listing.splitlines())}
    for name in (f"refs/tags/{ref}^{{}}", f"refs/tags/{ref}", f"refs/heads/{ref}", ref):
        if name in commits:
            return commits[name]
    raise InputError(f'{url} has no branch or tag "{ref}". Give a commit by all its 40 digits.')


def checkout(downloads: Downloads, url: str, commit: str) -> Path:
    """Includes submodules and .git, from which some builds read their version."""
    tree = downloads.folder("git") / commit
    if not tree.exists():
        with tempfile.TemporaryDirectory(dir=tree.parent) as work:
            draft = Path(work) / "tree"
            git = partial(_git, downloads, url)
            git(None, "clone", "--quiet", "--no-checkout", "--", url, str(draft))
            git(draft, "checkout", "--quiet", "--detach", commit)
            git(draft, "submodule", "update", "--quiet", "--init", "--recursive")
            _redact_remotes(draft / ".git")
            if not tree.exists():
                draft.rename(tree)
    return tree


def _redact_remotes(git: Path) -> None:
    """Git records the URLs of the clone and its submodules, with their tokens."""
    for path in git.rglob("*"):
        has_urls = path.name in ("config", "FETCH_HEAD") or "logs" in path.relative_to(git).parts
        if has_urls and path.is_file():
            path.write_text(redact(path.read_text(errors="replace")))


def folder_digest(folder: Path, of_project: bool) -> str:
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    files = list(_source_files(folder, of_project))
    if of_project and sum(path.stat().st_size for path in files) > _MAX_PROJECT_BYTES:
        largest = max(files, key=lambda path: path.stat().st_size)
        raise InputError(
            f"{folder} holds over {_MAX_PROJECT_BYTES >> 30} GiB, such as {largest}, and would be "
            "copied to the cluster. List its data in .gitignore."
        )
    return digest([(str(f.relative_to(folder)), file_sha256(f)) for f in files])


def pack(downloads: Downloads, folder: Path, key: str, whole: bool, of_project: bool) -> Path:
    """An archive with one top folder. Unless `whole`, build leftovers stay out."""
    archive = downloads.folder("sources") / f"{key}.tar.gz"
    if not _is_intact(archive):
        with (
            replacing(archive) as draft,
            tarfile.open(draft, "w:gz", compresslevel=1, dereference=not whole) as tar,
        ):
            for path in [folder] if whole else _source_files(folder, of_project):
                tar.add(path, str("source" / path.relative_to(folder)))
    return archive


def _is_intact(archive: Path) -> bool:
    """Reading to the end checks gzip's CRC."""
    try:
        with gzip.open(archive) as file:
            return file.seek(0, os.SEEK_END) > 0
    except (OSError, EOFError, zlib.error):
        return False


def build_requirements(source: Path, subdirectory: str | None) -> list[str]:
    """`source` is a folder, or an archive with one top folder."""
    wanted = PurePosixPath(subdirectory or "") / "pyproject.toml"
    try:
        text = _read_member(source, wanted)
        requires = tomllib.loads(text.decode()).get("build-system", {}).get("requires")
    except (OSError, ValueError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise InputError(f"{source.name}: cannot read {wanted}: {error}") from None
    return _LEGACY_BUILD_REQUIRES if requires is None else list(requires)


def holds_gpu_sources(source: Path, of_project: bool) -> bool:
    """`source` is a folder or an archive."""
    if source.is_dir():
        names = [path.name for path in _source_files(source, of_project)]
    elif zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            names = archive.namelist()
    else:
        with tarfile.open(source) as tar:
            names = tar.getnames()
    return any(name.endswith((".cu", ".hip")) for name in names)


def _read_member(source: Path, wanted: PurePosixPath) -> bytes:
    def is_wanted(name: str) -> bool:
        return PurePosixPath(name).parts[1:] == wanted.parts

    if source.is_dir():
        return (source / wanted).read_bytes() if (source / wanted).exists() else b""
    if zipfile.is_zipfile(source):
        with zipfile.ZipFile(source) as archive:
            return next((archive.read(name) for name in archive.namelist() if is_wanted(name)), b"")
    with tarfile.open(source) as tar:
        file = next((tar.extractfile(member) for member in tar if is_wanted(member.name)), None)
        return file.read() if file else b""


def _source_files(top: Path, of_project: bool) -> Iterator[Path]:
    """A project's folder is where people work, so it also holds their data, logs and envs."""
    ignore = top / ".gitignore"
    patterns = read_text(ignore).split("\n") if of_project and ignore.is_file() else []
    try:
        ignored = GitIgnoreSpec.from_lines(patterns)
    except ValueError as error:
        raise InputError(f"{ignore}: {error}") from None

    def is_kept(path: Path, end: str) -> bool:
        if not of_project:
            return True
        is_env = end and (path.name == ".pixi" or any((path / m).exists() for m in _ENV_MARKS))
        is_lock = path.name == "locks" and path.with_name("site.yaml").exists()
        return not (is_env or is_lock or ignored.match_file(f"{path.relative_to(top)}{end}"))

    for folder, subfolders, files in os.walk(top, followlinks=True):
        leftovers = _NOT_SOURCE_AT_TOP if folder == str(top) else ()
        subfolders[:] = sorted(
            name for name in subfolders if not (_NOT_SOURCE.fullmatch(name) or name in leftovers)
        )
        subfolders[:] = [name for name in subfolders if is_kept(Path(folder, name), "/")]
        paths = (Path(folder, name) for name in sorted(files) if name not in _PRIVATE)
        yield from (path for path in paths if path.is_file() and is_kept(path, ""))


def _git(downloads: Downloads, url: str, folder: Path | None, *arguments: str) -> str:
    git = ["git"]
    if is_trusted(url, downloads.trusted_hosts):
        git += ["-c", f"http.https://{urlsplit(url).netloc.rpartition('@')[2]}.sslVerify=false"]
    try:
        with downloads.online():
            done = subprocess.run(
                [*git, *arguments], cwd=folder, capture_output=True, text=True, check=False
            )
    except FileNotFoundError:
        raise GpuprovError(
            "git is not installed on the controller, and a source needs it"
        ) from None
    if done.returncode:
        raise GpuprovError(f"git {' '.join(arguments)} failed:", done.stderr.strip())
    return done.stdout
