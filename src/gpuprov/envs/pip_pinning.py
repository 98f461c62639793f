"""Solving the pip layer on the indexes that it needs."""

from collections.abc import Callable, Collection

from gpuprov.envs.downloads import file_name
from gpuprov.envs.from_conda import FromConda
from gpuprov.envs.lock import Lock
from gpuprov.envs.pip_files import PipFiles, Solution, try_indexes, variant_in
from gpuprov.envs.pip_layer import Pins, PipLayer
from gpuprov.envs.request import EnvRequest, Limits


def pin_pip_layer(
    request: EnvRequest,
    python: str,
    from_conda: FromConda,
    earlier: Lock | None,
    update: Collection[str],
    limits: Limits,
) -> Pins:
    def pin(files: PipFiles) -> Pins:
        layer = PipLayer(files, earlier, update, limits)
        return layer.pin(from_conda, layer.entries(from_conda))

    return _on_indexes(request, python, earlier, update, limits, pin)


def compiled_on(
    request: EnvRequest, earlier: Lock | None, update: Collection[str], limits: Limits, python: str
) -> list[str]:
    """The packages that have no wheel for this Python."""

    def compiled(files: PipFiles) -> list[str]:
        entries = PipLayer(files, earlier, update, limits).entries(FromConda({}, {}))
        from_indexes = (entry for entry in entries if "sdist" in entry or "wheels" in entry)
        best = {entry["name"]: files.solver.best_file(entry)["url"] for entry in from_indexes}
        return [name for name, url in best.items() if not file_name(url).endswith(".whl")]

    return _on_indexes(request, python, earlier, update, limits, compiled)


def _on_indexes(
    request: EnvRequest,
    python: str,
    earlier: Lock | None,
    update: Collection[str],
    limits: Limits,
    solve: Callable[[PipFiles], Solution],
) -> Solution:
    """PyTorch's index may be unreachable, so it is added only if the env's indexes fall short."""
    if request.spec.foreign_lock:
        return solve(PipFiles(request, python))
    kept = variant_in(p.version for p in earlier.pip if p.name not in update) if earlier else None
    variants: list[str | None] = [limits.variant]
    if limits.variant is None:
        pinned = variant_in(request.spec.pip)
        variants = [None, pinned] if pinned else [kept, None]

    return try_indexes(request, variants, lambda *index: solve(PipFiles(request, python, index)))
