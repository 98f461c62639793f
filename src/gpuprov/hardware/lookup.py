"""Lookups in the tables that a site can extend: GPUs, drivers, toolkits and framework builds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from gpuprov.hardware.gpu import Card, Vendor, model_words
from gpuprov.hardware.tables import table
from gpuprov.hardware.toolkits import GpuRange, Runtime, Toolkit
from gpuprov.hardware.versions import closest, series, version_key


@dataclass(frozen=True)
class PublishedBuild:
    package: str
    origin: str
    """`pip`, or a conda channel."""
    series: str
    runtime: Runtime
    targets: tuple[str, ...]


@dataclass(frozen=True)
class HardwareTables:
    """The shipped tables with one site's rows, which come first and win. See `site.hardware`."""

    site_rows: Mapping[str, Any] = field(default_factory=dict, hash=False)

    @cached_property
    def cards(self) -> tuple[Card, ...]:
        rows = self._rows("gpus", "gpus").items()
        return tuple(Card(model, row["arch"], tuple(row["pci"])) for model, row in rows)

    def find_card(self, name: str) -> Card | None:
        """The most specific card for a name such as `2080Ti` or `Tesla V100-PCIE-32GB`.

        A name that fits several generations, such as `rtx6000`, has none.
        """
        reported = model_words(name)
        return next((card for words, card in self._most_specific_first if words <= reported), None)

    def card_by_pci_id(self, vendor: Vendor, device_id: str | None) -> Card | None:
        wanted = (device_id or "").lower()
        return next((c for c in self.cards if c.vendor == vendor and wanted in c.pci_ids), None)

    def identify(
        self, vendor: Vendor, device_id: str | None, name: str | None = None
    ) -> tuple[str | None, str | None]:
        """A GPU's name and architecture, as far as the tables can complete them."""
        card = self.card_by_pci_id(vendor, device_id) or self.find_card(name or "")
        return (name or card.model, card.arch) if card and card.vendor == vendor else (name, None)

    def native_cuda(self, driver: str) -> str | None:
        """The newest CUDA that a driver is known to support in full."""
        branch, rows = version_key(driver)[:1], self._rows("drivers", "branches")
        known = [cuda for first, cuda in rows.items() if (int(first),) <= branch]
        return max(known, key=version_key, default=None)

    def is_known_branch(self, driver: str) -> bool:
        return driver.partition(".")[0] in self._rows("drivers", "branches")

    def driver_floor(self, cuda: str) -> str | None:
        return closest(self._rows("drivers", "floors"), cuda)

    def last_branch(self, gpu: str) -> str | None:
        return self._rows("drivers", "last_branches").get(gpu)

    def forward_compatible_drivers(self, compat: str) -> list[str] | None:
        return closest(self._rows("drivers", "forward_compatibility"), compat)

    @cached_property
    def toolkits(self) -> tuple[Toolkit, ...]:
        """From old to new."""
        rows = sorted(self._rows("toolkits", "toolkits").items(), key=lambda r: version_key(r[0]))
        return tuple(Toolkit(version, GpuRange.from_row(row), row["gcc"]) for version, row in rows)

    def find_toolkit(self, version: str | None) -> Toolkit | None:
        """A bare major stands for its newest release, which is what pip would choose."""
        known = {toolkit.version: toolkit for toolkit in self.toolkits}
        if version and "." in version:
            return closest(known, version)
        return next((known[v] for v in reversed(known) if v.startswith(f"{version}.")), None)

    def rocm_gpus(self, release: str | None) -> list[str]:
        """Those that AMD supports. Empty if the tables lack the release."""
        return (closest(self._rows("toolkits", "rocm"), release or "") or "").split()

    def rocm_range(self, driver: str) -> tuple[str, str] | None:
        """The oldest and newest ROCm that AMD supports on an amdgpu module."""
        # A module that came with the kernel has no version, or that of the kernel.
        row = None if "-" in driver else self._rows("drivers", "amdgpu").get(series(driver))
        return (row[0], row[1]) if row else None

    def driver_suits_rocm(self, driver: str, rocm: str) -> bool | None:
        """None where the table lacks the driver, or ends before this release."""
        supported, release = self.rocm_range(driver), version_key(rocm)[:2]
        last = max(version_key(newest) for _, newest in self._rows("drivers", "amdgpu").values())
        if not supported or len(release) < 2 or release > last:
            return None
        return version_key(supported[0]) <= release <= version_key(supported[1])

    @cached_property
    def amdgpu_releases(self) -> Mapping[str, Mapping[str, str]]:
        """By the module's version: AMD's `release` that holds it, and its `rocm`."""
        return self._rows("installs", "amdgpu_releases")

    def package_names(self, part: str, system: str, source: str, branch: int) -> list[str] | None:
        """With placeholders, such as {branch}. None where that source has no such part."""
        for row in [*self.site_rows.get("packages", ()), *table("installs")["packages"]]:
            fits = (
                system in (row.get("systems") or [system]) and row.get("source", source) == source
            )
            if (
                row["part"] == part
                and fits
                and row.get("since", 0) <= branch <= row.get("until", branch)
            ):
                return list(row["names"])
        return None

    def all_package_names(self) -> set[str]:
        rows = [*self.site_rows.get("packages", ()), *table("installs")["packages"]]
        return {name for row in rows for name in row["names"]}

    def published(self, package: str, platform: str) -> list[PublishedBuild]:
        listed = [*self.site_rows.get("builds", ()), *table("frameworks")["builds"]]
        generated = [row for row in table("pypi")["wheels"] if "targets" in row]
        return [
            PublishedBuild(
                package,
                row.get("origin", "pip"),
                version,
                Runtime("cuda", row["cuda"]) if "cuda" in row else Runtime("rocm", row["rocm"]),
                tuple(row["targets"].split()),
            )
            for row in listed + generated
            if (row["package"], row.get("platform", "linux-64")) == (package, platform)
            for version in row["versions"].split()
        ]

    def default_runtime(self, package: str, version: str | None, platform: str) -> Runtime | None:
        """What a plain `pip install` of a release gives. None if the tables lack it."""
        release = series(version)
        declared = self._rows("frameworks", "default_cuda").get(f"{package} {release}")
        if declared and platform == "linux-64":
            return Runtime("cuda", declared)
        for row in table("pypi")["wheels"]:
            is_ours = (row["package"], row["platform"]) == (package, platform)
            if is_ours and release in row["versions"].split():
                return Runtime("cuda", row["cuda"]) if "cuda" in row else Runtime("cpu")
        return None

    def jax_gpus(self) -> dict[str, GpuRange]:
        """By series, such as `0.4`."""
        return {key: GpuRange.from_row(row) for key, row in self._rows("frameworks", "jax").items()}

    @cached_property
    def _most_specific_first(self) -> list[tuple[set[str], Card]]:
        named = [(words, card) for card in self.cards if (words := model_words(card.model))]
        return sorted(named, key=lambda pair: -len(pair[0]))

    def _rows(self, file: str, section: str) -> Mapping[str, Any]:
        added = self.site_rows.get(section, {})
        return {**added, **table(file)[section], **added}


SHIPPED = HardwareTables()
"""For callers that have no site."""
