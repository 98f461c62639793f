"""What nodes take from this machine: certificates, name service, proxies and the CUDA toolkit."""

import os
import shutil
import subprocess
from pathlib import Path

from gpuprov.lab.folder import COMMON, Folder, remove, write
from gpuprov.lab.plan import Plan
from gpuprov.lab.ports import LOOPBACK

# Never the whole of /etc, which holds secrets.
_ETC = (
    *("alternatives", "ssl/certs", "ssl/openssl.cnf", "pki/tls/certs", "pki/ca-trust", "terminfo"),
    *("ld.so.cache", "ld.so.conf", "ld.so.conf.d", "login.defs", "protocols", "services"),
    *("debian_version", "pip.conf"),
)
_CERTIFICATES = (
    *("SSL_CERT_FILE", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO"),
)
_PROXIES = ("http_proxy", "https_proxy", "no_proxy", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY")


def copy_etc(folder: Folder) -> list[str]:
    """Copy the harmless parts of /etc for all nodes, and return their names."""
    etc = folder.common / "etc"
    remove(etc)
    etc.mkdir(parents=True)
    present = [name for name in _ETC if os.access(f"/etc/{name}", os.R_OK)]
    subprocess.run(["cp", "-RH", "--parents", *present, etc], cwd="/etc", capture_output=True)
    return sorted(os.listdir(etc))


def network_variables(folder: Folder) -> dict[str, str]:
    """The caller's proxies and certificates, with the paths that nodes see."""
    variables = {name: os.environ[name] for name in _PROXIES if os.environ.get(name)}
    for name in _CERTIFICATES:
        if os.path.isfile(source := os.environ.get(name, "")):
            shutil.copyfile(source, folder.common / f"{name}.pem")
            variables[name] = f"{COMMON}/{name}.pem"
    return variables


def read_etc(name: str) -> str:
    path = Path("/etc", name)
    return path.read_text(errors="replace") if path.exists() else ""


def cuda_toolkit() -> Path | None:
    toolkit = Path("/usr/local/cuda")
    return toolkit.resolve() if toolkit.is_dir() else None


def write_name_service(disk: Path, plan: Plan, online: bool) -> None:
    """Offline, a node resolves only the names of the lab's nodes."""
    hosts = "".join(f"{LOOPBACK} {' '.join(plan.aliases(name))}\n" for name in plan.nodes)
    files = {
        "hosts": f"{LOOPBACK} localhost\n{hosts}{read_etc('hosts') if online else ''}",
        "nsswitch.conf": f"passwd: files\ngroup: files\nhosts: files{' dns' if online else ''}\n",
        "resolv.conf": read_etc("resolv.conf") if online else "nameserver 127.255.255.254\n",
    }
    for name, text in files.items():
        write(disk / "etc" / name, text)
