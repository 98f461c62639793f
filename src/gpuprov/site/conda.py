"""The conda installation, and how packages reach the cluster."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator

from gpuprov.site.values import Line, LocalPath, Many, Model, Name, NodePath, Sha256, Url, shaped

_PYTORCH = "https://download.pytorch.org/whl"

Channel = Annotated[str, shaped(r"\w[\w.,:=+@/%~-]*", "the name or URL of a channel")]
UrlOrOff = Annotated[
    str,
    shaped(r"(https?|file)://[^\s\"'\\]+|(?i:off|false|no)", "an http, https or file URL, or off"),
]


def without_nodefaults(channels: tuple[str, ...]) -> tuple[str, ...]:
    """gpuprov adds no default channels, and mamba would try to fetch `nodefaults`."""
    return tuple(channel for channel in channels if channel != "nodefaults")


class Conda(Model):
    distribution: Literal["conda-forge", "miniconda", "miniforge", "existing"] = "conda-forge"
    version: Name | None = None
    url: Url | None = None
    file: LocalPath | None = None
    sha256: Sha256 | dict[Literal["x86_64", "aarch64"], Sha256] | None = None
    prefix: NodePath | None = None
    """Where an existing conda is."""
    channels: Annotated[Many[Channel], AfterValidator(without_nodefaults)] = ("conda-forge",)
    init_shell: bool = False
    """Add conda to the deploying user's .bashrc."""

    @property
    def uses_installer(self) -> bool:
        return self.distribution in ("miniconda", "miniforge")

    @model_validator(mode="after")
    def _keys_suit_distribution(self) -> Self:
        if (self.distribution == "existing") != (self.prefix is not None):
            raise ValueError('"prefix" and "distribution: existing" go together')
        if not self.uses_installer:
            if self.url or self.file or self.sha256:
                raise ValueError("url, file and sha256 are for miniconda and miniforge")
        elif self.url and self.file:
            raise ValueError('give "url" or "file", not both')
        elif not (self.version or self.url or self.file):
            raise ValueError(f"{self.distribution} needs a version, url or file")
        elif not self.sha256:
            raise ValueError(f"{self.distribution} needs the installer's sha256")
        return self


class Network(Model):
    conda_mirror: Url | None = None
    """The URL under which channels are found by name."""
    pip_index: Url | None = None
    pytorch_index: UrlOrOff = _PYTORCH
    """The URL under which PyTorch's builds are found by variant, such as `cu126`."""
    proxy: Url | None = None
    no_proxy: Line | None = None
    ca_bundle: NodePath | None = None
    nodes_only: bool = False
    """The controller is outside the site, and does not use the site's proxy and CA."""
    offline: bool = False
    """The cluster downloads nothing: the controller does, and uploads it."""

    @property
    def pytorch_url(self) -> str | None:
        return self.pytorch_index.rstrip("/") if "://" in self.pytorch_index else None

    @property
    def pytorch_mirror(self) -> str | None:
        return self.pytorch_url if self.pytorch_url != _PYTORCH else None

    def through_pytorch_mirror(self, text: str) -> str:
        return text.replace(_PYTORCH, self.pytorch_mirror or _PYTORCH)

    @property
    def variables(self) -> dict[str, str]:
        """The proxy and CA, in the variables that curl, wget, git, uv and Python read."""
        values = {
            ("http_proxy", "https_proxy", "HTTPS_PROXY"): self.proxy,
            ("no_proxy", "NO_PROXY"): self.no_proxy,
            ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"): self.ca_bundle,
        }
        return {name: value for names, value in values.items() if value for name in names}
