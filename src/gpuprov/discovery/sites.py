"""In-memory sites, for connecting to new nodes and for checking an edit before it is saved."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gpuprov.discovery.classes import Group, main_partition
from gpuprov.discovery.found import Found
from gpuprov.errors import InputError
from gpuprov.site import Site
from gpuprov.site.consistency import inconsistencies
from gpuprov.site.nodes import NodeClass
from gpuprov.site.validation import validated
from gpuprov.site.yamlfile import Document

UNSORTED = "<unsorted>"
"""The class of the nodes that are being read. No site file can have this name."""


def site_from(data: Mapping[str, Any]) -> Site:
    """Raises InputError, naming the key, if the data is no valid site."""
    site = validated(Site, data, lambda _: "discover", folder=Path.cwd())
    return _consistent(site.read_from(Document(Path.cwd() / "site.yaml")))


def with_unsorted(site: Site, nodes: Sequence[str]) -> Site:
    spec = NodeClass.model_construct(nodes=tuple(nodes))
    return _with_classes(site, site.compute | {UNSORTED: spec}, Document(site.path))


def without_classes(site: Site) -> Site:
    return _with_classes(site, {}, Document(site.path))


def with_groups(site: Site, groups: Sequence[Group], document: Document) -> Site:
    classes = dict(site.compute)
    for group in groups:
        old = classes.get(group.name)
        grown = old and old.model_copy(update={"nodes": (*old.nodes, *group.nodes)})
        classes[group.name] = grown or NodeClass.model_validate(
            group.spec and group.spec.model_dump(exclude_none=True)
        )
    return _consistent(_with_classes(site, classes, document))


def scheduler_keys(nodes: Sequence[Found]) -> dict[str, str | None]:
    """Where a GPU's type is a feature, that is how the site's users ask for it."""
    features = (word for node in nodes if node.slurm for word in node.slurm.features)
    by_feature = any(word.startswith("gpu=") for word in features)
    return {
        "kind": "slurm",
        "partition": main_partition(nodes),
        "gpu_request": "feature" if by_feature else None,
    }


def _with_classes(site: Site, classes: Mapping[str, NodeClass], document: Document) -> Site:
    """Not `model_copy`, which would keep what the site has cached about its nodes."""
    keys = {name: getattr(site, name) for name in Site.model_fields}
    keys["compute"] = classes
    return Site.model_construct(**keys).read_from(document)


def _consistent(site: Site) -> Site:
    if problems := [f"discover: {cause}" for _, cause in inconsistencies(site)]:
        raise InputError(*problems)
    return site
