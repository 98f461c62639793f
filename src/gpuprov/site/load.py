"""Reading a site from its file, its overlay and the environment."""

import os
from pathlib import Path
from typing import Any

from gpuprov.errors import InputError
from gpuprov.site.consistency import inconsistencies
from gpuprov.site.model import Site
from gpuprov.site.nodes import LOCAL
from gpuprov.site.users import with_key_files
from gpuprov.site.validation import validated
from gpuprov.site.yamlfile import Document, Location, read_yaml


def load_site(path: str | Path, overlay: Path | None = None) -> Site:
    """Read a site file. Raises InputError, with every problem found, if it is wrong.

    The keys of `overlay`, or of the file named by GPUPROV_OVERLAY, are laid over the site's.
    """
    documents = [_read_mapping(Path(path).absolute())]
    if overlay_name := overlay or os.environ.get("GPUPROV_OVERLAY"):
        documents.append(_read_mapping(Path(overlay_name)))
    data: dict[str, Any] = {}
    for document in documents:
        data = overlaid(data, document.data)
    from_environment = {}
    if root := os.environ.get("GPUPROV_ROOT"):
        from_environment["root"] = root
    if cache := os.environ.get("GPUPROV_CACHE"):
        from_environment["cache"] = os.path.abspath(cache)

    def place(location: Location) -> str:
        if location and location[0] in from_environment:
            return f"GPUPROV_{location[0]}".upper()
        holders = [document for document in documents if location in document.lines]
        return (holders[-1] if location and holders else documents[0]).place(location)

    folder = documents[0].path.parent
    site = validated(Site, data | from_environment, place, folder=folder, local=_is_local(data))
    site = site.model_copy(update={"users": with_key_files(site.users, site.accounts.keys)})
    if problems := [f"{place(at)}: {cause}" for at, cause in inconsistencies(site)]:
        raise InputError(*problems)
    return site.read_from(documents[0])


def overlaid(base: Any, changes: Any) -> Any:
    """Mappings merge key by key, a key with no value removes one, and other values replace."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    merged = base | {key: overlaid(base.get(key), value) for key, value in changes.items()}
    removed = {key for key, value in changes.items() if value is None and key in base}
    return {key: value for key, value in merged.items() if key not in removed}


def _read_mapping(path: Path) -> Document:
    document = read_yaml(path)
    if not isinstance(document.data, dict):
        raise InputError(f"{document.place()}: expected keys and values, such as schema: 1")
    # Keys that start with x- only hold anchors.
    document.data = {key: value for key, value in document.data.items() if key[:2] != "x-"}
    return document


def _is_local(data: dict[str, Any]) -> bool:
    """Only a site that is this machine alone may have a root relative to its file."""
    classes = data.get("compute")
    return isinstance(classes, dict) and all(
        isinstance(spec, dict) and spec.get("nodes") in (LOCAL, [LOCAL])
        for spec in classes.values()
    )
