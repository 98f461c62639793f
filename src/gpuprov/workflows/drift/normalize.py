"""Readings without what changes by the second or names one card, so that like nodes read alike.

A class of a thousand nodes is then parsed, judged and stored as one. It also keeps the names of
users' programs, and the tokens in URLs, out of snapshots.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from xml.etree.ElementTree import Element, SubElement, tostring

from gpuprov.errors import redact
from gpuprov.node.nvidia_log import split_log
from gpuprov.probe.frame import Reading
from gpuprov.probe.nvidia_xml import FAILED_QUERIES

_NOISE = {
    "system": r"(?:cpu MHz|[Bb]ogo(?:mips|MIPS)|clock)\s*:.*|(?!MemTotal)[\w()]+: +\d+(?: kB)?",
    "nvidia": r"(?:GPU UUID|IRQ):.*",
    "amd": r" *Uuid:.*",
    "mounts": r"\S+ /run/user/.*",
}
_NOISY_LINES = {name: re.compile(rf"^(?:{noise})\n", re.M) for name, noise in _NOISE.items()}
_CLIENT_ADDRESS = re.compile(r",clientaddr=[^, ]*")
_MEMORY = re.compile(r"^MemTotal: +([0-9]{1,20})", re.MULTILINE)
_USAGE = re.compile(r"^\d+( \d+){5}$", re.MULTILINE)
_LOG = re.compile(r"<nvidia_smi_log>.*</nvidia_smi_log>", re.DOTALL)
_KEPT = [
    path.split("/")
    for path in (
        *("product_name", "product_architecture", "vbios_version", "pci/pci_device_id"),
        *("fb_memory_usage/total", "mig_mode/current_mig"),
        "mig_devices/mig_device/fb_memory_usage/total",
    )
]


def normalize(name: str, reading: Reading) -> Reading:
    if name.startswith("mount "):
        return replace(reading, text=_USAGE.sub("0 0 0 0 0 0", reading.text))
    if name.startswith("profile "):
        return replace(reading, text=redact(reading.text))
    if name not in _NOISY_LINES:
        return reading
    text = reading.text
    if name == "nvidia" and not any(words in text for words in FAILED_QUERIES):
        text = _LOG.sub(_bare_log, text)
    if name == "system":  # Like nodes differ by a few pages, and only whole MiB are read.
        text = _MEMORY.sub(lambda kib: f"MemTotal: {int(kib[1]) // 1024 * 1024}", text)
    if name == "mounts":
        text = _CLIENT_ADDRESS.sub("", text)
    return replace(reading, text=_NOISY_LINES[name].sub("", text))


def _bare_log(match: re.Match[str]) -> str:
    log, _ = split_log(match[0])
    if log is None:
        return match[0]
    bare = Element(log.tag)
    for child in log:
        if child.tag == "gpu":
            gpu = SubElement(bare, "gpu", child.attrib)
            for path in _KEPT:
                _copy(child, gpu, path)
        elif child.tag.endswith("_version"):
            _copy(log, bare, [child.tag])
    return tostring(bare, encoding="unicode")


def _copy(origin: Element, destination: Element, path: Sequence[str]) -> None:
    for child in origin.findall(path[0]):
        copy = SubElement(destination, child.tag)
        if path[1:]:
            _copy(child, copy, path[1:])
        else:
            copy.text = child.text
