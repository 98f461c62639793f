"""lab.yaml: what the lab stands in for, and what it changes in the site."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from gpuprov.lab.drivers.systems import SystemName
from gpuprov.lab.slurm.settings import SlurmSettings
from gpuprov.site.envs import InnerPath
from gpuprov.site.model import SCHEMA, SchemaVersion
from gpuprov.site.nodes import ArchName, Cpu, Gpu, Nodes
from gpuprov.site.validation import validated
from gpuprov.site.values import Line, Many, Model, Name, NodePath, Time, Variable, Version, shaped
from gpuprov.site.yamlfile import Document, read_yaml

ModuleName = Annotated[str, shaped(r"\w[\w.,:=+@-]*(/\w[\w.,:=+@-]*)*", "like GCC/12.3.0")]
Package = Annotated[str, shaped(r"\w[^:/\[\n]*", "a conda-forge package, such as python 3.11")]
Folder = Annotated[NodePath, shaped(r"(/[\w.@+-]+)+", "a folder of letters, digits and . _ @ + -")]


class Module(Model):
    """A stand-in module. In its values and files, `${root}` is its own folder."""

    variables: dict[Variable, Line] = Field(default_factory=dict)
    prepend_path: dict[Variable, Line] = Field(default_factory=dict)
    depends_on: Many[ModuleName] = ()
    default: bool = False
    conda: Many[Package] = ()
    files: dict[InnerPath, str] = Field(default_factory=dict)
    only: Many[Name] = ()
    tree: Folder | None = None
    """A folder for `module use`, in place of the architectures' trees."""


class Hardware(Model):
    """A class's hardware in the lab, which overrides what the site declares."""

    nodes: Nodes | None = None
    arch: ArchName | None = None
    cpu: Cpu | None = None
    glibc: Version | None = None
    gpu: Gpu | None = None
    driver: Version | None = None
    cuda: Version | None = None
    rocm: Version | None = None
    bare: bool = False
    """The GPUs are on the bus, and no driver is installed."""
    os: SystemName | None = None
    nvswitch: bool = False


class Settings(Model):
    schema_version: SchemaVersion = Field(alias="schema")
    site: dict[str, Any] = Field(default_factory=dict)
    classes: dict[Name, Hardware] = Field(default_factory=dict)
    module_system: Literal["lmod", "tcl"] = "lmod"
    modules: dict[ModuleName, Module] | None = None
    shared: Many[Folder] = ()
    homes: Folder = "/home"
    admins: Many[Name] = Field(("labadmin", "labadmin2"), min_length=1)
    users: Many[Name] = ("labuser",)
    sudo: bool = False
    slurm: SlurmSettings = SlurmSettings()
    max_time: Time | None = None
    down: Nodes | None = None
    powered_off: Nodes | None = None


def read_settings(site_file: Path) -> tuple[Settings, Document]:
    """The lab.yaml beside a site file, or the defaults where there is none."""
    path = site_file.with_name("lab.yaml")
    document = read_yaml(path) if path.exists() else Document(path, {"schema": SCHEMA})
    return validated(Settings, document.data, document.place), document
